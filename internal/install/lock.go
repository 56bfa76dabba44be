package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

const (
	holderFile = "minion.lock"
	// stopTimeout is how long a minion has to leave by itself before it is killed.
	stopTimeout = 15 * time.Second
)

// Lock claims a data folder, which it creates if need be, for the calling minion. It fails if another
// minion runs there. The claim ends with release or with the process, and children do not inherit it.
func Lock(dataDir string) (release func(), err error) {
	if err := makePrivateDir(dataDir); err != nil {
		return nil, err
	}
	// The folder's flock keeps others out, even within one process. The file's record lock is there
	// because the kernel names its holder, which a pid file can only claim to do.
	dir, err := syscall.Open(dataDir, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: dataDir, Err: err}
	}
	if err := syscall.Flock(dir, syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = syscall.Close(dir)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("another minion is running on %s; stop it first, or give this one another root_dir", dataDir)
		}
		return nil, &fs.PathError{Op: "lock", Path: dataDir, Err: err}
	}
	path := filepath.Join(dataDir, holderFile)
	file, err := syscall.Open(path, syscall.O_RDWR|syscall.O_CREAT|syscall.O_CLOEXEC, 0o600)
	if err != nil {
		_ = syscall.Close(dir)
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	release = sync.OnceFunc(func() {
		// A child between fork and exec shares the flock, so closing alone might not end it.
		_ = syscall.Flock(dir, syscall.LOCK_UN)
		_ = syscall.Close(dir)
		_ = syscall.Close(file)
	})
	if err := syscall.FcntlFlock(uintptr(file), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err != nil {
		release()
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return release, nil
}

// Running reports whether a minion in another process runs on a data folder.
func Running(dataDir string) bool {
	_, held := holder(dataDir)
	return held
}

// holder returns the process that holds Lock. Its pid is not positive if it runs in another
// process namespace or on another host. The holder must not ask: closing the file drops its lock.
func holder(dataDir string) (pid int, held bool) {
	file, err := os.Open(filepath.Join(dataDir, holderFile))
	if err != nil {
		return 0, false
	}
	defer file.Close()
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	err = syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock)
	return int(lock.Pid), err == nil && lock.Type != syscall.F_UNLCK
}

// stopHolder ends the minion that runs on a data folder, if one does, and waits until it is gone.
func stopHolder(dataDir string) error {
	_ = os.Remove(filepath.Join(dataDir, keepFile)) // Only a minion without an init system has one.
	pid, held := holder(dataDir)
	if !held {
		return nil
	}
	if pid <= 0 {
		return fmt.Errorf("a minion in a container or on another host is using %s; stop it there", dataDir)
	}
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if err := syscall.Kill(pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
			return fmt.Errorf("cannot stop the running minion, process %d: %w", pid, err)
		}
		if waitUntil(stopTimeout, func() bool { now, held := holder(dataDir); return !held || now != pid }) {
			return nil
		}
	}
	return fmt.Errorf("the running minion, process %d, does not end even when killed; look for a hung disk or mount", pid)
}

func waitUntil(limit time.Duration, done func() bool) bool {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; !done(); pause = min(pause+time.Millisecond, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}
