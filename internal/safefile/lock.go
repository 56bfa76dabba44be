package safefile

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/natron-fleet/natron/internal/process"
)

const lockPoll = 10 * time.Millisecond

// Lock makes a private file and its folder if need be, and keeps other callers, in any process, waiting until
// the file is closed. If it has to wait itself, it first calls beforeWaiting, which may be nil or may refuse.
func Lock(ctx context.Context, path string, patience time.Duration, beforeWaiting func() error) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("another job has held "+path+" for "+patience.String()+"; try again when that has ended"))
	defer cancel()
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			if err = nil; beforeWaiting != nil {
				err, beforeWaiting = beforeWaiting(), nil
			}
		}
		if err == nil {
			err = process.Sleep(ctx, lockPoll)
		}
		if err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
}
