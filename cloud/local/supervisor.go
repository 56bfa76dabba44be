package local

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/natron-fleet/natron/internal/sandbox"
)

// Names under which the binary runs itself. The kernel shows 15 bytes of a name.
const (
	supervisorName = "natron-local"
	initName       = "natron-init"
)

const (
	bootTimeout = 2 * time.Minute
	reportFD    = 3
	// ready is the supervisor's report of success. Any other is an error's text.
	ready = "ready"
	// frugal keeps the Go runtime from holding threads and caches for every core.
	frugal = "GOMAXPROCS=1"
)

// RunIfReexecuted takes over the process if this package started it. Otherwise it returns at once.
func RunIfReexecuted() {
	sandbox.RunIfReexecuted()
	var run func() error
	switch os.Args[0] {
	case supervisorName:
		run = supervise
	case initName:
		run = runInit
	default:
		return
	}
	_ = os.WriteFile("/proc/self/comm", []byte(os.Args[0]), 0) // only for ps, which would say "exe"
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, os.Args[0]+":", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// bootOrder is a supervisor's standard input.
type bootOrder struct {
	LoginKey      []byte
	SecretFolders []string
}

// spawnSupervisor returns once the machine runs.
func spawnSupervisor(ctx context.Context, f folder, order bootOrder) error {
	input, err := json.Marshal(order)
	if err != nil {
		return err
	}
	log, err := os.OpenFile(f.path(logFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	reports, reporter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reports.Close()
	cmd := &exec.Cmd{
		Path: sandbox.OwnProgram, Args: []string{supervisorName, string(f)}, Env: []string{frugal}, Dir: string(f),
		Stdin: bytes.NewReader(input), Stderr: log, ExtraFiles: []*os.File{reporter},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	err = cmd.Start()
	reporter.Close()
	if err != nil {
		return fmt.Errorf("starting the machine's supervisor: %w", err)
	}
	go func() { _ = cmd.Wait() }()

	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { reports.Close() })()
	switch report, err := io.ReadAll(reports); {
	case err != nil:
		return fmt.Errorf("waiting for the machine's supervisor: %w", errors.Join(context.Cause(ctx), err))
	case len(report) == 0:
		return fmt.Errorf("the machine's supervisor ended without a word: see %s", log.Name())
	case string(report) != ready:
		return errors.New(string(report))
	}
	return nil
}

// machine is a running machine as its supervisor sees it.
type machine interface {
	// Done is closed if the machine ends by itself.
	Done() <-chan struct{}
	// Kill ends all its processes.
	Kill()
}

func supervise() error {
	if len(os.Args) != 2 {
		return errors.New("not meant to be run by hand")
	}
	f := folder(os.Args[1])
	ctx, cancel := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer cancel()
	syscall.CloseOnExec(reportFD)
	// Nor may the machine have what the master inherited by accident. Kernels before 5.11 cannot do this.
	_ = unix.CloseRange(reportFD, ^uint(0), unix.CLOSE_RANGE_CLOEXEC)

	if claimed, err := f.claim(); !claimed { // with no error, another supervisor was quicker
		return report(err)
	}
	machine, err := boot(f)
	if err := report(err); err != nil {
		return err
	}
	debug.FreeOSMemory()
	select {
	case <-ctx.Done():
	case <-machine.Done():
	}
	machine.Kill()
	return nil
}

// report tells the master how the boot went, if it is still there to hear, and returns err.
func report(err error) error {
	reporter := os.NewFile(reportFD, "report")
	defer reporter.Close()
	text := ready
	if err != nil {
		text = err.Error()
	}
	_, _ = reporter.WriteString(text)
	return err
}

func boot(f folder) (machine, error) {
	var order bootOrder
	if err := json.NewDecoder(os.Stdin).Decode(&order); err != nil {
		return nil, fmt.Errorf("reading the boot order: %w", err)
	}
	if f.has(doomedFile) {
		return nil, errors.New("the machine is being destroyed")
	}
	record, err := f.record()
	if err != nil {
		return nil, err
	}
	if err := os.RemoveAll(socketFile); err != nil {
		return nil, err
	}
	// The path is relative, and so short enough for a socket.
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socketFile})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	keys := sshKeys{HostKeySeed: record.HostKeySeed, LoginKey: order.LoginKey}
	if record.Isolation == plainFolder {
		return bootPlain(f, listener, keys)
	}
	defer listener.Close()
	return bootIsolated(f, record, order.SecretFolders, listener, keys)
}
