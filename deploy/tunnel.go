package deploy

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

// plainHost means nothing to a shell, in quotes or out of them, and is no option to a program.
var plainHost = regexp.MustCompile(`^[A-Za-z0-9_:][A-Za-z0-9_.:-]*$`)

var errSessionsFull = errors.New("the connection takes no more sessions")

// A tunnel is a connection through a gateway. It is one end of a pipe, because closing an SSH channel
// wakes its reader and writer only once the server has agreed, which a stalled host can put off for ever.
type tunnel struct {
	net.Conn
	trunk  *trunk
	hangUp func()
}

func newTunnel(t *trunk, channel ssh.Channel, incoming io.Reader) *tunnel {
	ours, theirs := net.Pipe()
	go func() {
		_, _ = io.Copy(theirs, incoming)
		_ = theirs.Close()
	}()
	// If this one fails, the channel has ended, and what is left of the input must still be delivered.
	go func() {
		_, _ = io.Copy(channel, theirs)
		_, _ = io.Copy(io.Discard, theirs)
	}()
	return &tunnel{ours, t, sync.OnceFunc(func() {
		go channel.Close()
		t.release()
	})}
}

func (t *tunnel) Close() error {
	t.hangUp()
	return t.Conn.Close()
}

// runsCommand is false for the -W of OpenSSH's client, with which Salt's users ask for forwarding.
func (g *Gateway) runsCommand() bool {
	return strings.TrimSpace(g.Command) != "" && !slices.Contains([]string{"-W%h:%p", "-W[%h]:%p"}, strings.Join(strings.Fields(g.Command), ""))
}

func (g *Gateway) checkCommand() error {
	if g.runsCommand() && strings.HasPrefix(strings.TrimSpace(g.Command), "-") {
		return &failure{kind: ErrGateway, cause: "ssh_gateway_command holds options for ssh, which Natron does not run",
			next: "remove it, or give a command such as `nc %h %p`"}
	}
	return nil
}

func (g *Gateway) dial(ctx context.Context, host string, port int) (net.Conn, error) {
	if g.runsCommand() {
		return g.dialByCommand(ctx, host, port)
	}
	t, err := g.take(ctx, nil)
	if err != nil {
		return nil, err
	}
	channel, err := g.forward(ctx, t, host, port)
	if err != nil {
		t.release()
		return nil, err
	}
	return newTunnel(t, channel, channel), nil
}

func (g *Gateway) forward(ctx context.Context, t *trunk, host string, port int) (ssh.Channel, error) {
	// RFC 4254, section 7.2.
	channel, requests, err := t.open(ctx, "direct-tcpip", ssh.Marshal(struct {
		Host       string
		Port       uint32
		Origin     string
		OriginPort uint32
	}{host, uint32(port), "127.0.0.1", 1}))
	refused, _ := errors.AsType[*ssh.OpenChannelError](err)
	switch {
	case err == nil:
		go ssh.DiscardRequests(requests)
		return channel, nil
	case refused != nil && (refused.Reason == ssh.Prohibited || refused.Reason == ssh.UnknownChannelType):
		return nil, &failure{kind: ErrGateway, cause: fmt.Sprintf("%s does not allow TCP forwarding to %s", g.name(), net.JoinHostPort(host, strconv.Itoa(port))),
			next: "allow it there (AllowTcpForwarding, PermitOpen, and the key's options in authorized_keys), or set ssh_gateway_command: nc %h %p"}
	case refused != nil:
		return nil, errors.New("the gateway says: " + refused.Message)
	}
	return nil, err
}

