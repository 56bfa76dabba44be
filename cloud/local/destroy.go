package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/natron-fleet/natron/internal/process"
)

const (
	// stopGrace is how long a supervisor gets to end its machine before it is killed itself.
	stopGrace   = 10 * time.Second
	stopTimeout = time.Minute
)

func destroy(ctx context.Context, f folder) error {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	if err := os.WriteFile(f.path(doomedFile), nil, 0o600); err != nil {
		return err
	}
	if err := stopSupervisor(ctx, f); err != nil {
		return fmt.Errorf("stopping the local machine in %s: %w", f, err)
	}
	if f.has(homeFolder) {
		if err := killStrays(ctx, f); err != nil {
			return fmt.Errorf("ending the processes of the local machine in %s: %w", f, err)
		}
		if err := removeHome(f.path(homeFolder)); err != nil {
			return err
		}
	}
	// The record goes before the mark does, so that no supervisor can start in between.
	if err := os.RemoveAll(f.path(recordFile)); err != nil {
		return err
	}
	return os.RemoveAll(string(f))
}

func stopSupervisor(ctx context.Context, f folder) error {
	graceEnds := time.Now().Add(stopGrace)
	return poll(ctx, func() (bool, error) {
		pid, running, err := f.supervisor()
		if err != nil || !running {
			return true, err
		}
		if pid <= 0 {
			return true, errors.New("its supervisor runs in another pid namespace: destroy it from there")
		}
		signal := syscall.SIGTERM
		if time.Now().After(graceEnds) {
			signal = syscall.SIGKILL
		}
		if err := syscall.Kill(pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
			return true, err
		}
		return false, nil
	})
}

// machineMark is in the environment of a plain machine's processes.
func machineMark(f folder) string { return "NATRON_LOCAL_MACHINE=" + string(f) }

// killStrays ends what a plain machine left running when its supervisor was killed.
func killStrays(ctx context.Context, f folder) error {
	mark := []byte("\x00" + machineMark(f) + "\x00")
	return poll(ctx, func() (bool, error) {
		return !killMatching("environ", func(env []byte) bool { return bytes.Contains(append([]byte{0}, env...), mark) }), nil
	})
}

// killMatching kills the processes whose file of that name in /proc matches, and tells whether there were any.
func killMatching(file string, matches func(contents []byte) bool) (killed bool) {
	processes, _ := os.ReadDir("/proc")
	for _, process := range processes {
		pid, err := strconv.Atoi(process.Name())
		if err != nil || pid == os.Getpid() {
			continue
		}
		if contents, err := os.ReadFile(filepath.Join("/proc", process.Name(), file)); err == nil && matches(contents) {
			killed = syscall.Kill(pid, syscall.SIGKILL) == nil || killed
		}
	}
	return killed
}

// removeHome also removes read-only folders, which stop any user but root.
func removeHome(home string) error {
	_ = filepath.WalkDir(home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports what matters
		}
		return nil
	})
	return os.RemoveAll(home)
}

func poll(ctx context.Context, attempt func() (done bool, err error)) error {
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if done, err := attempt(); done {
			return err
		}
		if err := process.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}
