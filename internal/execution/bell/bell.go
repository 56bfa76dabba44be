// Package bell lets `call` tell the minion's daemon that its schedule or its pillar has changed.
// The bell is a named pipe in the data folder, so waiting for it takes no timer.
package bell

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

const bellFile = "bell"

// Ring asks the daemon that uses a data folder, if one is running, to read both again.
func Ring(dataDir string) {
	// With no reader the open fails, and the daemon reads everything when it starts. A full pipe has been rung.
	pipe, err := syscall.Open(filepath.Join(dataDir, bellFile), syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err == nil {
		_, _ = syscall.Write(pipe, []byte{0})
		_ = syscall.Close(pipe)
	}
}

// Listen returns a function that waits for the next Ring, and is false once ctx has ended.
func Listen(ctx context.Context, dataDir string) (rung func() bool, err error) {
	path := filepath.Join(dataDir, bellFile)
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return nil, err
	}
	if err := syscall.Mkfifo(path, 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	// Open for writing too, the pipe does not end when a writer leaves.
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = pipe.Close() })
	return func() bool {
		_, err := pipe.Read(make([]byte, 512))
		return err == nil
	}, nil
}
