package local

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// plainMachine runs commands as children of the supervisor itself.
type plainMachine struct {
	server *sshServer
	done   chan struct{}
}

func bootPlain(f folder, listener net.Listener, keys sshKeys) (machine, error) {
	home := f.path(homeFolder)
	if err := os.MkdirAll(home, 0o700); err != nil {
		return nil, err
	}
	// Daemons become children of the supervisor, where Kill finds them.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, os.NewSyscallError("prctl", err)
	}
	server, err := newSSHServer(keys, home, machineMark(f))
	if err != nil {
		return nil, err
	}
	m := &plainMachine{server: server, done: make(chan struct{})}
	go func() {
		fmt.Fprintln(os.Stderr, server.serve(listener))
		close(m.done)
	}()
	return m, nil
}

func (m *plainMachine) Done() <-chan struct{} { return m.done }

// Kill works down the tree: the children of a killed child are the supervisor's in the next round.
func (m *plainMachine) Kill() {
	m.server.children.refuseMore()
	ctx, cancel := context.WithTimeout(context.Background(), stopGrace)
	defer cancel()
	child := fmt.Appendf(nil, "\nPPid:\t%d\n", os.Getpid())
	_ = poll(ctx, func() (bool, error) { // destroy looks for survivors
		killMatching("status", func(status []byte) bool { return bytes.Contains(status, child) })
		return !m.server.children.reap(), nil
	})
}
