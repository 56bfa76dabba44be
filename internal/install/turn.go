package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	turnFile    = ".minion.installing"
	turnTimeout = 2 * time.Minute
)

// A turn is the right to change one layout.
type turn struct {
	file *os.File
}

func takeTurn(layout Layout) (turn, error) {
	var file *os.File
	var err error
	taken := waitUntil(turnTimeout, func() bool {
		file, err = tryLockFile(filepath.Join(layout.ConfigDir(), turnFile))
		return file != nil || err != nil
	})
	if !taken {
		err = fmt.Errorf("another install or uninstall has been at work in %s for %v; let it finish, or end it", layout.ConfigDir(), turnTimeout)
	}
	return turn{file}, err
}

// tryLockFile returns no file and no error when it is worth trying again.
func tryLockFile(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // The turn before this one removed the folder just now.
	} else if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, nil
		}
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	// Each turn removes the file as it ends, so this lock counts only if the name still leads to it.
	locked, _ := file.Stat()
	if named, _ := os.Stat(path); !os.SameFile(locked, named) {
		return nil, file.Close()
	}
	return file, nil
}

// end also removes the configuration folder, if nothing is left in it.
func (t turn) end() {
	_ = os.Remove(t.file.Name())
	_ = syscall.Rmdir(filepath.Dir(t.file.Name()))
	_ = t.file.Close()
}
