package safefile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/natron-fleet/natron/internal/account"
)

// Mode is the twelve permission bits, as chmod takes them.
type Mode uint32

// ParseMode reads octal digits: 644, 0644 and 0o644 are the same.
func ParseMode(text string) (Mode, error) {
	mode, err := strconv.ParseUint(strings.TrimPrefix(strings.Trim(text, ` "'`), "0o"), 8, 12)
	if err != nil {
		return 0, fmt.Errorf("the mode must be octal, such as 0644, not %q", text)
	}
	return Mode(mode), nil
}

// ModeOf converts Go's form of a mode.
func ModeOf(mode fs.FileMode) Mode {
	bits := Mode(mode.Perm())
	for i, special := range []fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if mode&special != 0 {
			bits |= 0o1000 << i
		}
	}
	return bits
}

// String returns four octal digits.
func (m Mode) String() string { return fmt.Sprintf("%04o", uint32(m)) }

// Attributes is an owner and a mode. What is nil is left as it is.
type Attributes struct {
	UID, GID *uint32
	Mode     *Mode
}

// Or fills what a leaves open from other.
func (a Attributes) Or(other Attributes) Attributes {
	if a.UID == nil {
		a.UID = other.UID
	}
	if a.GID == nil {
		a.GID = other.GID
	}
	if a.Mode == nil {
		a.Mode = other.Mode
	}
	return a
}

// Owner returns the attributes of a user and a group, given by name or number. Either may be empty.
// With an error, it still returns whichever of the two exists.
func Owner(userName, groupName string) (Attributes, error) {
	var userErr, groupErr error
	owner := Attributes{UID: number(userName), GID: number(groupName)}
	if owner.UID == nil && userName != "" {
		var found *user.User
		if found, userErr = account.User(userName); userErr == nil {
			owner.UID = number(found.Uid)
		}
	}
	if owner.GID == nil && groupName != "" {
		var found *user.Group
		if found, groupErr = account.Group(groupName); groupErr == nil {
			owner.GID = number(found.Gid)
		}
	}
	return owner, errors.Join(userErr, groupErr)
}

func number(text string) *uint32 {
	id, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return nil
	}
	return new(uint32(id))
}

// UserName returns a user's name, or the number if it has none.
func UserName(uid uint32) string {
	digits := strconv.FormatUint(uint64(uid), 10)
	if found, err := user.LookupId(digits); err == nil {
		return found.Username
	}
	return digits
}

// GroupName returns a group's name, or the number if it has none.
func GroupName(gid uint32) string {
	digits := strconv.FormatUint(uint64(gid), 10)
	if group, err := user.LookupGroupId(digits); err == nil {
		return group.Name
	}
	return digits
}

// Set gives what is at the place an owner and a mode. A link has no mode.
func (p *Place) Set(want Attributes) error {
	handle, err := p.pin()
	if err != nil {
		return p.fail("open", err)
	}
	defer unix.Close(handle)
	// A pinned handle takes no fchmod, and fchmodat cannot refuse links before Linux 6.6.
	return p.fail("set the owner and mode of", set(handle, want, func(mode Mode) error {
		if err := unix.Chmod("/proc/self/fd/"+strconv.Itoa(handle), uint32(mode)); !errors.Is(err, unix.ENOENT) {
			return err
		}
		file, err := p.open(unix.O_RDONLY, 0) // a chroot may have no /proc
		if err != nil {
			return err
		}
		defer file.Close()
		return unix.Fchmod(int(file.Fd()), uint32(mode))
	}))
}

func setOpen(file *os.File, want Attributes) error {
	return set(int(file.Fd()), want, func(mode Mode) error { return unix.Fchmod(int(file.Fd()), uint32(mode)) })
}

// set narrows the mode before it changes the owner, so that the new group never has the old rights.
func set(handle int, want Attributes, chmod func(Mode) error) error {
	has, err := describe(handle)
	if err != nil {
		return err
	}
	to := want.Or(has.Attributes())
	newOwner := *to.UID != has.UID || *to.GID != has.GID
	setsMode := want.Mode != nil && !has.IsLink()
	if newOwner && setsMode {
		err = chmod(has.Mode & *want.Mode)
	}
	if err == nil && newOwner {
		err = unix.Fchownat(handle, "", int(*to.UID), int(*to.GID), unix.AT_EMPTY_PATH)
	}
	if err == nil && setsMode && (newOwner || *want.Mode != has.Mode) {
		err = chmod(*want.Mode)
	}
	return err
}

const (
	accessList = "system.posix_acl_access"
	// maxXattr is the kernel's limit both for a value and for the list of names.
	maxXattr = 64 << 10
)

// copyXattrs gives a replacement the extended attributes of the original, among them its ACL and
// SELinux label.
func copyXattrs(from, to *os.File, mode Mode) error {
	source, target := int(from.Fd()), int(to.Fd())
	_ = unix.Fremovexattr(target, accessList) // one inherited from the folder
	size, err := unix.Flistxattr(source, nil)
	if errors.Is(err, unix.ENOTSUP) || size == 0 {
		return nil
	}
	buffer := make([]byte, maxXattr)
	if size, err = unix.Flistxattr(source, buffer); err != nil {
		return err
	}
	for name := range strings.SplitSeq(strings.TrimSuffix(string(buffer[:size]), "\x00"), "\x00") {
		if name == "security.ima" || name == "security.evm" { // signatures of the old content
			continue
		}
		if size, err = unix.Fgetxattr(source, name, buffer); err == nil {
			if name == accessList {
				limitAccessList(buffer[:size], mode)
			}
			err = unix.Fsetxattr(target, name, buffer[:size], 0)
		}
		if err != nil && !errors.Is(err, unix.ENOTSUP) {
			return fmt.Errorf("keep the attribute %s: %w", name, err)
		}
	}
	return nil
}

// limitAccessList does to an ACL what chmod would, since setting an ACL also sets the mode.
func limitAccessList(list []byte, mode Mode) {
	const header, entrySize, ownerTag, maskTag, otherTag = 4, 8, 0x01, 0x10, 0x20
	shifts := map[uint16]int{ownerTag: 6, maskTag: 3, otherTag: 0}
	for at := header; at+entrySize <= len(list); at += entrySize {
		if shift, ok := shifts[binary.LittleEndian.Uint16(list[at:])]; ok {
			binary.LittleEndian.PutUint16(list[at+2:], uint16(mode>>shift&7))
		}
	}
}
