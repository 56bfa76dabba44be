package pkg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/value"
)

const (
	defaultLockTimeout = 10 * time.Minute
	lockPoll           = 200 * time.Millisecond
)

// lock is a file that a package manager locks with fcntl or, for a pidFile, fills with its pid.
type lock struct {
	path    string
	pidFile bool
}

// holder describes the process that holds the lock, if one does.
func (l lock) holder() (string, bool) {
	if l.pidFile {
		text, _ := os.ReadFile(l.path) // usually there is none
		pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
		return describeProcess(pid)
	}
	file, err := os.Open(l.path)
	if err != nil {
		return "", false
	}
	defer file.Close()
	probe := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(file.Fd(), unix.F_GETLK, &probe) != nil || probe.Type == unix.F_UNLCK {
		return "", false
	}
	name, _ := describeProcess(int(probe.Pid))
	return cmp.Or(name, "a process that cannot be seen from here"), true
}

// describeProcess leaves out the arguments, which may hold secrets.
func describeProcess(pid int) (string, bool) {
	name, err := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	if err != nil {
		return "", false
	}
	return fmt.Sprintf("%s (pid %d)", strings.TrimSpace(string(name)), pid), true
}

var errLocked = errors.New("the package manager is busy")

// waiter runs commands once their locks are free.
type waiter struct {
	host  *execution.Host
	limit time.Duration
}

func newWaiter(host *execution.Host, limit time.Duration) (waiter, error) {
	var configured struct {
		Limit time.Duration `salt:"pkg_lock_timeout"`
	}
	err := value.Decode(host.Options, &configured)
	return waiter{host: host, limit: cmp.Or(limit, configured.Limit, defaultLockTimeout)}, err
}

// run tries again if another process takes a lock first, which lostRace tells from the failure.
func (w waiter) run(ctx context.Context, command process.Command, locks []lock, lostRace func(*process.ExitError) bool) (string, error) {
	deadline := time.Now().Add(w.limit)
	for {
		if err := w.await(ctx, locks, deadline); err != nil {
			return "", err
		}
		output, err := command.Output(ctx)
		if failure, ok := errors.AsType[*process.ExitError](err); !ok || !lostRace(failure) || time.Now().After(deadline) {
			return output, err
		}
		if err := process.Sleep(ctx, lockPoll); err != nil {
			return "", err
		}
	}
}

func (w waiter) await(ctx context.Context, locks []lock, deadline time.Time) error {
	announced := ""
	for {
		held := firstHeld(locks)
		if held == "" {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w: after %v, %s; let it finish, or raise lock_timeout", errLocked, w.limit, held)
		}
		if held != announced {
			announced = held
			note := fmt.Sprintf("waiting up to %v: %s", w.limit, held)
			if w.host.Log.Warn(note); w.host.Master != nil {
				w.host.Master.Progress(0, 0, note)
			}
		}
		if err := process.Sleep(ctx, lockPoll); err != nil {
			return fmt.Errorf("%w while %s", err, held)
		}
	}
}

func firstHeld(locks []lock) string {
	for _, l := range locks {
		if holder, held := l.holder(); held {
			return l.path + " is held by " + holder
		}
	}
	return ""
}
