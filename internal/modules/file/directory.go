package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/value"
)

type directoryParameters struct {
	Name string `salt:"name"`
	owner
	obstacle
	Mode         string   `salt:"mode"`
	DirMode      string   `salt:"dir_mode"`
	FileMode     string   `salt:"file_mode"`
	Recurse      []string `salt:"recurse"`
	MaxDepth     *int     `salt:"max_depth"`
	Makedirs     bool     `salt:"makedirs"`
	Clean        bool     `salt:"clean"`
	Exclude      []string `salt:"exclude_pat"`
	Follow       bool     `salt:"follow_symlinks"`
	AllowSymlink *bool    `salt:"allow_symlink"`
	ChildrenOnly bool     `salt:"children_only"`
}

// obstacle is the arguments that say what to do with something else that is in the way.
type obstacle struct {
	Force      bool   `salt:"force"`
	BackupName string `salt:"backupname"`
}

// clear moves what is at a path to its backup name, or removes it.
func (o obstacle) clear(path string) error {
	if o.BackupName == "" {
		return safefile.Remove(path)
	}
	backup := o.BackupName
	if !filepath.IsAbs(backup) {
		backup = filepath.Join(filepath.Dir(path), backup)
	}
	if taken, err := safefile.Stat(backup, false); err != nil {
		return err
	} else if taken.Exists() && !o.Force {
		return fmt.Errorf("the backup %s of %s exists already; remove it, or set force to True", backup, path)
	}
	return move(path, backup)
}

func directory(_ context.Context, host *execution.Host, p directoryParameters) (execution.Outcome, error) {
	if len(p.Recurse) == 1 && strings.EqualFold(p.Recurse[0], "false") {
		p.Recurse = nil
	}
	if p.Clean && p.MaxDepth != nil {
		return execution.Outcome{}, errors.New("cannot specify both max_depth and clean")
	}
	path, has, err := inspect(p.Name, execution.UnlessOff(p.AllowSymlink))
	if err != nil {
		return execution.Outcome{}, err
	}
	want, err := p.with(host, cmp.Or(p.DirMode, p.Mode))
	if err != nil {
		return execution.Outcome{}, err
	}
	descent, err := p.descent(want)
	if err != nil {
		return execution.Outcome{}, err
	}
	if !has.IsDir() {
		return p.create(host, path, want)
	}
	changes := value.NewMap()
	if !p.ChildrenOnly {
		err = adjust(host, path, has, want, changes, func() error { return want.set(path, true) })
	}
	if err == nil && p.Clean {
		err = clean(host, path, nil, p.Exclude, changes)
	}
	if err == nil && descent != nil {
		err = descent.run(host, path, changes)
	}
	return treeOutcome(host, "Directory "+path, changes, err)
}

// treeOutcome keeps the changes that were made before a failure.
func treeOutcome(host *execution.Host, subject string, changes *value.Map, err error) (execution.Outcome, error) {
	switch {
	case err != nil && changes.Len() == 0:
		return execution.Outcome{}, err
	case err != nil:
		return execution.Outcome{Changes: changes, Comment: err.Error(), Failed: true}, nil //nolint:nilerr // the outcome carries it
	case changes.Len() == 0:
		return unchanged("%s is in the correct state", subject)
	case host.Test:
		return execution.Outcome{Changes: changes, Comment: subject + " is set to be updated"}, nil
	}
	return execution.Outcome{Changes: changes, Comment: subject + " updated"}, nil
}

