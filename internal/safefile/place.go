// Package safefile changes files on a machine that other users share.
//
// A file is replaced in one step, and neither it nor its temporary copy ever has a wider mode than
// was asked for. Paths with links are resolved one name at a time on open folders, and a link that
// belongs to another user than root or ourselves is followed only to what that user owns. So a link
// planted in a home folder, at any moment, cannot send a write or a chown elsewhere.
package safefile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// maxLinks is the kernel's own limit for one path.
const maxLinks = 40

// Place is a name in an open folder. There may be nothing there yet. No method follows a link at it.
type Place struct {
	// Path is where the place was when it was found, with links resolved.
	Path   string
	folder int
	name   string
}

// Locate finds the place of a path. With follow, a link in the last position is resolved too.
// If a folder on the way is missing, the error wraps fs.ErrNotExist.
func Locate(path string, follow bool) (*Place, error) {
	if !filepath.IsAbs(path) {
		working, err := os.Getwd()
		if err != nil {
			return nil, err
		}
		path = working + "/" + path
	}
	place, ok := locateWithoutLinks(path)
	switch {
	case !ok:
		return new(resolver).locate(nil, path, follow)
	case follow:
		return new(resolver).follow(place)
	}
	return place, nil
}

// locateWithoutLinks opens a path's folder in one call, where the resolver takes two for each name. It
// fails at any link on the way, and before Linux 5.6.
func locateWithoutLinks(path string) (*Place, bool) {
	folder, name := filepath.Split(path)
	if name == "" {
		return nil, false
	}
	handle, err := unix.Openat2(unix.AT_FDCWD, folder, &unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	return &Place{Path: filepath.Clean(path), folder: handle, name: name}, err == nil
}

// At calls use with the place of a path, and closes that afterwards.
func At(path string, follow bool, use func(*Place) error) error {
	place, err := Locate(path, follow)
	if err != nil {
		return err
	}
	defer place.Close()
	return use(place)
}

// Close releases the folder.
func (p *Place) Close() { _ = unix.Close(p.folder) }

func (p *Place) fail(operation string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: operation, Path: p.Path, Err: err}
}

// Sibling returns another name in the same folder. It shares p's handle, so it is not closed.
func (p *Place) Sibling(name string) *Place {
	return &Place{Path: filepath.Join(filepath.Dir(p.Path), name), folder: p.folder, name: name}
}

// child returns a name inside the folder that is at p.
func (p *Place) child(name string) (*Place, error) {
	folder, err := unix.Openat(p.folder, p.name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, p.fail("open", err)
	}
	return &Place{Path: filepath.Join(p.Path, name), folder: folder, name: name}, nil
}

type resolver struct{ links int }

// locate resolves a path that is absolute, or relative to the folder that holds beside.
func (r *resolver) locate(beside *Place, path string, follow bool) (*Place, error) {
	start := &Place{Path: "/", folder: unix.AT_FDCWD, name: "/"}
	if !filepath.IsAbs(path) {
		start = beside.Sibling(".")
	}
	names := strings.FieldsFunc(path, func(c rune) bool { return c == '/' })
	if len(names) == 0 {
		names = []string{"."}
	}
	place, err := start.child(names[0])
	for _, name := range names[1:] {
		if err != nil {
			return nil, err
		}
		place, err = r.descend(place, name)
	}
	if err != nil || !follow {
		return place, err
	}
	return r.follow(place)
}

// descend closes place, and returns a name inside the folder that it is or leads to.
func (r *resolver) descend(place *Place, name string) (*Place, error) {
	child, err := place.child(name)
	if errors.Is(err, unix.ENOTDIR) {
		if place, err = r.follow(place); err != nil {
			return nil, err
		}
		child, err = place.child(name)
	}
	place.Close()
	return child, err
}

// follow returns place if no link is there. Otherwise it closes it, and returns where the link leads.
func (r *resolver) follow(place *Place) (*Place, error) {
	link, err := place.Stat()
	if err == nil && !link.IsLink() {
		return place, nil
	}
	defer place.Close()
	if err != nil {
		return nil, err
	}
	if r.links++; r.links > maxLinks {
		return nil, place.fail("open", unix.ELOOP)
	}
	target, err := r.locate(place, link.Target, true)
	if err != nil || link.UID == 0 || link.UID == uint32(os.Geteuid()) {
		return target, err
	}
	reached, err := target.Stat()
	if err == nil && !reached.Exists() {
		reached, err = target.Sibling(".").Stat()
	}
	if err == nil && reached.UID != link.UID {
		err = fmt.Errorf("will not follow the link %s: it belongs to %s, and leads to %s, which does not; remove the link, give it to root, or name its target",
			place.Path, UserName(link.UID), target.Path)
	}
	if err != nil {
		target.Close()
		return nil, err
	}
	return target, nil
}

// open does not wait for the other end of a pipe.
func (p *Place) open(flags int, mode Mode) (*os.File, error) {
	handle, err := unix.Openat(p.folder, p.name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_LARGEFILE, uint32(mode))
	if err != nil {
		return nil, p.fail("open", err)
	}
	return os.NewFile(uintptr(handle), p.Path), nil
}

// Open opens a regular file for reading.
func (p *Place) Open() (*os.File, error) {
	file, err := p.open(unix.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, errors.Join(err, p.notAFile())
	}
	return file, nil
}

func (p *Place) notAFile() error { return fmt.Errorf("%s is not a regular file", p.Path) }

// Open opens the regular file that a path leads to, for reading.
func Open(path string) (file *os.File, err error) {
	err = At(path, true, func(place *Place) error {
		file, err = place.Open()
		return err
	})
	return file, err
}
