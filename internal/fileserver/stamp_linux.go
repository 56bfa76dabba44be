package fileserver

import (
	"io/fs"
	"syscall"
)

func stampOf(info fs.FileInfo) stamp {
	raw := info.Sys().(*syscall.Stat_t)
	return stamp{device: raw.Dev, inode: raw.Ino, size: raw.Size, modified: raw.Mtim.Nano(), changed: raw.Ctim.Nano()}
}
