package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/internal/process"
)

// Gateway is an SSH server through which hosts are reached. It needs no shell unless Command is set, and it
// sees none of a host's credentials, since the SSH connection to the host runs through it unopened.
type Gateway struct {
	// Login says how to reach the gateway, recognise it and log in. Its ConnectTimeout applies to Check.
	Login Target
	// Command, if set, runs on the gateway in place of its TCP forwarding. %h and %p are the host and the port.
	Command string
	Pool    *Gateways
}

// Gateways shares connections among all who log in to a gateway in the same way. It makes one at a time,
// so a gateway never sees a crowd of logins. The zero value is ready to use.
type Gateways struct {
	// Idle is how long a connection is kept with nothing going through it. It is 30 seconds when zero.
	Idle time.Duration

	mu     sync.Mutex
	shares map[string]*share
}

// share is the connections for one way of logging in to one gateway.
type share struct {
	// turn is held while a connection is picked or made, and guards the fields below.
	turn chan struct{}
	// current takes new tunnels. Earlier ones live on until theirs end.
	current *trunk
	// failure is that of the last login, which is also the answer for those who were waiting for it.
	failure  error
	failedAt time.Time
}

// trunk is one connection to a gateway.
type trunk struct {
	*Host
	linger time.Duration
	// ranCommand says that a session has been opened, and forwards that a check has passed. The share's turn guards both.
	ranCommand, forwards bool

	mu    sync.Mutex
	users int
	idle  *time.Timer
}

func (g *Gateways) share(login Target) *share {
	key := fmt.Sprintf("%q", slices.Concat([]string{login.address(), login.Password, login.AgentSocket}, login.Users, login.KnownHostsFiles))
	for _, signer := range login.Signers {
		key += ssh.FingerprintSHA256(signer.PublicKey())
	}
	for _, pinned := range login.HostKeys {
		key += " " + ssh.FingerprintSHA256(pinned)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.shares == nil {
		g.shares = map[string]*share{}
	}
	if g.shares[key] == nil {
		g.shares[key] = &share{turn: make(chan struct{}, 1)}
	}
	return g.shares[key]
}

// take returns a live connection, which the caller releases. If inTurn is set, it runs while nobody else can take one.
func (g *Gateway) take(ctx context.Context, inTurn func(*share) error) (*trunk, error) {
	s, arrived := g.Pool.share(g.Login.withDefaults()), time.Now()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, g.explain(context.Cause(ctx))
	}
	if s.current == nil || !s.current.hold() {
		if s.failedAt.After(arrived) {
			return nil, g.explain(s.failure)
		}
		login := g.Login
		login.ConnectTimeout = 0
		host, err := connect(ctx, login, loggedIn)
		if err != nil {
			if _, ofGateway := errors.AsType[*failure](err); ofGateway {
				s.failure, s.failedAt = err, time.Now()
			}
			return nil, g.explain(err)
		}
		s.current = &trunk{Host: host, users: 1, linger: cmp.Or(g.Pool.Idle, 30*time.Second)}
	}
	taken := s.current
	if inTurn != nil {
		if err := inTurn(s); err != nil {
			taken.release()
			return nil, err
		}
	}
	return taken, nil
}

func (t *trunk) hold() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.link.ended() != nil || t.users == 0 && !t.idle.Stop() {
		return false
	}
	t.users++
	return true
}

func (t *trunk) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.users--; t.users == 0 {
		t.idle = time.AfterFunc(t.linger, t.Close)
	}
}

func (g *Gateway) name() string { return "the SSH gateway " + g.Login.withDefaults().address() }

// explain makes a failure to log in the gateway's. Only one that did not answer is worth another try.
func (g *Gateway) explain(err error) error {
	const checkAddress = "check ssh_gateway, ssh_gateway_port and the firewalls on the way"
	f, ok := errors.AsType[*failure](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return &failure{kind: ErrUnreachable, cause: g.name() + " did not answer in time", next: checkAddress}
	case !ok:
		return err
	}
	own := &failure{kind: ErrGateway, cause: "at the SSH gateway: " + f.cause, said: f.said, next: f.next}
	if errors.Is(f, ErrUnreachable) {
		own.kind, own.next = ErrUnreachable, checkAddress
	} else if errors.Is(f, ErrLoginRefused) {
		own.next = "check ssh_gateway_username, and ssh_gateway_private_key or ssh_gateway_password"
	}
	return own
}

// Check logs in to the gateway. Unless port is zero or there is a Command, it also proves that the gateway
// forwards to that port, by asking for the gateway's own: the machine may not exist yet.
func (g *Gateway) Check(ctx context.Context, port int) error {
	if err := g.checkCommand(); err != nil {
		return err
	}
	deadline := time.Now().Add(g.Login.ConnectTimeout)
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		t, err := g.take(ctx, func(s *share) error { return g.checkForwarding(ctx, s.current, port) })
		if err == nil {
			t.release()
			return nil
		}
		if !errors.Is(err, ErrUnreachable) || time.Now().After(deadline) {
			return err
		}
		if err := process.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (g *Gateway) checkForwarding(ctx context.Context, t *trunk, port int) error {
	if port == 0 || t.forwards || g.runsCommand() {
		return nil
	}
	channel, err := g.forward(ctx, t, "localhost", port)
	if errors.Is(err, ErrGateway) {
		return err
	} else if err == nil {
		_ = channel.Close()
	}
	t.forwards = true
	return nil
}

// clientAddress corrects the address from which a host sees the connection come, which is the gateway's.
// Ours on the way to the gateway is the best guess, unless the gateway is this very machine.
func clientAddress(conn net.Conn, seen string) string {
	through, ok := conn.(*tunnel)
	if !ok {
		return seen
	}
	if local, ok := through.trunk.link.LocalAddr().(*net.TCPAddr); ok && !local.IP.IsLoopback() {
		return local.IP.String()
	}
	return seen
}
