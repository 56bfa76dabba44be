package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/safefile"
)

const (
	longestQueue = 6 * time.Hour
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
	path := filepath.Join(host.DataDir, "state.lock")
	file, err := safefile.Lock(ctx, path, longestQueue, func() error { return joinQueue(host, path, queue) })
	if errors.As(err, new(*fs.PathError)) {
		return nil, nil, fmt.Errorf("cannot keep state runs apart: %w; set root_dir to a folder that this user can write", err)
	} else if err != nil {
		return nil, nil, err
	}
	// The number only words a refusal, so a full disk need not stop the run that may mend it.
	_, _ = file.WriteAt(fmt.Appendf(nil, "%-10d\n", os.Getpid()), 0)
	return locked, func() { file.Close() }, nil
}

func joinQueue(host *execution.Host, path string, queue bool) error {
	noted, _ := os.ReadFile(path)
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
