package fileserver

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/natron-fleet/natron/internal/execution"
)

var errChanged = errors.New("changed while it was being read; try again")

// stamp differs between two versions of a file, unless both were written within one clock tick.
type stamp struct {
	device, inode           uint64
	size, modified, changed int64
}

// origin is what a walk learns of a file without opening it.
type origin struct {
	// path is the name served. The content is at inRoot below root, with links resolved.
	path, root, inRoot, link string
	mode                     fs.FileMode
	stamp                    stamp
}

// node is a file or folder of a tree. A file is hashed when someone first needs that.
type node struct {
	origin
	settled    bool
	unreadable error

	hashing sync.Once
	sha256  string
	hashed  stamp
	hashErr error
	failed  atomic.Bool
}

func (n *node) name() string { return n.path }

func (n *node) describe() (execution.File, error) {
	file := execution.File{Path: n.path, Mode: n.mode, Link: n.link}
	if n.mode.IsDir() {
		return file, n.unreadable
	}
	n.hashing.Do(func() {
		if err := n.hash(); err != nil {
			n.hashErr = fmt.Errorf("%s: %w", n.path, err)
			n.failed.Store(true)
		}
	})
	file.Size, file.SHA256 = n.hashed.size, n.sha256
	return file, n.hashErr
}

// open stays inside the root, and does not block, whatever has taken the file's place since the walk.
func (n *node) open() (*os.File, error) {
	root, err := os.OpenRoot(n.root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.OpenFile(n.inRoot, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func (n *node) hash() error {
	file, err := n.open()
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	sum := sha256.New()
	if _, err := io.Copy(sum, io.LimitReader(file, info.Size())); err != nil {
		return err
	}
	n.sha256, n.hashed = hex.EncodeToString(sum.Sum(nil)), stampOf(info)
	return n.checkUnchanged(file)
}

func (n *node) checkUnchanged(file *os.File) error {
	info, err := file.Stat()
	if err == nil && (stampOf(info) != n.hashed || !info.Mode().IsRegular()) {
		return errChanged
	}
	return err
}
