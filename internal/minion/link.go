package minion

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/internal/version"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	connectTimeout = 15 * time.Second
	requestTimeout = 5 * time.Second
	// repeatLog is how often a connection that keeps failing the same way is logged.
	repeatLog = 10 * time.Minute
)

// link keeps the minion connected. It makes each connection afresh, where nats.go would reconnect
// by itself: that gives up after some errors, and leaves the socket of a failed handshake open.
type link struct {
	config  Config
	address bus.Minion
	build   version.Build
	options []nats.Option
	// obey is given each command, in order. It is nil on a link that takes none.
	obey func(*pb.Command)

	conn atomic.Pointer[nats.Conn]
	// welcome is the master's last, or nil.
	welcome atomic.Pointer[pb.Welcome]
	// clockLead is how far the master's clock was ahead of this host's at that welcome.
	clockLead atomic.Int64
	// window is the time over which the fleet returns to a master, as that last said.
	window atomic.Int64
	// reread is the custom grains of the last refresh, or nil.
	reread atomic.Pointer[value.Map]
	// leaving is set once the minion takes no more jobs. commands is the last subscription to them.
	leaving  atomic.Bool
	commands atomic.Pointer[nats.Subscription]
	// started is true once a master has been told of this process's start.
	started bool
	// instance tells this process from another with the same key, and rival is the last such that it reported.
	instance, rival string

	mu     sync.Mutex
	linked chan struct{}
}

func newLink(config Config) (*link, error) {
	if len(config.Settings.Masters) == 0 {
		return nil, errors.New("no master is set: add `master: HOST[:PORT]` to the minion's configuration")
	}
	publicKey, err := config.Key.PublicKey()
	if err != nil {
		return nil, err
	}
	l := &link{config: config, build: version.Own(), address: bus.MinionWithKey(config.Settings.ID, publicKey), linked: make(chan struct{}), instance: nuid.Next()}
	l.options, err = bus.Identity{Key: config.Key, CA: config.CA, Inbox: l.address.Inbox()}.Options()
	return l, err
}

// keep connects, and connects again, until ctx ends.
func (l *link) keep(ctx context.Context) {
	var (
		lastFailure string
		lastLogged  time.Time
	)
	for attempt, refusals := 0, 0; ; attempt++ {
		master := l.config.Settings.Masters[attempt%len(l.config.Settings.Masters)]
		wasLinked, err := l.hold(ctx, master)
		if ctx.Err() != nil {
			return
		}
		if refusals++; wasLinked || errors.As(err, new(nobodyThere)) {
			refusals = 0
		}
		if wasLinked {
			attempt, lastFailure = -1, ""
			l.config.Log.Warn("lost the master", zap.String("master", master), zap.Error(err))
		} else if failure := explain(err); failure != lastFailure || time.Since(lastLogged) > repeatLog {
			lastFailure, lastLogged = failure, time.Now()
			l.config.Log.Warn("cannot connect; will keep trying", zap.String("master", master), zap.String("cause", failure))
		}
		if process.Sleep(ctx, retryDelay(attempt+1, refusals, time.Duration(l.window.Load()))) != nil {
			return
		}
	}
}

func explain(err error) string {
	if errors.Is(err, nats.ErrAuthorization) {
		// The server gives the same answer for all three.
		return "the master refused this minion: its key is not accepted, or was deleted, or the master is starting or busy"
	}
	if failure, ok := errors.AsType[*net.DNSError](err); ok {
		return "the name " + failure.Name + " does not resolve"
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		// Without the local port, which differs each time.
		return failure.Err.Error()
	}
	return err.Error()
}

// hold makes one connection and returns when it has ended.
func (l *link) hold(ctx context.Context, master string) (wasLinked bool, err error) {
	conn, closed, err := l.connect(ctx, master)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	l.config.Log.Info("connected", zap.String("master", master))
	if err := l.checkProtocol(); err != nil {
		l.config.Log.Error("refusing jobs", zap.Error(err))
	}
	l.announce()
	select {
	case <-ctx.Done():
		_ = conn.FlushTimeout(time.Second)
	case <-closed:
	}
	return true, conn.LastError()
}

