package bench

import (
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// times are the durations of one piece of work, done several times.
type times []time.Duration

func (t *times) record(work func()) {
	began := time.Now()
	work()
	*t = append(*t, time.Since(began))
}

func (t times) median() time.Duration { return slices.Sorted(slices.Values(t))[len(t)/2] }

func (t times) over(other times) float64 { return float64(t.median()) / float64(other.median()) }

func (t times) String() string {
	ms := milliseconds(t.median())
	if ms < 100 {
		return fmt.Sprintf("%.3g ms", ms)
	}
	return fmt.Sprintf("%.0f ms", ms)
}

// startDaemon runs a peer's daemon, which leads a process group, until stop is called or the part ends.
func startDaemon(b *testing.B, daemon *exec.Cmd) (stop func()) {
	if err := daemon.Start(); err != nil {
		b.Fatal(err)
	}
	stop = sync.OnceFunc(func() {
		_ = syscall.Kill(-daemon.Process.Pid, syscall.SIGKILL)
		_ = daemon.Wait()
	})
	b.Cleanup(stop)
	return stop
}

// runTogether runs a peer's commands side by side. They must all succeed.
func runTogether(b *testing.B, commands ...*exec.Cmd) {
	b.Helper()
	var all errgroup.Group
	for _, command := range commands {
		all.Go(func() error {
			if output, err := command.CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w\n%s", command, err, output)
			}
			return nil
		})
	}
	if err := all.Wait(); err != nil {
		b.Fatal(err)
	}
}
