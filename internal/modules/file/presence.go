package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/value"
)

type named struct {
	Name string `salt:"name"`
}

func absent(_ context.Context, host *execution.Host, p named) (execution.Outcome, error) {
	path, has, err := inspect(p.Name, false)
	switch {
	case err != nil:
		return execution.Outcome{}, err
	case path == "/":
		return execution.Outcome{}, errors.New(`refusing to make "/" absent`)
	case !has.Exists() && !isPromised(host, path):
		return unchanged("File %s is not present", path)
	}
	kind := "File"
	if has.IsDir() {
		kind = "Directory"
	}
	return change(host, oneChange("removed", path), kind+" "+path+" is set for removal", "Removed "+strings.ToLower(kind)+" "+path,
		func() error { return safefile.Remove(path) })
}

func exists(_ context.Context, host *execution.Host, p named) (execution.Outcome, error) {
	path := expandHome(p.Name)
	if _, err := os.Stat(path); err != nil && !isPromised(host, path) {
		return execution.Outcome{}, fmt.Errorf("specified path %s does not exist", path)
	}
	return unchanged("Path %s exists", path)
}

func missing(_ context.Context, _ *execution.Host, p named) (execution.Outcome, error) {
	path := expandHome(p.Name)
	if _, err := os.Stat(path); err == nil {
		return execution.Outcome{}, fmt.Errorf("specified path %s exists", path)
	} else if !safefile.IsMissing(err) {
		return execution.Outcome{}, err
	}
	return unchanged("Path %s is missing", path)
}

type symlinkParameters struct {
	Name   string `salt:"name"`
	Target string `salt:"target"`
	owner
	obstacle
	Makedirs bool `salt:"makedirs"`
	// Mode is that of new parents, since a link has none.
	Mode    string `salt:"mode"`
	Inherit bool   `salt:"inherit_user_and_group"`
}

func symlink(_ context.Context, host *execution.Host, p symlinkParameters) (execution.Outcome, error) {
	path, has, err := inspect(p.Name, false)
	if err != nil {
		return execution.Outcome{}, err
	} else if p.Target == "" {
		return execution.Outcome{}, errors.New("needs a target")
	}
	if parent, err := safefile.Stat(filepath.Dir(path), true); p.Inherit && err == nil && parent.Exists() {
		p.User, p.Group = cmp.Or(p.User, safefile.UserName(parent.UID)), cmp.Or(p.Group, safefile.GroupName(parent.GID))
	}
	want, err := p.with(host, p.Mode)
	if err != nil {
		return execution.Outcome{}, err
	}
	if has.IsLink() && filepath.Clean(has.Target) == filepath.Clean(p.Target) {
		changes := oneChange("ownership", p.User+":"+p.Group)
		if !want.differences(has, changes.Clone()) {
			return unchanged("Symlink %s is present", path)
		}
		return change(host, changes, "Symlink "+path+" is set for a change of ownership", "Set ownership of symlink "+path,
			func() error { return want.set(path, false) })
	}
	inTheWay := has.Exists() && !has.IsLink()
	if inTheWay && !p.Force && p.BackupName == "" {
		return execution.Outcome{}, fmt.Errorf("file exists where the symlink %s should be; set force or backupname to replace it", path)
	}
	promise(host, path)
	link := path + " -> " + p.Target
	return change(host, oneChange("new", path), "Symlink "+link+" is set for creation", "Created new symlink "+link, func() error {
		if err := ensureParent(path, p.Makedirs, want.Attributes); err != nil {
			return err
		}
		if has.IsDir() || inTheWay && p.BackupName != "" {
			if err := p.clear(path); err != nil {
				return err
			}
		}
		return safefile.At(path, false, func(place *safefile.Place) error { return place.Link(p.Target, want.Attributes) })
	})
}

type touchParameters struct {
	Name     string `salt:"name"`
	Accessed *int64 `salt:"atime"`
	Modified *int64 `salt:"mtime"`
	Makedirs bool   `salt:"makedirs"`
}

func touch(_ context.Context, host *execution.Host, p touchParameters) (execution.Outcome, error) {
	path, has, err := inspect(p.Name, true)
	if err != nil {
		return execution.Outcome{}, err
	}
	var now unix.Stat_t
	if p.Accessed != nil && p.Modified != nil && unix.Stat(path, &now) == nil &&
		now.Atim.Nano() == *p.Accessed*int64(time.Second) && now.Mtim.Nano() == *p.Modified*int64(time.Second) {
		return unchanged("File %s exists and has the correct times", path)
	}
	if has.Exists() {
		return change(host, oneChange("touched", path), "File "+path+" is set to be touched", "Updated times on "+path, func() error { return p.setTimes(path) })
	}
	promise(host, path)
	return change(host, oneChange("new", path), "File "+path+" is set to be created", "Created empty file "+path, func() error {
		if err := ensureParent(path, p.Makedirs, safefile.Attributes{}); err != nil {
			return err
		}
		if err := safefile.WriteText(path, "", safefile.Options{}); err != nil {
			return err
		}
		return p.setTimes(path)
	})
}

func (p touchParameters) setTimes(path string) error {
	at := func(seconds *int64) time.Time {
		if seconds == nil {
			return time.Now()
		}
		return time.Unix(*seconds, 0)
	}
	return safefile.At(path, true, func(place *safefile.Place) error { return place.SetTimes(at(p.Accessed), at(p.Modified)) })
}

func mknod(_ context.Context, host *execution.Host, p struct {
	Name  string `salt:"name"`
	Kind  string `salt:"ntype"`
	Major uint32 `salt:"major"`
	Minor uint32 `salt:"minor"`
	owner
	Mode string `salt:"mode"`
}) (execution.Outcome, error) {
	kind, ok := map[string]uint32{"c": unix.S_IFCHR, "b": unix.S_IFBLK, "p": unix.S_IFIFO}[p.Kind]
	if !ok {
		return execution.Outcome{}, fmt.Errorf("node type unavailable: '%s'. Available node types are character ('c'), block ('b'), and pipe ('p')", p.Kind)
	}
	path, has, err := inspect(p.Name, false)
	if err != nil {
		return execution.Outcome{}, err
	}
	want, err := p.with(host, cmp.Or(p.Mode, "0600"))
	if err != nil {
		return execution.Outcome{}, err
	}
	device := unix.Mkdev(p.Major, p.Minor)
	if !has.Exists() {
		return change(host, oneChange("new", path), "Node "+path+" is set to be created", "Node "+path+" created", func() error {
			return safefile.At(path, false, func(place *safefile.Place) error { return place.MakeNode(kind, device, want.Attributes) })
		})
	}
	var node unix.Stat_t
	if err := unix.Lstat(path, &node); err != nil || node.Mode&unix.S_IFMT != kind || kind != unix.S_IFIFO && node.Rdev != device {
		return execution.Outcome{}, fmt.Errorf("%s exists and is not that node; remove it first", path)
	}
	changes := value.NewMap()
	return treeOutcome(host, "Node "+path, changes, adjust(host, path, has, want, changes, func() error { return want.set(path, false) }))
}
