package file

import (
	"fmt"
	"path/filepath"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/value"
)

// owner is the arguments that name one.
type owner struct {
	User  string `salt:"user"`
	Group string `salt:"group"`
}

// wanted is an owner and a mode. In a dry run an account may have a name and no number yet.
type wanted struct {
	owner
	safefile.Attributes
}

func (o owner) with(host *execution.Host, mode string) (wanted, error) {
	attributes, err := safefile.Owner(o.User, o.Group)
	if err != nil && !host.Test {
		return wanted{}, err
	}
	return wanted{o, attributes}.withMode(mode)
}

func (w wanted) withMode(text string) (wanted, error) {
	if w.Mode = nil; text == "" {
		return w, nil
	}
	mode, err := safefile.ParseMode(text)
	w.Mode = &mode
	return w, err
}

// differences notes what would have to change, and reports whether anything would.
func (w wanted) differences(has safefile.Info, changes *value.Map) bool {
	before := changes.Len()
	if w.User != "" && (w.UID == nil || *w.UID != has.UID) {
		changes.Set("user", value.String(w.User))
	}
	if w.Group != "" && (w.GID == nil || *w.GID != has.GID) {
		changes.Set("group", value.String(w.Group))
	}
	if w.Mode != nil && !has.IsLink() && *w.Mode != has.Mode {
		changes.Set("mode", value.String(w.Mode.String()))
	}
	return changes.Len() > before
}

func (w wanted) set(path string, follow bool) error {
	return safefile.At(path, follow, func(place *safefile.Place) error { return place.Set(w.Attributes) })
}

// forParents returns what new folders above a file get: whoever may use the file may enter them.
func (w wanted) forParents(dirMode string) (wanted, error) {
	if dirMode != "" || w.Mode == nil {
		return w.withMode(dirMode)
	}
	mode := *w.Mode & 0o777
	for _, class := range []safefile.Mode{0o700, 0o070, 0o007} {
		if mode&class != 0 {
			mode |= class & 0o111
		}
	}
	w.Mode = &mode
	return w, nil
}

// ensureParent is for the real run. A dry run assumes that an earlier state makes the folder.
func ensureParent(path string, makedirs bool, want safefile.Attributes) error {
	parent := filepath.Dir(path)
	if makedirs {
		return safefile.MakeFolders(parent, want)
	}
	info, err := safefile.Stat(parent, true)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("Parent directory not present: make %s first, or set makedirs to True", parent) //nolint:staticcheck // Salt's words, which people search for
	}
	return err
}