// open is OpenChannel with a deadline.
func (t *trunk) open(ctx context.Context, kind string, details []byte) (ssh.Channel, <-chan *ssh.Request, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	type opened struct {
		channel  ssh.Channel
		requests <-chan *ssh.Request
		err      error
	}
	answer := make(chan opened)
	go func() {
		channel, requests, err := t.client.OpenChannel(kind, details)
		select {
		case answer <- opened{channel, requests, err}:
		case <-ctx.Done():
			if err == nil {
				go ssh.DiscardRequests(requests)
				_ = channel.Close()
			}
		}
	}()
	select {
	case o := <-answer:
		if _, refused := errors.AsType[*ssh.OpenChannelError](o.err); o.err != nil && !refused {
			o.err = errors.New("the connection to the gateway was lost")
		}
		return o.channel, o.requests, o.err
	case <-ctx.Done():
		return nil, nil, errors.New("the gateway got no answer in time")
	}
}

func (g *Gateway) dialByCommand(ctx context.Context, host string, port int) (net.Conn, error) {
	if !plainHost.MatchString(host) {
		return nil, &failure{kind: ErrGateway, cause: fmt.Sprintf("%q is no host name or address, so it is not put in ssh_gateway_command", host), next: "check ssh_host"}
	}
	t, channel, requests, err := g.session(ctx)
	if err != nil {
		return nil, err
	}
	stopped := make(chan error, 1)
	incoming := bufio.NewReader(channel)
	go func() {
		stopped <- g.startCommand(channel, requests, incoming, strings.NewReplacer("%h", host, "%p", strconv.Itoa(port), "%%", "%").Replace(g.Command))
	}()
	select {
	case err = <-stopped:
	case <-ctx.Done():
		err = errors.New("ssh_gateway_command brought no answer in time")
	}
	if err != nil {
		_ = channel.Close()
		t.release()
		return nil, err
	}
	return newTunnel(t, channel, incoming), nil
}

// session opens a session, on a further connection if the gateway's MaxSessions is reached on this one.
func (g *Gateway) session(ctx context.Context) (t *trunk, channel ssh.Channel, requests <-chan *ssh.Request, err error) {
	for err = errSessionsFull; errors.Is(err, errSessionsFull); {
		t, err = g.take(ctx, func(s *share) (err error) {
			channel, requests, err = s.current.open(ctx, "session", nil)
			_, refused := errors.AsType[*ssh.OpenChannelError](err)
			switch {
			case refused && s.current.ranCommand:
				s.current = nil
				return errSessionsFull
			case refused:
				return &failure{kind: ErrGateway, cause: g.name() + " runs no commands for this user", next: "remove ssh_gateway_command"}
			case err == nil:
				s.current.ranCommand = true
			}
			return err
		})
	}
	return t, channel, requests, err
}

// startCommand returns once the host's greeting has begun to arrive, or the command has ended without it.
func (g *Gateway) startCommand(channel ssh.Channel, requests <-chan *ssh.Request, incoming *bufio.Reader, command string) error {
	var said tail
	var exit struct{ Status uint32 }
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = io.Copy(&said, channel.Stderr())
	}()
	status := make(chan uint32, 1)
	go func() {
		for request := range requests {
			if request.Type == "exit-status" {
				_ = ssh.Unmarshal(request.Payload, &exit)
			}
			_ = request.Reply(false, nil)
		}
		status <- exit.Status
	}()
	if ok, err := channel.SendRequest("exec", true, ssh.Marshal(struct{ Command string }{command})); err == nil && !ok {
		return &failure{kind: ErrGateway, cause: g.name() + " runs no commands for this user", next: "remove ssh_gateway_command"}
	}
	if _, err := incoming.Peek(1); err == nil {
		return nil
	}
	<-ended
	_ = channel.CloseWrite()
	var code uint32
	select {
	case code = <-status:
	case <-time.After(time.Second):
	}
	words := quote(said.take(), g.Login.secrets()...)
	if code == statusUnusable || code == statusNotFound {
		return &failure{kind: ErrGateway, cause: g.name() + " cannot run ssh_gateway_command", said: words, next: "install the program there, or change the command"}
	}
	return fmt.Errorf("ssh_gateway_command ended with status %d %s", code, words)
}

// statusNotFound is what a shell gives for a command that does not exist.
const statusNotFound = 127
