// Package client is the Go API of a Natron master. The natron command is a thin layer over it.
//
// A Client is safe for concurrent use, and reconnects by itself. Following events, operations and
// jobs carries on across a restart of the master. Any other call fails if the connection breaks, and
// is never repeated. Cancelling a context stops the waiting, not the work.
package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/internal/settings"
)

const (
	connectTimeout = 10 * time.Second
	// nodePatience is how often a node is checked on, when there are others to move to.
	nodePatience = 2 * time.Second
	// startGrace lets a command follow straight on the start of its master.
	startGrace = 2500 * time.Millisecond
	// quickCall bounds a request that involves no provider.
	quickCall = time.Minute
	// outageLimit is how long to wait for a master to come back while following something.
	outageLimit   = 2 * time.Minute
	retryInterval = 250 * time.Millisecond
)

// Error is a refusal or failure that the master reported.
type Error = rpc.Error

// ErrCredentialEnded means that the master has closed the connection for good.
var ErrCredentialEnded = errors.New("the credential has been revoked or has expired: ask an admin for a new one")

// Client is a connection to a master.
type Client struct {
	caller rpc.Caller
	// address is what was dialled, if anything.
	address string
	// ended gets the master's notice that the credential has ended. Without it, being cut off would
	// look like an outage, which is waited out.
	ended chan *nats.Msg
}

// Remote connects with a file from `natron access issue`. It needs nothing else of the master's.
func Remote(credentialFile string) (*Client, error) {
	credential, err := bus.ReadCredential(credentialFile)
	if err != nil {
		return nil, err
	}
	return Connect(credential)
}

// Local connects to the master on this host that uses a configuration folder. An empty folder means
// the default one. It waits a moment for a master that is starting.
func Local(configDir string) (*Client, error) {
	dir, err := settings.Dir(configDir)
	if err != nil {
		return nil, err
	}
	master, err := settings.LoadMaster(dir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(master.DataDir(), bus.LocalCredentialFile)
	for giveUp := time.Now().Add(startGrace); ; time.Sleep(startGrace / 50) {
		credential, err := bus.ReadCredential(path)
		var client *Client
		if err == nil {
			client, err = Connect(credential)
		}
		switch {
		case errors.Is(err, fs.ErrPermission):
			return nil, fmt.Errorf("%w: run this as the master's user", err)
		case err != nil && time.Now().Before(giveUp):
		case errors.Is(err, fs.ErrNotExist):
			return nil, fmt.Errorf("no master has run with the configuration in %s: start natron-master, run this as the master's user, or name its folder with -c (%w)", dir, err)
		default:
			return client, err
		}
	}
}

// Connect connects to the master that issued a credential.
func Connect(credential bus.Credential) (*Client, error) {
	key, err := nkeys.FromSeed([]byte(credential.Seed))
	if err != nil {
		return nil, fmt.Errorf("the credential's key: %w", err)
	}
	options, err := bus.Identity{Key: key, CA: []byte(credential.CA), Inbox: credential.Principal.Inbox()}.Options()
	if err != nil {
		return nil, err
	}
	addresses := strings.Split(credential.Address, ",")
	if options = append(options, nats.Timeout(connectTimeout)); len(addresses) > 1 {
		options = append(options, nats.PingInterval(nodePatience), nats.Timeout(2*nodePatience))
	}
	conn, err := dial(addresses, append(options,
		nats.Name(bus.RequesterName),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(retryInterval),
		nats.ReconnectJitter(retryInterval, retryInterval),
		// A master that is starting refuses good keys too.
		nats.IgnoreAuthErrorAbort(),
		// A request held back during an outage would run when nobody expects it any more.
		nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	))
	switch {
	case errors.Is(err, nats.ErrNoServers):
		return nil, fmt.Errorf("no master answers at %s: start natron-master", credential.Address)
	case errors.Is(err, nats.ErrAuthorization):
		return nil, fmt.Errorf("the master at %s refused the credential %s (%w): it has been revoked or has expired, or else the master is starting or very busy",
			credential.Address, credential.Principal, err)
	case err != nil:
		return nil, fmt.Errorf("connecting to the master at %s: %w", credential.Address, err)
	}
	client := &Client{caller: rpc.Caller{Conn: conn, Principal: credential.Principal, Watch: true}, address: credential.Address, ended: make(chan *nats.Msg, 1)}
	if _, err := conn.ChanSubscribe(credential.Principal.Ended(), client.ended); err != nil {
		conn.Close()
		return nil, err
	}
	return client, nil
}

// dial tries again when the server hangs up in the handshake, as it does on more of them in a second than it allows.
// A relay with no master behind it hangs up too, so that goes on only into the second after next.
func dial(addresses []string, options []nats.Option) (*nats.Conn, error) {
	for giveUp := time.Now().Add(2 * time.Second); ; time.Sleep(retryInterval / 5) {
		conn, err := nats.Connect(bus.URLs(addresses), options...)
		hungUp := errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) || errors.As(err, new(tls.RecordHeaderError))
		if !hungUp || time.Now().After(giveUp) {
			return conn, err
		}
	}
}

// Over returns a client on a connection that the caller made and will close. A master uses it to act
// for a principal, with that principal's rights.
func Over(conn *nats.Conn, principal bus.Principal) *Client {
	return &Client{caller: rpc.Caller{Conn: conn, Principal: principal, Watch: true}}
}

// Close ends the connection.
func (c *Client) Close() { c.caller.Conn.Close() }

func call[T any, Answer interface {
	*T
	proto.Message
}](ctx context.Context, c *Client, limit time.Duration, operation string, request proto.Message) (Answer, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the master did not answer within %v", limit))
	defer cancel()
	answer := Answer(new(T))
	if err := c.caller.Call(ctx, operation, request, answer); err != nil {
		if len(c.ended) > 0 {
			c.Close()
			return nil, ErrCredentialEnded
		}
		return nil, err
	}
	return answer, nil
}

// persist repeats a request that changes nothing until a master has answered it, or none has for limit.
func persist[Answer any](ctx context.Context, limit time.Duration, request func() (Answer, error)) (Answer, error) {
	var firstFailure time.Time
	for {
		answer, err := request()
		if err == nil || rpc.IsRefusal(err) || ctx.Err() != nil || errors.Is(err, nats.ErrConnectionClosed) || errors.Is(err, ErrCredentialEnded) {
			return answer, err
		}
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		} else if time.Since(firstFailure) > limit {
			return answer, fmt.Errorf("the master has been away for %v: %w", limit, err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryInterval):
		}
	}
}
