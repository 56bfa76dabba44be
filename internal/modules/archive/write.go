package archive

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/natron-fleet/natron/internal/safefile"
)

// writer puts members into a folder, and never through a link that leads out of it.
type writer struct {
	// top has its links resolved.
	top string
	// owner goes over what the archive says.
	owner                 safefile.Attributes
	keepOwners, keepModes bool
	// made holds the folders seen so far, and whether this extraction made them.
	made map[string]bool
	// folders get their modes last, since one may not allow writing.
	folders []member
}

func (w *writer) at(name string, follow bool, use func(*safefile.Place) error) error {
	return safefile.At(filepath.Join(w.top, name), follow, func(place *safefile.Place) error {
		if !strings.HasPrefix(place.Path+"/", strings.TrimSuffix(w.top, "/")+"/") {
			return fmt.Errorf("the archive's member %q would land outside the target, through a link", name)
		}
		return use(place)
	})
}

func (w *writer) attributes(m member) safefile.Attributes {
	if !w.keepOwners {
		m.attributes.UID, m.attributes.GID = nil, nil
	}
	if !w.keepModes {
		m.attributes.Mode = nil
	}
	return w.owner.Or(m.attributes)
}

func (w *writer) ensureFolder(name string, want safefile.Attributes) error {
	if _, seen := w.made[name]; seen || name == "." {
		return nil
	}
	if err := w.ensureFolder(path.Dir(name), w.owner); err != nil {
		return err
	}
	return w.at(name, true, func(place *safefile.Place) error {
		has, err := place.Stat()
		if w.made[name] = !has.IsDir(); err != nil || has.IsDir() {
			return err
		}
		return place.MakeFolder(want)
	})
}

func (w *writer) write(m member) error {
	want := w.attributes(m)
	if m.kind == folder {
		if w.folders = append(w.folders, m); want.Mode != nil {
			want.Mode = new(*want.Mode | 0o700)
		}
		return w.ensureFolder(m.name, want)
	}
	if err := w.ensureFolder(path.Dir(m.name), w.owner); err != nil {
		return err
	}
	return w.at(m.name, false, func(place *safefile.Place) error {
		switch m.kind {
		case symlink:
			return place.Link(m.link, want)
		case hardLink:
			return w.at(m.link, false, place.HardLink)
		}
		if err := place.Write(m.content, safefile.Options{Attributes: want, Unsynced: true}); err != nil {
			return err
		}
		_ = place.SetTimes(m.modified, m.modified) // an archive may give a time that this machine cannot hold
		return nil
	})
}

func (w *writer) finish() error {
	for _, m := range slices.Backward(w.folders) {
		if !w.made[m.name] {
			continue
		}
		if err := w.at(m.name, true, func(place *safefile.Place) error { return place.Set(w.attributes(m)) }); err != nil {
			return err
		}
	}
	top, err := os.Open(w.top)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(top.Fd())), top.Close())
}
