package local

import (
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"

	sshd "github.com/gliderlabs/ssh"
	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/internal/sandbox"
)

const (
	shell      = "/bin/sh"
	searchPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	// cannotRun is the exit status by which a shell says so.
	cannotRun = 126
)

type sshKeys struct {
	HostKeySeed []byte
	// LoginKey is in SSH wire format.
	LoginKey []byte
}

// sshServer runs commands as the user that it runs as itself, whatever name logs in.
// It offers no terminal, subsystem or forwarding.
type sshServer struct {
	server   *sshd.Server
	children *children
	home     string
	env      []string
}

func newSSHServer(keys sshKeys, home string, env ...string) (*sshServer, error) {
	signer, err := hostKey(keys.HostKeySeed)
	if err != nil {
		return nil, err
	}
	loginKey, err := ssh.ParsePublicKey(keys.LoginKey)
	if err != nil {
		return nil, fmt.Errorf("reading the login key: %w", err)
	}
	s := &sshServer{children: watchChildren(), home: home, env: append(env, searchPath, "HOME="+home, "SHELL="+shell)}
	s.server = &sshd.Server{
		Handler:          s.handle,
		HostSigners:      []sshd.Signer{signer},
		PublicKeyHandler: func(_ sshd.Context, key sshd.PublicKey) bool { return sshd.KeysEqual(key, loginKey) },
		PtyCallback:      func(sshd.Context, sshd.Pty) bool { return false },
	}
	return s, nil
}

func (s *sshServer) serve(listener net.Listener) error {
	return fmt.Errorf("serving SSH: %w", s.server.Serve(listener))
}

func (s *sshServer) handle(session sshd.Session) {
	code, err := s.run(session)
	if err != nil {
		fmt.Fprintln(session.Stderr(), err)
		code = cannotRun
	}
	_ = session.Exit(code) // fails only if the client has gone
}

// run returns, as OpenSSH does, once the command has ended and nothing holds its output open.
func (s *sshServer) run(session sshd.Session) (code int, err error) {
	var ours, theirs [3]*os.File
	defer closeAll(ours[:])
	defer closeAll(theirs[:])
	if theirs[0], ours[0], err = os.Pipe(); err != nil {
		return 0, err
	}
	for i := 1; i < len(ours); i++ {
		if ours[i], theirs[i], err = os.Pipe(); err != nil {
			return 0, err
		}
	}
	args := []string{shell}
	if command := session.RawCommand(); command != "" {
		args = append(args, "-c", command)
	}
	exit, err := s.children.start(args, &syscall.ProcAttr{
		Dir: s.home, Env: s.env, Sys: &syscall.SysProcAttr{Setsid: true},
		Files: []uintptr{theirs[0].Fd(), theirs[1].Fd(), theirs[2].Fd()},
	})
	if err != nil {
		return 0, err
	}
	closeAll(theirs[:])

	go func() {
		_, _ = io.Copy(ours[0], session)
		ours[0].Close()
		// Input that the command no longer wants must not stall the client.
		_, _ = io.Copy(io.Discard, session)
	}()
	var outputs sync.WaitGroup
	for pipe, client := range map[*os.File]io.Writer{ours[1]: session, ours[2]: session.Stderr()} {
		outputs.Go(func() {
			_, _ = io.Copy(client, pipe)
			pipe.Close()
		})
	}
	outputs.Wait()
	return sandbox.ExitCode(<-exit), nil
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}
