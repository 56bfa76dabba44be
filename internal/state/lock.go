package state

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/process"
)

const (
	longestQueue = 6 * time.Hour
	queuePoll    = 25 * time.Millisecond
	maxNesting   = 16
)

type nestingKey struct{}

// Lock keeps other runs, in any process that shares the data folder, waiting until unlock is called.
// If one is under way, Lock waits for it, or without queue refuses. A run started with the returned
// context is part of this one and does not wait.
func Lock(ctx context.Context, host *execution.Host, queue bool) (locked context.Context, unlock func(), err error) {
	nesting, _ := ctx.Value(nestingKey{}).(int)
	locked = context.WithValue(ctx, nestingKey{}, nesting+1)
	if nesting >= maxNesting {
		return nil, nil, fmt.Errorf("state runs are nested past the limit of %d; look for a state that applies its own SLS", maxNesting)
	} else if nesting > 0 {
		return locked, func() {}, nil
	}
	file, err := openLock(host.DataDir)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot keep state runs apart: %w; set root_dir to a folder that this user can write", err)
	}
	if err = acquire(ctx, host, file, queue); err == nil {
		// The number only words a refusal, so a full disk need not stop the run that may mend it.
		_, _ = file.WriteAt(fmt.Appendf(nil, "%-10d\n", os.Getpid()), 0)
		return locked, func() { file.Close() }, nil
	}
	file.Close()
	return nil, nil, err
}

func openLock(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(filepath.Join(dir, "state.lock"), os.O_RDWR|os.O_CREATE, 0o600)
}

func acquire(ctx context.Context, host *execution.Host, file *os.File, queue bool) error {
	ctx, cancel := context.WithTimeout(ctx, longestQueue)
	defer cancel()
	for first := true; ; first = false {
		if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		if first {
			if err := joinQueue(host, file, queue); err != nil {
				return err
			}
		}
		if err := process.Sleep(ctx, queuePoll); err != nil {
			return fmt.Errorf("gave up waiting for another state run to end: %w", err)
		}
	}
}

func joinQueue(host *execution.Host, file *os.File, queue bool) error {
	noted, _ := os.ReadFile(file.Name())
	holder := strings.TrimSpace(string(noted))
	if !queue {
		return fmt.Errorf("another state run is under way, as PID %s; try again later, or leave out queue=False to wait for it", holder)
	}
	if descendsFrom(holder) {
		return fmt.Errorf("the state run of PID %s may be waiting for this command, which it started; apply states from a state with module.run", holder)
	}
	note := "waiting for the state run of PID " + holder + " to end"
	if host.Master != nil {
		host.Master.Progress(0, 0, note)
	}
	host.Log.Warn(note)
	return nil
}

// descendsFrom reports whether a process is among this one's parents.
func descendsFrom(pid string) bool {
	for parent := strconv.Itoa(os.Getppid()); parent != pid; {
		status, _ := os.ReadFile("/proc/" + parent + "/status")
		_, rest, ok := strings.Cut(string(status), "\nPPid:\t")
		if !ok {
			return false
		}
		parent, _, _ = strings.Cut(rest, "\n")
	}
	return true
}
