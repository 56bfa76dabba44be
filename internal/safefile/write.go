package safefile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Options says how to write a file. The zero value keeps an existing file's owner, mode and extended
// attributes, and lets the umask decide for a new one.
type Options struct {
	Attributes
	// New fills what Attributes leaves open, for a file that does not exist yet.
	New Attributes
	// Backup, if set, is a suffix. A copy of the old file is kept under it, no more open than either version.
	Backup string
	// Unsynced leaves flushing to a caller that writes many files.
	Unsynced bool
}

// WriteText replaces the file that a path leads to. Its folder must exist.
func WriteText(path, text string, o Options) error {
	return Write(path, strings.NewReader(text), o)
}

// Write is WriteText for a stream. If reading fails, the file stays as it was.
func Write(path string, content io.Reader, o Options) error {
	return At(path, true, func(place *Place) error { return place.Write(content, o) })
}

// Write replaces what is at the place, which may be a file, a link or nothing. A file that cannot be
// replaced, as when it is a mount point, is overwritten instead.
func (p *Place) Write(content io.Reader, o Options) error {
	old, err := p.Stat()
	if err != nil {
		return err
	}
	if !old.Exists() || old.IsLink() {
		return p.replace(content, o.Or(o.New), nil, !o.Unsynced)
	}
	original, err := p.Open()
	if err != nil {
		return err
	}
	defer original.Close()
	want := o.Or(old.Attributes())
	if *want.UID != old.UID || *want.GID != old.GID {
		want.Mode = o.Or(Attributes{Mode: new(old.Mode &^ (unix.S_ISUID | unix.S_ISGID))}).Mode // as chown does
	}
	if o.Backup != "" {
		if strings.Contains(o.Backup, "/") {
			return fmt.Errorf("the backup suffix %q must not contain a slash", o.Backup)
		}
		kept := Attributes{Mode: new(old.Mode & *want.Mode)}.Or(old.Attributes())
		if err := p.Sibling(p.name+o.Backup).replace(original, kept, original, true); err != nil {
			return err
		}
	}
	return p.replace(content, want, original, !o.Unsynced)
}

func (p *Place) temporary() *Place { return p.Sibling(".natron-" + rand.Text()[:12]) }

func isAny(err error, causes ...error) bool {
	return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}

func (p *Place) replace(content io.Reader, want Attributes, original *os.File, flush bool) error {
	first := Mode(0o666)
	if want.Mode != nil {
		first = *want.Mode & 0o600
	}
	temporary := p.temporary()
	file, err := temporary.open(unix.O_RDWR|unix.O_CREAT|unix.O_EXCL, first)
	if original != nil && isAny(err, unix.EROFS, fs.ErrPermission, unix.ENOENT) { // the last is /proc's answer
		return p.overwriteFromStream(content, want)
	} else if err != nil {
		return p.fail("write", errors.Unwrap(err))
	}
	defer file.Close()
	if err = fill(file, content, want, original); err == nil && flush {
		err = file.Sync()
	}
	if err == nil {
		if err = temporary.MoveTo(p); err == nil {
			return nil
		}
	}
	_ = temporary.unlink(0)
	if errors.Is(err, unix.EBUSY) {
		return p.overwrite(file, want)
	}
	return p.fail("write", err)
}

func fill(file *os.File, content io.Reader, want Attributes, original *os.File) error {
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	if original != nil {
		// The owner comes first, since a chown drops capabilities.
		if err := setOpen(file, Attributes{UID: want.UID, GID: want.GID}); err != nil {
			return err
		}
		if err := copyXattrs(original, file, *want.Mode); err != nil {
			return err
		}
	}
	return setOpen(file, want)
}

// overwriteFromStream reads all of the content before it touches the file.
func (p *Place) overwriteFromStream(content io.Reader, want Attributes) error {
	handle, err := unix.MemfdCreate("natron", unix.MFD_CLOEXEC)
	if err != nil {
		return p.fail("write", err)
	}
	staged := os.NewFile(uintptr(handle), p.Path)
	defer staged.Close()
	if _, err := io.Copy(staged, content); err != nil {
		return err
	}
	return p.overwrite(staged, want)
}

func (p *Place) overwrite(staged *os.File, want Attributes) error {
	file, err := p.open(unix.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	old, err := describe(int(file.Fd()))
	if err == nil {
		err = setOpen(file, Attributes{Mode: new(old.Mode & *want.Mode)}.Or(want))
	}
	if err == nil {
		_, err = staged.Seek(0, io.SeekStart)
	}
	if err != nil {
		return p.fail("write", err)
	}
	// Cutting afterwards means that a reader never finds the file empty.
	size, err := io.Copy(file, staged)
	if err == nil && size < old.Size {
		err = file.Truncate(size)
	}
	if err == nil {
		err = setOpen(file, want)
	}
	return errors.Join(p.fail("write", err), file.Close())
}
