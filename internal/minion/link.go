package minion

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/version"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	connectTimeout = 15 * time.Second
	requestTimeout = 5 * time.Second
	// firstRetry is the window for the first attempt in a small fleet.
	firstRetry = 500 * time.Millisecond
	// slowestRetry is what the window grows to, unless the master asks for a wider one.
	slowestRetry = 2500 * time.Millisecond
	// repeatLog is how often a connection that keeps failing the same way is logged.
	repeatLog = 10 * time.Minute
)

// link keeps the minion connected. It makes each connection afresh, where nats.go would reconnect
// by itself: that gives up after some errors, and leaves the socket of a failed handshake open.
type link struct {
	config  Config
	address bus.Minion
	options []nats.Option
	// obey is given each command, in order.
	obey func(*pb.Command)

	conn atomic.Pointer[nats.Conn]
	// window is how widely the master wants its fleet's attempts spread.
	window  time.Duration
	greeted bool

	mu     sync.Mutex
	linked chan struct{}
}

// keep connects, and connects again, until ctx ends.
func (l *link) keep(ctx context.Context) {
	var (
		lastFailure string
		lastLogged  time.Time
	)
	for attempt := 0; ; attempt++ {
		master := l.config.Masters[attempt%len(l.config.Masters)]
		wasLinked, err := l.hold(ctx, master)
		if ctx.Err() != nil {
			return
		}
		if wasLinked {
			attempt, lastFailure = -1, ""
			l.config.Log.Warn("lost the master", zap.String("master", master), zap.Error(err))
		} else if failure := explain(err); failure != lastFailure || time.Since(lastLogged) > repeatLog {
			lastFailure, lastLogged = failure, time.Now()
			l.config.Log.Warn("cannot connect; will keep trying", zap.String("master", master), zap.String("cause", failure))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryDelay(attempt+1, l.window)):
		}
	}
}

// retryDelay is a random wait in a window that doubles with each failed attempt.
func retryDelay(failures int, fleetWindow time.Duration) time.Duration {
	first := max(firstRetry, fleetWindow/4)
	return rand.N(min(first<<min(failures, 4), max(slowestRetry, fleetWindow)))
}

func explain(err error) string {
	if errors.Is(err, nats.ErrAuthorization) {
		// The server gives the same answer for all three.
		return "the master refused this minion: its key is not accepted, or was deleted, or the master is starting or busy"
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		// Without the local port, which differs each time.
		return failure.Err.Error()
	}
	return err.Error()
}

// hold makes one connection and returns when it has ended.
func (l *link) hold(ctx context.Context, master string) (wasLinked bool, err error) {
	closed := make(chan struct{})
	dialer := &contextDialer{ctx: ctx}
	conn, err := nats.Connect("tls://"+master, append([]nats.Option{
		nats.Name(l.address.ID),
		nats.Timeout(connectTimeout),
		nats.SetCustomDialer(dialer),
		nats.SkipHostLookup(),
		nats.NoReconnect(),
		nats.ClosedHandler(func(*nats.Conn) { close(closed) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { l.config.Log.Warn("bus error", zap.Error(err)) }),
	}, l.options...)...)
	dialer.release()
	if err != nil {
		// nats.go reports a failed dial as "no servers available".
		return false, cmp.Or(dialer.err, err)
	}
	defer conn.Close()
	l.conn.Store(conn)
	if err := l.greet(ctx, conn); err != nil {
		return false, err
	}
	l.config.Log.Info("connected", zap.String("master", master))
	l.announce()
	select {
	case <-ctx.Done():
		_ = conn.FlushTimeout(time.Second)
	case <-closed:
	}
	return true, conn.LastError()
}

func (l *link) greet(ctx context.Context, conn *nats.Conn) error {
	_, err := conn.Subscribe(l.address.Commands(), func(message *nats.Msg) {
		command := &pb.Command{}
		if err := proto.Unmarshal(message.Data, command); err != nil {
			l.config.Log.Warn("dropped a malformed command", zap.Error(err))
			return
		}
		l.obey(command)
	})
	if err != nil {
		return err
	}
	answer, err := l.request(ctx, bus.UpHello, &pb.Hello{
		Version: version.String(), Started: !l.greeted, Grains: value.MapToProto(l.config.Host().Grains()),
	})
	if err != nil {
		return err
	}
	var welcome pb.Welcome
	if err := proto.Unmarshal(answer, &welcome); err != nil {
		return err
	}
	l.greeted, l.window = true, welcome.GetReconnectWindow().AsDuration()
	return nil
}

func (l *link) announce() {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.linked)
	l.linked = make(chan struct{})
}

// nextLink is closed when a new connection is up.
func (l *link) nextLink() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.linked
}

func (l *link) request(ctx context.Context, kind string, message proto.Message) ([]byte, error) {
	data, err := proto.Marshal(message)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout+time.Duration(len(data))*slowestByte)
	defer cancel()
	answer, err := l.conn.Load().RequestWithContext(ctx, l.address.Up(kind), data)
	if err != nil {
		return nil, err
	}
	return answer.Data, nil
}

// slowestByte allows for an uplink of 100 kbit/s.
const slowestByte = 80 * time.Microsecond

// send publishes a message that needs no answer. If it is lost, the master asks again.
func (l *link) send(kind string, message proto.Message) {
	if data, err := proto.Marshal(message); err == nil {
		_ = l.conn.Load().Publish(l.address.Up(kind), data)
	}
}

// contextDialer makes one connection, and breaks it off if the minion stops during the handshake.
type contextDialer struct {
	ctx  context.Context
	err  error
	stop func() bool
}

func (d *contextDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(d.ctx, network, address)
	if d.err = err; err == nil {
		d.stop = context.AfterFunc(d.ctx, func() { conn.Close() })
	}
	return conn, err
}

func (d *contextDialer) release() {
	if d.stop != nil {
		d.stop()
	}
}
