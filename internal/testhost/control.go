package testhost

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/sys/unix"
)

const scriptTimeout = 5 * time.Minute

// Run is Try, and fails the test on an error.
func (h *Host) Run(tb testing.TB, script string) string {
	tb.Helper()
	output, err := h.Try(script)
	if err != nil {
		tb.Fatal(err)
	}
	return output
}

// Try runs a script with `sh -e` as root and returns its standard output, untrimmed. The error
// quotes its standard error and wraps an *exec.ExitError. It enters the host's namespaces directly,
// so it works whatever the state of SSH, and leaves no trace in the SSH log.
func (h *Host) Try(script string) (string, error) { return h.enter(script, nil) }

// Put writes a file that root owns, and the folders above it.
func (h *Host) Put(tb testing.TB, path string, perm fs.FileMode, content io.Reader) {
	tb.Helper()
	if _, err := h.enter(fmt.Sprintf("install -D -m %o /dev/null %s; cat >%[2]s", perm, shellescape.Quote(path)), content); err != nil {
		tb.Fatal(err)
	}
}

func (h *Host) enter(script string, input io.Reader) (string, error) {
	boot, err := h.current()
	if err != nil {
		return "", fmt.Errorf("%s: %w", h.Name, err)
	}
	dir, err := os.MkdirTemp(h.dir, "run")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	// With files, a daemon that keeps the output open holds nothing up, and pgrep cannot match the script's text.
	var files [3]*os.File
	for i := range files {
		if files[i], err = guestFile(filepath.Join(dir, strconv.Itoa(i))); err != nil {
			return "", err
		}
		defer files[i].Close()
	}
	source, stdout, stderr := files[0], files[1], files[2]
	if _, err := source.WriteString("umask 022; cd /; exec 3>&-; " + script); err != nil {
		return "", err
	}

	ctx, cancel := context.WithTimeout(context.Background(), scriptTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "nsenter", "--target", strconv.Itoa(boot.Pid()), "--all", "/bin/sh", "-e", "/dev/fd/3")
	cmd.Env = []string{guestPath, "HOME=/root"}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = input, stdout, stderr, []*os.File{source}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	runErr := cmd.Run()
	output, err := os.ReadFile(stdout.Name())
	if runErr != nil {
		complaints, _ := os.ReadFile(stderr.Name())
		err = fmt.Errorf("on %s, %q: %w\n%s%s", h.Name, script, runErr, output, complaints)
	}
	return string(output), err
}

// guestFile opens a file for appending that the host's root may open again, as /dev/stderr for one.
func guestFile(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	if err := giveToGuest(path); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// HoldDpkgLock takes dpkg's two locks, as an unattended upgrade does, until release is called or the host stops.
func (h *Host) HoldDpkgLock(tb testing.TB) (release func()) {
	tb.Helper()
	release, err := h.LockDpkg()
	if err != nil {
		tb.Fatal(err)
	}
	return release
}

// LockDpkg is HoldDpkgLock for callers that have no test at hand.
func (h *Host) LockDpkg() (release func(), err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.running == nil {
		return nil, errOff
	}
	var locks []*os.File
	for _, name := range []string{"lock-frontend", "lock"} {
		file, err := os.OpenFile(fmt.Sprintf("/proc/%d/root/var/lib/dpkg/%s", h.running.Pid(), name), os.O_RDWR, 0)
		if err == nil {
			locks = append(locks, file)
			err = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
		}
		if err != nil {
			closeAll(locks)
			return nil, fmt.Errorf("taking the dpkg lock: %w", err)
		}
	}
	h.running.locks = append(h.running.locks, locks...)
	return func() { closeAll(locks) }, nil
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}
