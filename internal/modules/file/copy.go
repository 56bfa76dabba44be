package file

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/natron-fleet/natron/internal/digest"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/value"
)

// relocation is the arguments that file.copy and file.rename share.
type relocation struct {
	Name     string `salt:"name"`
	Source   string `salt:"source"`
	Force    bool   `salt:"force"`
	Makedirs bool   `salt:"makedirs"`
}

const notOverwritten = `The target file "%s" exists and will not be overwritten`

type copyParameters struct {
	relocation
	owner
	Preserve bool   `salt:"preserve"`
	Mode     string `salt:"mode"`
	DirMode  string `salt:"dir_mode"`
	Subdir   bool   `salt:"subdir"`
}

func copyState(_ context.Context, host *execution.Host, p copyParameters) (execution.Outcome, error) {
	from, original, err := inspect(p.Source, true)
	if err != nil {
		return execution.Outcome{}, err
	} else if !original.Exists() && !isPromised(host, from) {
		return execution.Outcome{}, fmt.Errorf(`source file "%s" is not present`, from)
	}
	if folder, err := os.Stat(expandHome(p.Name)); p.Subdir && err == nil && folder.IsDir() {
		p.Name = filepath.Join(p.Name, filepath.Base(from))
	}
	to, has, err := inspect(p.Name, false)
	if err != nil {
		return execution.Outcome{}, err
	} else if has.Exists() && !p.Force {
		return unchanged(notOverwritten, to)
	}
	want, err := p.wantedFor(host, original)
	if err != nil {
		return execution.Outcome{}, err
	}
	if has.IsFile() && original.IsFile() && !want.differences(has, value.NewMap()) {
		if same, err := sameContent(from, to); err != nil || same {
			return execution.Outcome{Comment: fmt.Sprintf(`The target file "%s" is the same as "%s"`, to, from)}, err
		}
	}
	parents, err := want.forParents(p.DirMode)
	if err != nil {
		return execution.Outcome{}, err
	}
	promise(host, to)
	pair := fmt.Sprintf(`"%s" to "%s"`, from, to)
	return change(host, oneChange(to, from), "Would copy "+pair, "Copied "+pair, func() error {
		if err := ensureParent(to, p.Makedirs, parents.Attributes); err != nil {
			return err
		}
		if has.IsDir() || has.Exists() && original.IsDir() {
			if err := makeWay(from, to); err != nil {
				return err
			}
		}
		return copyPath(from, to, want.Attributes, p.Preserve)
	})
}

func (p copyParameters) wantedFor(host *execution.Host, original safefile.Info) (wanted, error) {
	if p.Preserve {
		return wanted{owner{safefile.UserName(original.UID), safefile.GroupName(original.GID)}, original.Attributes()}, nil
	}
	want, err := p.with(host, p.Mode)
	if want.Mode == nil {
		want.Mode = new(original.Mode &^ setID)
	}
	return want, err
}

// setID is dropped from a copy that has another owner, or a user's program could become root's.
const setID = unix.S_ISUID | unix.S_ISGID

func sameContent(first, second string) (bool, error) {
	one, firstErr := hashOf(first, digest.Default)
	other, secondErr := hashOf(second, digest.Default)
	return one == other, errors.Join(firstErr, secondErr)
}

// checkApart refuses two paths of which one is, or lies inside, the other.
func checkApart(from, to string) error {
	var resolved [2]string
	for i, path := range []string{from, to} {
		if err := safefile.At(path, i == 0, func(place *safefile.Place) error {
			resolved[i] = place.Path + "/"
			return nil
		}); err != nil {
			resolved[i] = path + "/"
		}
	}
	if strings.HasPrefix(resolved[0], resolved[1]) || strings.HasPrefix(resolved[1], resolved[0]) {
		return fmt.Errorf("%s and %s are the same, or one is inside the other", from, to)
	}
	return nil
}

// makeWay removes a destination, unless the source would go with it.
func makeWay(from, to string) error {
	if err := checkApart(from, to); err != nil {
		return err
	}
	return safefile.Remove(to)
}

// copyPath copies a file, or a folder into one that may exist. What is inside a folder keeps its mode,
// and with preserve its owner.
func copyPath(from, to string, want safefile.Attributes, preserve bool) error {
	var isFolder bool
	err := safefile.At(from, true, func(original *safefile.Place) error {
		info, err := original.Stat()
		if isFolder = info.IsDir(); err == nil && isFolder {
			err = checkApart(from, to)
		}
		if err != nil {
			return err
		}
		return copyOne(original, info, to, want)
	})
	if err != nil || !isFolder {
		return err
	}
	return safefile.Walk(from, func(relative string, original *safefile.Place, info safefile.Info) error {
		inner := safefile.Attributes{UID: want.UID, GID: want.GID, Mode: new(info.Mode &^ setID)}
		if preserve {
			inner = info.Attributes()
		}
		return copyOne(original, info, filepath.Join(to, relative), inner)
	})
}

func copyOne(original *safefile.Place, info safefile.Info, to string, want safefile.Attributes) error {
	if info.IsDir() {
		return safefile.MakeFolders(to, want)
	}
	return safefile.At(to, false, func(place *safefile.Place) error {
		if info.IsLink() {
			return place.Link(info.Target, want)
		}
		content, err := original.Open()
		if err != nil {
			return err
		}
		defer content.Close()
		return place.Write(content, safefile.Options{Attributes: want})
	})
}

// move replaces whatever is at the destination, and works between file systems.
func move(from, to string) error {
	return safefile.At(from, false, func(original *safefile.Place) error {
		info, err := original.Stat()
		if err != nil {
			return err
		}
		rename := func() error { return safefile.At(to, false, original.MoveTo) }
		if err = rename(); info.Exists() && (errors.Is(err, unix.EISDIR) || errors.Is(err, unix.ENOTEMPTY) || errors.Is(err, unix.ENOTDIR)) {
			if err = makeWay(from, to); err == nil {
				err = rename()
			}
		}
		if !errors.Is(err, unix.EXDEV) {
			return err
		}
		if info.IsDir() {
			if err = makeWay(from, to); err == nil {
				err = copyPath(from, to, info.Attributes(), true)
			}
		} else {
			err = copyOne(original, info, to, info.Attributes())
		}
		if err != nil {
			return err
		}
		return original.Remove()
	})
}

func rename(_ context.Context, host *execution.Host, p relocation) (execution.Outcome, error) {
	from, original, sourceErr := inspect(p.Source, false)
	to, has, err := inspect(p.Name, false)
	switch err = errors.Join(sourceErr, err); {
	case err != nil:
		return execution.Outcome{}, err
	case from == to, !original.Exists() && !isPromised(host, from):
		return unchanged(`Source file "%s" has already been moved out of place`, from)
	case has.Exists() && !p.Force:
		return unchanged(notOverwritten, to)
	}
	promise(host, to)
	pair := fmt.Sprintf(`"%s" to "%s"`, from, to)
	return change(host, oneChange(to, from), "Would move "+pair, "Moved "+pair, func() error {
		if err := ensureParent(to, p.Makedirs, safefile.Attributes{}); err != nil {
			return err
		}
		return move(from, to)
	})
}
