package safefile

import (
	"context"
	"errors"
	"fmt"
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
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("%v have passed; try again when it has ended", patience))
	defer cancel()
	if err := acquire(ctx, file, beforeWaiting); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func acquire(ctx context.Context, file *os.File, beforeWaiting func() error) error {
	for first := true; ; first = false {
		if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		if first && beforeWaiting != nil {
			if err := beforeWaiting(); err != nil {
				return err
			}
		}
		if err := process.Sleep(ctx, lockPoll); err != nil {
			return fmt.Errorf("gave up waiting for the job that holds %s: %w", file.Name(), err)
		}
	}
}
