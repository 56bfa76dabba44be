package safefile

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// MakeFolders makes a folder and any that are missing above it. Only new ones get the attributes.
func MakeFolders(path string, want Attributes) error {
	path = filepath.Clean(path)
	info, err := Stat(path, true)
	switch {
	case err != nil || info.IsDir():
		return err
	case info.Exists():
		return fmt.Errorf("%s exists and is not a folder", path)
	}
	if err := MakeFolders(filepath.Dir(path), want); err != nil {
		return err
	}
	return At(path, true, func(place *Place) error { return place.MakeFolder(want) })
}

// MakeFolder makes a folder at the place.
func (p *Place) MakeFolder(want Attributes) error {
	return p.create("mkdir", 0o777, want, func(mode uint32) error { return unix.Mkdirat(p.folder, p.name, mode) })
}

// MakeNode makes a device or a pipe. Kind is one of the S_IF constants.
func (p *Place) MakeNode(kind uint32, device uint64, want Attributes) error {
	return p.create("mknod", 0o666, want, func(mode uint32) error { return unix.Mknodat(p.folder, p.name, kind|mode, int(device)) })
}

func (p *Place) create(operation string, mode Mode, want Attributes, makeWith func(mode uint32) error) error {
	if want.Mode != nil {
		mode = *want.Mode & 0o700
	}
	if err := makeWith(uint32(mode)); err != nil {
		return p.fail(operation, err)
	}
	return p.Set(want)
}

// Link puts a symbolic link at the place, in one step replacing anything but a folder.
func (p *Place) Link(target string, want Attributes) error {
	temporary := p.temporary()
	if err := unix.Symlinkat(target, p.folder, temporary.name); err != nil {
		return p.fail("symlink", err)
	}
	defer func() { _ = temporary.unlink(0) }()
	if err := temporary.Set(want); err != nil {
		return err
	}
	return temporary.MoveTo(p)
}

// HardLink gives the file at existing a second name here, in one step replacing anything but a folder.
func (p *Place) HardLink(existing *Place) error {
	temporary := p.temporary()
	if err := unix.Linkat(existing.folder, existing.name, p.folder, temporary.name, 0); err != nil {
		return p.fail("link", err)
	}
	defer func() { _ = temporary.unlink(0) }()
	return temporary.MoveTo(p)
}

// MoveTo renames within one file system.
func (p *Place) MoveTo(to *Place) error {
	return to.fail("rename to", unix.Renameat(p.folder, p.name, to.folder, to.name))
}

// SetTimes sets when what is at the place was last read and modified.
func (p *Place) SetTimes(accessed, modified time.Time) error {
	first, firstErr := unix.TimeToTimespec(accessed)
	second, err := unix.TimeToTimespec(modified)
	if err = errors.Join(firstErr, err); err == nil {
		err = unix.UtimesNanoAt(p.folder, p.name, []unix.Timespec{first, second}, unix.AT_SYMLINK_NOFOLLOW)
	}
	return p.fail("set the times of", err)
}

func (p *Place) unlink(flags int) error {
	return p.fail("remove", unix.Unlinkat(p.folder, p.name, flags))
}

// Remove removes what is at a path, with all that is in it. Nothing there is no error.
func Remove(path string) error {
	if err := At(path, false, (*Place).Remove); !IsMissing(err) {
		return err
	}
	return nil
}

// Remove removes what is at the place, with all that is in it.
func (p *Place) Remove() error {
	if p.Path == "/" || p.name == "." || p.name == ".." {
		return fmt.Errorf("will not remove %s as %q", p.Path, p.name)
	}
	err := p.unlink(0)
	if errors.Is(err, unix.EISDIR) {
		if err = p.EachChild((*Place).Remove); err == nil {
			err = p.unlink(unix.AT_REMOVEDIR)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// EachChild visits what is in the folder at the place, by name.
func (p *Place) EachChild(visit func(*Place) error) error {
	folder, err := p.open(unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(0)
	if err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		if err := visit(&Place{Path: filepath.Join(p.Path, name), folder: int(folder.Fd()), name: name}); err != nil {
			return err
		}
	}
	return nil
}

// Walk visits everything below the folder that a path leads to, folders before their contents, with
// paths relative to it. It follows no link in there. Returning fs.SkipDir skips a folder's contents.
func Walk(path string, visit func(relative string, place *Place, info Info) error) error {
	var walk func(prefix string, folder *Place) error
	walk = func(prefix string, folder *Place) error {
		return folder.EachChild(func(place *Place) error {
			info, err := place.Stat()
			if err == nil && info.Exists() {
				err = visit(prefix+place.name, place, info)
			}
			if err == nil && info.IsDir() {
				return walk(prefix+place.name+"/", place)
			}
			if errors.Is(err, fs.SkipDir) {
				return nil
			}
			return err
		})
	}
	return At(path, true, func(top *Place) error { return walk("", top) })
}
