// Package testhost gives tests and benchmarks real SSH hosts: OpenSSH, dropbear, systemd, OpenRC
// and cloud-init, each in a sandbox with an address of its own.
//
// A package that uses it calls Main from TestMain. Its tests then run in private network, mount and
// pid namespaces: they have no way out, leave the machine's network and mounts alone, and take every
// process that they started with them, even when killed. Hosts need root; without it, tests that
// start one are skipped.
package testhost

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/natron-fleet/natron/internal/sandbox"
	"github.com/natron-fleet/natron/internal/testenv"
)

const (
	initName = "testhost-init"
	// scratchVariable names a tmpfs for the hosts' disks. It is set only inside the namespaces.
	scratchVariable = "NATRON_TEST_SCRATCH"
	cgroupVariable  = "NATRON_TEST_CGROUP"
)

// Main runs the tests and returns the exit code. Everything in TestMain before the call runs in
// several processes, so costly preparation belongs in the tests, or in MainFunc.
func Main(m *testing.M) int { return MainFunc(m.Run) }

// MainFunc is Main for any program: run is called once, inside the namespaces if there can be any.
func MainFunc(run func() int) int {
	sandbox.RunIfReexecuted()
	var code int
	var err error
	switch {
	case os.Args[0] == initName:
		code, err = runAsInit()
	case os.Getenv(scratchVariable) != "" || os.Geteuid() != 0:
		return run()
	default:
		if code, err = enterNamespaces(); errors.Is(err, errNoNamespaces) {
			return run()
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "testhost:", err)
		return 1
	}
	return code
}

var errNoNamespaces = errors.New("needs root, the right to create namespaces, and testhost.Main in TestMain")

// Need skips the test unless hosts can run.
func Need(tb testing.TB) {
	tb.Helper()
	if err := Available(); err != nil {
		testenv.Skip(tb, "%v", err)
	}
}

// Available returns the reason why hosts cannot run, or nil.
func Available() error {
	if os.Getenv(scratchVariable) == "" {
		return errNoNamespaces
	}
	cache, err := cacheDir()
	if err != nil {
		return err
	}
	for _, recipe := range recipes() {
		if _, err := os.Stat(recipe.path(cache)); err != nil {
			return fmt.Errorf("needs root file systems in %s: run `make test-hosts`", cache)
		}
	}
	return nil
}

func enterNamespaces() (int, error) {
	cache, err := cacheDir()
	if err != nil {
		return 0, err
	}
	scratch := filepath.Join(cache, "scratch")
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return 0, err
	}
	program, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cgroup, release := claimCgroup()
	defer release()
	cmd := &exec.Cmd{
		Path:  program,
		Args:  slices.Concat([]string{initName}, os.Args),
		Env:   append(os.Environ(), cacheVariable+"="+cache, scratchVariable+"="+scratch, cgroupVariable+"="+cgroup),
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		SysProcAttr: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID, Pdeathsig: syscall.SIGKILL},
	}
	// The parent-death signal follows the thread that forked.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); errors.Is(err, syscall.EPERM) {
		return 0, errNoNamespaces
	} else if err != nil {
		return 0, err
	}
	_ = cmd.Wait() // the exit code says it all
	return sandbox.ExitCode(cmd.ProcessState.Sys().(syscall.WaitStatus)), nil
}

// runAsInit furnishes the namespaces, runs the tests as its child, and reaps their orphans.
func runAsInit() (int, error) {
	if os.Getpid() != 1 {
		return 0, errors.New(initName + " is not meant to be run by hand")
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return 0, fmt.Errorf("making mounts private: %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return 0, fmt.Errorf("mounting /proc: %w", err)
	}
	if err := unix.Mount("tmpfs", os.Getenv(scratchVariable), "tmpfs", 0, "mode=700"); err != nil {
		return 0, fmt.Errorf("mounting the scratch folder: %w", err)
	}
	if err := createBridge(); err != nil {
		return 0, fmt.Errorf("creating the bridge: %w", err)
	}
	program, err := os.Executable()
	if err != nil {
		return 0, err
	}
	tests, err := os.StartProcess(program, os.Args[1:], &os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
	if err != nil {
		return 0, err
	}
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return 0, err
		}
		if pid == tests.Pid {
			return sandbox.ExitCode(status), nil
		}
	}
}
