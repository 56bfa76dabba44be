package fileserver

import (
	"io/fs"
	"syscall"
)

// stampOf is here for `natron doctor`, which reads trees on macOS too.
func stampOf(info fs.FileInfo) stamp {
	raw := info.Sys().(*syscall.Stat_t)
	return stamp{device: uint64(raw.Dev), inode: raw.Ino, size: raw.Size, modified: raw.Mtimespec.Nano(), changed: raw.Ctimespec.Nano()}
}