func (p directoryParameters) create(host *execution.Host, path string, want wanted) (execution.Outcome, error) {
	inTheWay, err := safefile.Stat(path, false)
	if err != nil {
		return execution.Outcome{}, err
	}
	changes := value.NewMap()
	if inTheWay.Exists() {
		if !p.Force && p.BackupName == "" {
			return execution.Outcome{}, fmt.Errorf("specified location %s exists and is not a directory; set force or backupname to replace it", path)
		}
		changes.Set("forced", value.String("File was replaced"))
	}
	changes.Set(path, oneChange("directory", "new"))
	promise(host, path)
	return change(host, changes, "Directory "+path+" is set to be created", "Directory "+path+" created", func() error {
		if err := ensureParent(path, p.Makedirs, want.Attributes); err != nil {
			return err
		}
		if inTheWay.Exists() {
			if err := p.clear(path); err != nil {
				return err
			}
		}
		return safefile.MakeFolders(path, want.Attributes)
	})
}

// adjust calls set if an owner or mode differs, and notes that under the path.
func adjust(host *execution.Host, path string, has safefile.Info, want wanted, changes *value.Map, set func() error) error {
	own := value.NewMap()
	if !want.differences(has, own) {
		return nil
	}
	if !host.Test {
		if err := set(); err != nil {
			return err
		}
	}
	changes.Set(path, own)
	return nil
}

// descent gives everything below a folder an owner or a mode.
type descent struct {
	folders, files wanted
	maxDepth       *int
	follow, silent bool
}

func (p directoryParameters) descent(top wanted) (*descent, error) {
	if len(p.Recurse) == 0 {
		return nil, nil
	}
	d := &descent{maxDepth: p.MaxDepth, follow: p.Follow}
	var err error
	for _, word := range p.Recurse {
		switch word {
		case "user":
			d.folders.User, d.folders.UID = top.User, top.UID
		case "group":
			d.folders.Group, d.folders.GID = top.Group, top.GID
		case "mode":
			d.folders.Mode = top.Mode
		case "silent":
			d.silent = true
		case "ignore_files", "ignore_dirs":
		default:
			return nil, fmt.Errorf("recurse takes user, group, mode, ignore_files, ignore_dirs and silent, not %q", word)
		}
		if word == "user" && p.User == "" || word == "group" && p.Group == "" {
			return nil, fmt.Errorf("%s not specified, but configured as a target for recursive ownership management", word)
		}
	}
	if d.files = d.folders; slices.Contains(p.Recurse, "mode") && p.FileMode != "" {
		d.files, err = d.files.withMode(p.FileMode)
	}
	if slices.Contains(p.Recurse, "ignore_files") {
		d.files = wanted{}
	}
	if slices.Contains(p.Recurse, "ignore_dirs") {
		d.folders = wanted{}
	}
	return d, err
}

func (d *descent) run(host *execution.Host, top string, changes *value.Map) error {
	noted := changes
	if d.silent {
		noted = value.NewMap()
	}
	err := safefile.Walk(top, func(relative string, place *safefile.Place, has safefile.Info) error {
		if d.maxDepth != nil && strings.Count(relative, "/") > *d.maxDepth {
			return fs.SkipDir
		}
		path := filepath.Join(top, relative)
		if has.IsLink() && d.follow {
			target, err := safefile.Locate(path, true)
			if err != nil {
				return err
			}
			defer target.Close()
			if has, err = target.Stat(); err != nil || !has.Exists() {
				return err
			}
			place = target
		}
		want := d.files
		if has.IsDir() {
			want = d.folders
		}
		return adjust(host, path, has, want, noted, func() error { return place.Set(want.Attributes) })
	})
	if d.silent && noted.Len() > 0 {
		changes.Set("recursion", value.String("Changes silenced"))
	}
	return err
}

// SetOwner gives a folder and all that is in it an owner, following no link inside. It notes the
// changes by path.
func SetOwner(host *execution.Host, path, user, group string, changes *value.Map) error {
	want, err := owner{user, group}.with(host, "")
	if err != nil {
		return err
	}
	has, err := safefile.Stat(path, false)
	if err != nil || !has.Exists() {
		return err
	}
	if err := adjust(host, path, has, want, changes, func() error { return want.set(path, false) }); err != nil || !has.IsDir() {
		return err
	}
	return (&descent{folders: want, files: want}).run(host, path, changes)
}
