package local

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/natron-fleet/natron/internal/sandbox"
)

// Descriptors that process 1 of an isolated machine inherits.
const (
	sshListenerFD = 3
	controlFD     = 4
)

// initOrder is what the supervisor tells process 1.
type initOrder struct {
	Keys  sshKeys
	Relay bool
}

// probe starts a sandbox that is like a machine in all that the kernel may refuse.
func probe(isolation isolation, secretFolders []string) error {
	contents, err := systemContents(isolation, secretFolders)
	if err != nil {
		return err
	}
	contents.Program, contents.Args = shell, []string{shell, "-c", ":"}
	process, err := startSandbox(sandbox.Spec{Contents: contents})
	if err != nil {
		return err
	}
	process.Kill()
	return nil
}

func startSandbox(spec sandbox.Spec) (*sandbox.Process, error) {
	process, err := sandbox.Start(spec)
	if err != nil {
		return nil, fmt.Errorf("cannot isolate a local machine: %w; or set `isolate: False` to use plain folders, which do not protect this host", err)
	}
	return process, nil
}

func bootIsolated(f folder, r record, secretFolders []string, listener *net.UnixListener, keys sshKeys) (machine, error) {
	contents, err := machineContents(r, secretFolders)
	if err != nil {
		return nil, err
	}
	contents.Args, contents.Env = []string{initName}, []string{frugal}
	socket, err := listener.File()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	ours, theirs, err := sandbox.SocketPair()
	if err != nil {
		return nil, err
	}
	process, err := startSandbox(sandbox.Spec{Contents: contents, Files: []*os.File{socket, theirs}})
	theirs.Close()
	if err != nil {
		return nil, err
	}
	if err := instruct(f, ours, initOrder{Keys: keys, Relay: r.Isolation == privateNetwork}); err != nil {
		process.Kill()
		return nil, fmt.Errorf("starting the machine's first process: %w", err)
	}
	return process, nil
}

// instruct sends the order and starts the relay.
func instruct(f folder, socket *os.File, order initOrder) error {
	control, err := unixConn(socket)
	if err != nil {
		return err
	}
	defer control.Close()
	if err := control.SetDeadline(time.Now().Add(bootTimeout)); err != nil {
		return err
	}
	if err := json.NewEncoder(control).Encode(order); err != nil || !order.Relay {
		return err
	}
	listener, err := receiveRelayListener(control)
	if err != nil {
		return err
	}
	go relay(listener, filepath.Join(filepath.Dir(string(f)), busFile))
	return nil
}

// unixConn takes over a socket.
func unixConn(socket *os.File) (*net.UnixConn, error) {
	defer socket.Close()
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

// runInit is process 1 of an isolated machine.
func runInit() error {
	if os.Getpid() != 1 {
		return errors.New("not meant to be run by hand")
	}
	// A stray `pkill natron` must not end the machine. Ignoring the signals would pass that on to commands.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	keys, err := takeOrder()
	if err != nil {
		return err
	}
	socket := os.NewFile(sshListenerFD, socketFile)
	listener, err := net.FileListener(socket)
	socket.Close()
	if err != nil {
		return err
	}
	server, err := newSSHServer(keys, "/root", "USER=root", "LOGNAME=root")
	if err != nil {
		return err
	}
	return server.serve(listener)
}

func takeOrder() (sshKeys, error) {
	control, err := unixConn(os.NewFile(controlFD, "control"))
	if err != nil {
		return sshKeys{}, err
	}
	defer control.Close()
	var order initOrder
	if err := json.NewDecoder(control).Decode(&order); err != nil || !order.Relay {
		return order.Keys, err
	}
	return order.Keys, sendRelayListener(control)
}
