// Package deploy goes from an SSH address to a running minion. It knows nothing of clouds or the bus.
//
// A deploy logs in once, and needs only a POSIX sh and a few basic tools on the host. No credential
// is sent before the host's key is accepted. Scripts, passwords and keys travel on standard input,
// never in a process's arguments, and errors hold none of them. Every wait has a deadline. Every
// method of Host can be repeated after ErrConnectionLost; for Run, that is up to the script.
package deploy

import (
	"cmp"
	"context"
	"net"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// dialTimeout is short, since a fresh attempt finds a port that has just opened sooner than TCP's slowing retransmissions do.
const dialTimeout = 8 * time.Second

// Target says how to reach a host, recognise it and log in.
type Target struct {
	Host string
	// Port is 22 when zero.
	Port int
	// Users are tried in turn. With none, the user is root.
	Users []string

	// Signers are offered first, then Password, then the keys of the agent at AgentSocket.
	Signers     []ssh.Signer
	Password    string
	AgentSocket string

	// Sudo, when nil, means: use sudo if the user is not root and it works, else install as the user.
	// When true, sudo must work; when false, it is never run.
	Sudo *bool
	// SudoPassword is Password when empty.
	SudoPassword string
	// HomeOnly keeps the minion and all else under the user's home, whoever that is, and rules out sudo.
	HomeOnly bool

	// HostKeys lists the keys that the host may have. With none, KnownHostsFiles are consulted.
	HostKeys        []ssh.PublicKey
	KnownHostsFiles []string
	// FirstUse accepts any key from a host that has none on file.
	FirstUse bool
	// OnHostKey, if set, is called once a key is accepted and before any credential is sent.
	// An error from it ends Connect.
	OnHostKey func(key ssh.PublicKey, firstUse bool) error

	// MismatchGrace is how long a wrong host key is retried, for an image that boots with another.
	// ConnectTimeout is how long to wait for SSH to answer, and LoginTimeout how long to retry
	// refused logins. Each counts from the first failure of its kind, and zero allows no retry.
	MismatchGrace, ConnectTimeout, LoginTimeout time.Duration
	// StallTimeout is the longest silence in a handshake or a transfer. It is 30 seconds when zero.
	StallTimeout time.Duration

	// Gateway, if set, is the way to the host.
	Gateway *Gateway
	// Dial, if set, opens the connection, which need not be TCP.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Progress, if set, gets a brief note whenever Connect's reason for waiting changes.
	Progress func(note string)
}

func (t Target) withDefaults() Target {
	t.Host = strings.Trim(t.Host, "[]")
	t.Port = cmp.Or(t.Port, 22)
	t.SudoPassword = cmp.Or(t.SudoPassword, t.Password)
	t.StallTimeout = cmp.Or(t.StallTimeout, 30*time.Second)
	if len(t.Users) == 0 {
		t.Users = []string{"root"}
	}
	if t.Gateway != nil {
		t.Dial = func(ctx context.Context, _, _ string) (net.Conn, error) { return t.Gateway.dial(ctx, t.Host, t.Port) }
	} else if t.Dial == nil {
		t.Dial = (&net.Dialer{Timeout: dialTimeout}).DialContext
	}
	if t.Progress == nil {
		t.Progress = func(string) {}
	}
	if t.OnHostKey == nil {
		t.OnHostKey = func(ssh.PublicKey, bool) error { return nil }
	}
	return t
}

func (t Target) address() string { return net.JoinHostPort(t.Host, strconv.Itoa(t.Port)) }

// route names the address, and the gateway on the way to it.
func (t Target) route() string {
	if t.Gateway != nil {
		return t.address() + " behind " + t.Gateway.name()
	}
	return t.address()
}

func (t Target) secrets() []string { return []string{t.Password, t.SudoPassword} }
