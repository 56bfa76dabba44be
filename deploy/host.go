package deploy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/arch"
)

// Host is a host that Connect has logged in to. Its fields say what was found then.
// Its methods may be called from several goroutines.
type Host struct {
	// Arch is empty, and ArchError says why, when there is no minion for this host.
	Arch      arch.Arch
	ArchError error
	// User is the one who logged in, and Privileged says whether commands run as root.
	User       string
	Privileged bool
	// ClientAddress is our own IP address as the host sees it, or empty if its server does not say.
	// Behind a gateway, it is the address from which we reach the gateway.
	ClientAddress string
	HostKey       ssh.PublicKey
	// Existing is the minion that Install would replace, if there is one.
	Existing *Identity

	target Target
	client ssh.Conn
	link   *link
	// OpenSSH copies its whole backlog for every packet that it adds, so data that outruns the reader costs
	// it more than all the rest of a deploy. paced is set when input is sent in bursts, each after the server
	// has dealt with the last. Over a longer path, waiting would cost more than that.
	paced bool

	home              string
	hasGzip, hasDD    bool
	cloudInitRunning  bool
	viaSudo           bool
	sudoNeedsTerminal bool
	// sudoErr is why a user who could have had root goes without.
	sudoErr error
	found   installs

	mu sync.Mutex
	// idle is a shell with the host's privileges that awaits its next job. Reusing it saves two round
	// trips, the login shell's start and sudo's.
	idle *shell
}

// Identity tells one minion from another. PublicKey is empty for one that was set up by hand.
type Identity struct {
	ID, PublicKey string
}

func newHost(target Target, client ssh.Conn, link *link, key ssh.PublicKey) *Host {
	h := &Host{User: client.User(), HostKey: key, target: target, client: client, link: link}
	h.paced = bytes.Contains(client.ServerVersion(), []byte("OpenSSH")) && isNearby(link.Conn)
	go link.keepAlive(client)
	return h
}

// Close ends the connection and whatever waits on it. The minion stays.
func (h *Host) Close() {
	_ = h.client.Close()
	if s := h.swapIdle(nil); s != nil {
		s.close()
	}
}

func (h *Host) swapIdle(s *shell) *shell {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.idle, s = s, h.idle
	return s
}

// userShell opens a new shell that has only the login user's rights, and has run first.
func (h *Host) userShell(ctx context.Context, first string) (*shell, error) {
	s, err := h.openShell(ctx, newTag(), first, false)
	if err != nil {
		return nil, h.shellError(s, err)
	}
	return s, nil
}

// shell returns a shell with the host's privileges.
func (h *Host) shell(ctx context.Context) (*shell, error) {
	if s := h.swapIdle(nil); s != nil {
		return s, nil
	}
	s, err := h.userShell(ctx, "")
	if err == nil && h.viaSudo {
		err = h.elevate(ctx, s)
	}
	return s, err
}

// run runs a job with the host's privileges.
func (h *Host) run(ctx context.Context, j job) (result, error) {
	s, err := h.shell(ctx)
	if err != nil {
		return result{}, err
	}
	outcome, err := h.runIn(ctx, s, j)
	if err == nil && j.input == nil {
		s = h.swapIdle(s)
	}
	if err == nil && s != nil {
		s.close()
	}
	return outcome, err
}

// runIn runs a job in a given shell, and closes the shell on an error.
func (h *Host) runIn(ctx context.Context, s *shell, j job) (result, error) {
	outcome, err := s.run(ctx, j)
	if err != nil {
		s.interrupt()
	}
	if errors.Is(err, errTooSlow) {
		return outcome, h.commandFailure(j.what+" did not finish in time", outcome, "look at the host's load and its disks, then try again", j.secrets...)
	}
	return outcome, err
}

func (h *Host) commandFailure(cause string, outcome result, next string, secrets ...string) error {
	return &failure{kind: ErrCommandFailed, cause: cause, said: quote(outcome.output, append(h.target.secrets(), secrets...)...), next: next}
}

// shellError explains a shell that ended before it was of any use.
func (h *Host) shellError(s *shell, err error) error {
	if !errors.Is(err, errShellEnded) {
		return err
	}
	return &failure{kind: ErrLoginRefused, said: quote(s.lastWords(), h.target.secrets()...),
		cause: fmt.Sprintf("%s lets %s log in but not run commands", h.target.address(), h.User),
		next:  "set ssh_username to a user with a shell, no forced command and no expired password"}
}

// abandon closes a connection that is of no more use, and returns the ErrConnectionLost to report.
func (h *Host) abandon(cause error) *failure {
	h.link.fail(cause)
	if cause = h.link.ended(); errors.Is(cause, io.EOF) {
		cause = errors.New("the host closed it")
	}
	if through, ok := h.link.Conn.(*tunnel); ok && through.trunk.link.ended() != nil {
		cause = errors.New("the connection to the gateway broke")
	}
	return &failure{kind: ErrConnectionLost, cause: fmt.Sprintf("the SSH connection to %s was lost: %v", h.target.route(), cause),
		next: "check that the host is up and its network is sound, then try again"}
}
