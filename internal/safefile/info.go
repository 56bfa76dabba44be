package safefile

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Info describes what is at a place. The zero value means that nothing is.
type Info struct {
	kind     uint32
	Mode     Mode
	UID, GID uint32
	Size     int64
	// Target is the text of a link.
	Target string
}

// Exists reports whether anything is there, if only a broken link.
func (i Info) Exists() bool { return i.kind != 0 }

// IsFile reports whether a regular file is there.
func (i Info) IsFile() bool { return i.kind == unix.S_IFREG }

// IsDir reports whether a folder is there.
func (i Info) IsDir() bool { return i.kind == unix.S_IFDIR }

// IsLink reports whether a symbolic link is there.
func (i Info) IsLink() bool { return i.kind == unix.S_IFLNK }

// Attributes returns the owner and mode, for giving to something else.
func (i Info) Attributes() Attributes { return Attributes{UID: &i.UID, GID: &i.GID, Mode: &i.Mode} }

// Stat describes what is at a path. A missing folder on the way means that nothing is.
func Stat(path string, follow bool) (info Info, err error) {
	err = At(path, follow, func(place *Place) error {
		info, err = place.Stat()
		return err
	})
	if IsMissing(err) {
		return Info{}, nil
	}
	return info, err
}

// IsMissing reports whether an error says that a path leads nowhere.
func IsMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR)
}

// Stat describes what is at the place.
func (p *Place) Stat() (Info, error) {
	var raw unix.Stat_t
	err := unix.Fstatat(p.folder, p.name, &raw, unix.AT_SYMLINK_NOFOLLOW)
	info := infoOf(&raw)
	if err == nil && info.IsLink() {
		info, err = p.statLink()
	}
	if errors.Is(err, unix.ENOENT) {
		return Info{}, nil
	}
	return info, p.fail("stat", err)
}

// statLink takes the owner and the target from one and the same link, though another be put in its place.
func (p *Place) statLink() (Info, error) {
	handle, err := p.pin()
	if err != nil {
		return Info{}, err
	}
	defer unix.Close(handle)
	return describe(handle)
}

// pin holds on to what is at the place, of any kind, without opening it for reading.
func (p *Place) pin() (int, error) {
	return unix.Openat(p.folder, p.name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

func infoOf(raw *unix.Stat_t) Info {
	return Info{kind: raw.Mode & unix.S_IFMT, Mode: Mode(raw.Mode & 0o7777), UID: raw.Uid, GID: raw.Gid, Size: raw.Size}
}

func describe(handle int) (Info, error) {
	var raw unix.Stat_t
	if err := unix.Fstat(handle, &raw); err != nil {
		return Info{}, err
	}
	info := infoOf(&raw)
	if info.IsLink() {
		text := make([]byte, unix.PathMax)
		length, err := unix.Readlinkat(handle, "", text)
		if err != nil {
			return Info{}, err
		}
		info.Target = string(text[:length])
	}
	return info, nil
}
