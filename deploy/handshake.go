package deploy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/crypto/ssh"
)

// handshake makes one connection. It fails with errNoMoreCredentials if that ended during the login.
func (c *connector) handshake(ctx context.Context, l *login) (ssh.Conn, *link, error) {
	stall := c.target.StallTimeout
	greeting := stall
	if c.target.ConnectTimeout > 0 {
		greeting = min(stall, max(c.target.ConnectTimeout, 2*time.Second))
	}
	dialing, cancel := context.WithTimeout(ctx, greeting)
	defer cancel()
	conn, err := c.target.Dial(dialing, "tcp", c.target.address())
	if _, ofGateway := errors.AsType[*failure](err); ofGateway {
		return nil, nil, err
	} else if err != nil {
		return nil, nil, c.unreachable(err)
	}
	link := newLink(conn, greeting)
	// Silence is not the only way to hold a handshake up: a server can also drip bytes.
	whole, cancel := context.WithTimeoutCause(ctx, 4*stall, silenceError(4*stall))
	defer cancel()
	defer context.AfterFunc(whole, func() { link.fail(context.Cause(whole)) })()

	config := &ssh.ClientConfig{
		HostKeyAlgorithms: c.trust.algorithms(),
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			link.setPatience(stall)
			if err := c.trust.check(key); err != nil {
				return hostKeyVerdict{err}
			}
			return nil
		},
	}
	l.configure(config, link)
	client, channels, requests, err := ssh.NewClientConn(link, c.target.address(), config)
	if err != nil {
		return nil, nil, c.explain(err, l, link)
	}
	return ssh.NewClient(client, channels, requests), link, nil
}

func (c *connector) explain(err error, l *login, link *link) error {
	var verdict hostKeyVerdict
	var silence silenceError
	var negotiation *ssh.AlgorithmNegotiationError
	switch {
	case errors.As(err, &verdict):
		return verdict.error
	case errors.As(link.ended(), &silence):
		return c.unreachable(fmt.Errorf("the port is open, but %w", silence))
	case errors.Is(err, errNoMoreCredentials) || l.pending != nil:
		return errNoMoreCredentials
	case errors.As(err, &negotiation) && negotiation.What == "host key":
		return c.trust.mismatch("only keys of other types")
	case errors.As(err, &negotiation):
		return &failure{kind: ErrLoginRefused, said: quote(fmt.Sprint(negotiation.RequestedAlgorithms)),
			cause: fmt.Sprintf("%s offers no %s that is still considered safe", c.target.address(), negotiation.What), next: "update its SSH server"}
	case errors.Is(err, io.EOF):
		return c.unreachable(errors.New("the port is open, but the connection was closed before the login"))
	}
	return c.unreachable(err)
}

// hostKeyVerdict carries an error from the host key's check out through the SSH library.
type hostKeyVerdict struct{ error }

func (c *connector) unreachable(err error) error {
	cause := "SSH does not answer at " + c.target.route()
	if c.target.ConnectTimeout > 0 {
		cause += " after " + c.target.ConnectTimeout.String()
	}
	return &failure{kind: ErrUnreachable, cause: cause + ": " + quote(err.Error()),
		next: "check the address, ssh_port and the firewalls on the way, or raise ssh_connect_timeout"}
}