// connect returns a connection on which the master has answered a hello.
func (l *link) connect(ctx context.Context, master string) (*nats.Conn, <-chan struct{}, error) {
	closed := make(chan struct{})
	conn, err := dialMaster(ctx, l.config.Settings, master, append([]nats.Option{
		// A process that asks for its twins must not count as one.
		nats.NoEcho(),
		nats.ClosedHandler(func(*nats.Conn) { close(closed) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { l.config.Log.Warn("bus error", zap.Error(err)) }),
	}, l.options...))
	if err != nil {
		return nil, nil, err
	}
	l.conn.Store(conn)
	if err := l.greet(ctx, conn, closed); err != nil {
		conn.Close()
		return nil, nil, err
	}
	return conn, closed, nil
}

func (l *link) greet(ctx context.Context, conn *nats.Conn, closed <-chan struct{}) error {
	if l.obey == nil || l.leaving.Load() {
		return l.hello(ctx, &pb.Hello{})
	}
	welcomed := make(chan struct{})
	defer close(welcomed)
	if err := l.listen(ctx, conn, closed, welcomed); err != nil {
		return err
	}
	hello := &pb.Hello{Listening: true}
	if !l.started {
		hello.Started, hello.Startup, hello.Instance = true, startupJob(l.config.Settings.Startup), l.instance
	}
	err := l.hello(ctx, hello)
	l.started = l.started || err == nil
	return err
}

// hello reports the minion's grains as they are now.
func (l *link) hello(ctx context.Context, hello *pb.Hello) error {
	hello.Version, hello.Protocol, hello.OldestProtocol = l.build.Version, l.build.Protocol, l.build.Oldest
	hello.Grains = value.MapToProto(l.reportedGrains())
	welcome := &pb.Welcome{}
	if err := l.request(ctx, connectTimeout, bus.UpHello, hello, welcome); err != nil {
		return err
	}
	l.clockLead.Store(int64(time.Until(welcome.GetNow().AsTime())))
	l.window.Store(int64(welcome.GetReconnectWindow().AsDuration()))
	l.welcome.Store(welcome)
	return nil
}

// masterBuild is the build of the master that last welcomed this minion.
func (l *link) masterBuild() version.Build {
	welcome := l.welcome.Load()
	return version.Peer(welcome.GetVersion(), welcome.GetProtocol(), welcome.GetOldestProtocol())
}

func (l *link) checkProtocol() error {
	if l.welcome.Load() == nil {
		return nil
	}
	return version.CheckMinion(l.address.ID, l.build, l.masterBuild())
}

func startupJob(startup settings.Startup) *pb.Job {
	switch startup.StartupStates {
	case "":
		return nil
	case "sls":
		return &pb.Job{Fun: "state.sls", Args: value.ListToProto(value.NewList(value.Strings(startup.SLSList)))}
	case "top":
		return &pb.Job{Fun: "state.top", Args: value.ListToProto(value.Strings([]string{startup.TopFile}))}
	}
	return &pb.Job{Fun: "state.highstate"}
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

// request waits for the answer for a while, and longer the more it has to send.
func (l *link) request(ctx context.Context, patience time.Duration, kind string, message, answer proto.Message) error {
	ctx, cancel := context.WithTimeout(ctx, patience+time.Duration(proto.Size(message))*slowestByte)
	defer cancel()
	if size, limit := proto.Size(message), bus.MaxMinionMessage; size > limit {
		return rpc.Errorf(pb.ErrorCode_ERROR_CODE_USAGE, "the %s has %d KiB, and the limit is %d KiB", kind, size>>10, limit>>10)
	}
	conn := l.conn.Load()
	if conn == nil {
		return rpc.ErrDisconnected
	}
	caller := rpc.Caller{Conn: conn, Principal: l.address}
	if _, bare := answer.(*pb.Confirmation); bare {
		return caller.Hand(ctx, kind, message)
	}
	return caller.Call(ctx, kind, message, answer)
}

// insist repeats a request, over new connections if need be, until a master answers or ctx ends.
func (l *link) insist(ctx context.Context, patience time.Duration, kind string, message, answer proto.Message) error {
	for {
		relinked := l.nextLink()
		err := l.request(ctx, patience, kind, message, answer)
		if err == nil || rpc.IsRefusal(err) || l.obey == nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the master did not answer: %w", err)
		case <-relinked:
		case <-time.After(requestTimeout):
		}
	}
}

// slowestByte allows for an uplink of 100 kbit/s.
const slowestByte = 80 * time.Microsecond

// send publishes a message that needs no answer. If it is lost, the master asks again.
func (l *link) send(kind string, message proto.Message) {
	if data, err := proto.Marshal(message); err == nil {
		_ = l.conn.Load().Publish(l.address.Request(kind), data)
	}
}
