package file

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/value"
)

// maxDiffed is the size of the largest file whose changes are shown.
const maxDiffed = 1 << 20

// expandHome resolves a leading ~ or ~user.
func expandHome(path string) string {
	if !strings.HasPrefix(path, "~") {
		return path
	}
	name, _, _ := strings.Cut(path[1:], "/")
	home, err := os.UserHomeDir()
	if name != "" {
		var account *user.User
		if account, err = user.Lookup(name); err == nil {
			home = account.HomeDir
		}
	}
	if err != nil {
		return path
	}
	return home + path[1+len(name):]
}

// absolute returns a path that is fit to be changed.
func absolute(name string) (string, error) {
	path := expandHome(name)
	if !filepath.IsAbs(path) {
		return "", fmt.Errorf("specified file %s is not an absolute path", name)
	}
	return filepath.Clean(path), nil
}

// inspect returns a name as an absolute path, and what is there.
func inspect(name string, follow bool) (string, safefile.Info, error) {
	path, err := absolute(name)
	if err != nil {
		return "", safefile.Info{}, err
	}
	info, err := safefile.Stat(path, follow)
	return path, info, err
}

// unlessOff reads an argument whose default is True.
func unlessOff(setting *bool) bool { return setting == nil || *setting }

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

// promised holds the paths that earlier states of a dry run would have made.
type promised map[string]bool

func promise(host *execution.Host, path string) {
	paths := execution.Remembered[promised](host.Memo)
	if *paths == nil {
		*paths = promised{}
	}
	(*paths)[path] = true
}

func isPromised(host *execution.Host, path string) bool {
	return host.Test && (*execution.Remembered[promised](host.Memo))[path]
}

func unchanged(format string, args ...any) (execution.Outcome, error) {
	return execution.Outcome{Comment: fmt.Sprintf(format, args...)}, nil
}

func oneChange(key, text string) *value.Map {
	changes := value.NewMap()
	changes.Set(key, value.String(text))
	return changes
}

// change does its work unless this is a dry run, and picks the comment that fits.
func change(host *execution.Host, changes *value.Map, would, did string, work func() error) (execution.Outcome, error) {
	if host.Test {
		return execution.Outcome{Changes: changes, Comment: would}, nil
	}
	if err := work(); err != nil {
		return execution.Outcome{}, err
	}
	return execution.Outcome{Changes: changes, Comment: did}, nil
}

func isBinary(content string) bool {
	return strings.Contains(content, "\x00") || !utf8.ValidString(content)
}

const (
	hiddenDiff = "<show_changes=False>"
	largeDiff  = "Replace large file"
)

func diff(before, after string, show bool) string {
	switch {
	case !show:
		return hiddenDiff
	case max(len(before), len(after)) > maxDiffed:
		return largeDiff
	case isBinary(before) || isBinary(after):
		return "Replace binary file"
	}
	return udiff.Unified("", "", before, after)
}

// texts reads one scalar or a list of them.
func texts(name string, e value.Entry) ([]string, error) {
	if e.Value == nil {
		return nil, nil
	}
	var all []string
	for _, item := range e.Items() {
		text, ok := item.Text()
		if !ok {
			return nil, errors.New(name + " must be text or a list of texts, and has " + item.Value.TypeName() + "; quote a line that has a colon")
		}
		all = append(all, text)
	}
	return all, nil
}
