// Package fleet is the master's side of its minions: it enrols and revokes them, sends them jobs,
// serves their files and pillar, and takes what they send back.
//
// Whatever a minion sends is taken to come from the id in its subject, and only while that id still
// has the same key. Its headers are dropped, and it is answered only in its own inbox.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"
	"golang.org/x/sync/singleflight"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
)

// undelivered prefixes the reply subject of every command. No minion may publish there, so only the
// server answers, and it does so at once when the minion is not listening. That is all the presence
// that a job needs, and it cannot be stale.
const undelivered = "undelivered."

// Config is what a Fleet works with.
type Config struct {
	// Conn is a connection to the FLEET account.
	Conn *nats.Conn
	Keys *keys.Store
	// Evict closes the connections of a user whose key has gone, or with no user of all such.
	Evict   func(user string)
	Journal *streams.Journal
	// Intake, if set, can drain what minions send.
	Intake *rpc.Intake
	// Reports is the bucket that holds what minions say of themselves.
	Reports *streams.Bucket
	// Clustered says that there may be other masters. Passive leaves the minions' messages to them, as a worker does.
	Clustered, Passive bool
	// Settings names the trees of states and pillar, and Table has what pillar templates can call.
	Settings settings.Master
	Table    *execution.Table
	// Minion returns the binary that minions on a CPU are upgraded to.
	Minion func(arch.Arch) (arch.Binary, error)
	Log    *zap.Logger
}

// Fleet is safe for concurrent use.
type Fleet struct {
	config    Config
	opened    time.Time
	jobs      jobTable
	recalling singleflight.Group
	queue     *queue
	questions waiters[*pb.Answer]
	arrivals  waiters[struct{}]
	roster    *roster
	trees     *trees
	mine      *mine
	downloads *downloads
}

// Open serves minions until ctx ends.
func Open(ctx context.Context, config Config) (*Fleet, error) {
	f := &Fleet{config: config, opened: time.Now(), jobs: jobTable{open: map[string]*job{}}, trees: newTrees(config), downloads: newDownloads()}
	var err error
	if f.roster, err = openRoster(ctx, config); err != nil {
		return nil, err
	}
	if f.queue, err = openQueue(ctx, config.Journal); err != nil {
		return nil, err
	}
	if f.mine, err = openMine(ctx, config); err != nil {
		return nil, err
	}
	_, err = config.Conn.Subscribe(undelivered+">", func(message *nats.Msg) {
		switch kind, rest, _ := strings.Cut(strings.TrimPrefix(message.Subject, undelivered), "."); kind {
		case "job", "queued":
			f.jobUndelivered(rest, kind == "queued")
		case "question":
			f.questions.tell(rest, nil)
		}
	})
	if err != nil {
		return nil, err
	}
	if _, err := config.Conn.Subscribe(forwarded+"*", f.takeForwarded); err != nil {
		return nil, err
	}
	if _, err := config.Conn.Subscribe(relayed+">", f.takeRelayed); err != nil {
		return nil, err
	}
	if _, err := config.Conn.Subscribe(awaited, f.takeAwaited); err != nil {
		return nil, err
	}
	go f.jobs.expire(ctx)
	go f.sweepQueue(ctx)
	if config.Passive {
		return f, config.Conn.Flush()
	}
	subscription, err := config.Conn.QueueSubscribe(bus.AllUp, "masters", func(message *nats.Msg) {
		if err := f.receive(ctx, message); err != nil {
			config.Log.Warn("dropped a minion's message", zap.String("subject", message.Subject), zap.Error(err))
		}
	})
	return f, errors.Join(config.Intake.Watch(subscription, err), config.Conn.Flush())
}

// Sync returns once this master knows the keys that others had stored by the call.
func (f *Fleet) Sync(ctx context.Context) error { return f.config.Keys.Sync(ctx) }

// uplink is one message from a minion.
type uplink struct {
	from bus.Minion
	// Call answers in the minion's own inbox.
	*rpc.Call
}

// confirm tells the minion that it need not send this again.
func (u uplink) confirm() { _ = u.Answer(&pb.Confirmation{}) }

func (f *Fleet) receive(ctx context.Context, message *nats.Msg) error {
	from, kind, err := bus.ParseUp(message.Subject)
	if err != nil {
		return err
	}
	if !f.config.Keys.Confirm(ctx, func() bool { return f.config.Keys.Accepted(from) }) {
		return errors.New("its key is no longer accepted")
	}
	if kind != bus.UpAnswer && kind != bus.UpProgress && !bus.InInbox(message.Reply, from.Inbox()) {
		return errors.New("its reply subject is not in its own inbox")
	}
	up := uplink{from: from, Call: rpc.NewCall(f.config.Conn, message.Reply)}
	switch kind {
	case bus.UpHello:
		return handle(ctx, up, message.Data, aside(f, f.hello))
	case bus.UpAnswer:
		return handle(ctx, up, message.Data, f.answer)
	case bus.UpReturn:
		return handle(ctx, up, message.Data, ifAwaited(f, f.takeReturn))
	case bus.UpPiece:
		return handle(ctx, up, message.Data, ifAwaited(f, f.takePiece))
	case bus.UpProgress:
		return handle(ctx, up, message.Data, f.takeProgress)
	case bus.UpFiles:
		return handle(ctx, up, message.Data, aside(f, f.serveFiles))
	case bus.UpPillar:
		return handle(ctx, up, message.Data, aside(f, f.servePillar))
	case bus.UpMine:
		return handle(ctx, up, message.Data, aside(f, f.serveMine))
	case bus.UpOwnJob:
		return handle(ctx, up, message.Data, aside(f, f.takeOwnJob))
	case bus.UpConflict:
		return handle(ctx, up, message.Data, aside(f, f.takeConflict))
	case bus.UpLeaving:
		return handle(ctx, up, message.Data, aside(f, f.takeLeaving))
	case bus.UpBinary:
		return handle(ctx, up, message.Data, aside(f, f.serveBinary))
	case bus.UpEvent:
		return handle(ctx, up, message.Data, aside(f, f.takeEvent))
	}
	return fmt.Errorf("this master knows no message %.40q", kind)
}

func handle[T any, Message interface {
	*T
	proto.Message
}](ctx context.Context, up uplink, data []byte, handler func(context.Context, uplink, Message) error) error {
	message := Message(new(T))
	if err := (proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: deepestMessage}).Unmarshal(data, message); err != nil {
		return err
	}
	return handler(ctx, up, message)
}

// aside runs a handler that may take a while beside the others. Its error goes to the minion.
func aside[Message any](f *Fleet, handler func(context.Context, uplink, Message) error) func(context.Context, uplink, Message) error {
	return func(ctx context.Context, up uplink, message Message) error {
		member := f.roster.member(up.from)
		if !member.requests.TryAcquire(1) {
			up.Fail(rpc.Errorf(pb.ErrorCode_ERROR_CODE_BUSY, "this minion has too many requests under way"))
			return nil
		}
		release := f.config.Intake.Hold(up.Call)
		go func() {
			defer release()
			defer member.requests.Release(1)
			ctx, cancel := context.WithTimeout(ctx, bus.MinionRequestTime)
			defer cancel()
			if err := handler(ctx, up, message); err != nil {
				up.Fail(err)
			}
		}()
		return nil
	}
}

// deepestMessage fits values 200 levels deep, at three messages a level. It is far below what
// readers take, so no minion can store an event that they cannot read.
const deepestMessage = 1000

// LogUnstored leaves out a lack of room, which is logged once and not for each minion that tries again.
func LogUnstored(log *zap.Logger, err error, about ...zap.Field) {
	if err != nil && !errors.Is(err, streams.ErrNoRoom) {
		log.Error("an event was not stored", append(about, zap.Error(err))...)
	}
}

func (f *Fleet) logUnstored(err error) { LogUnstored(f.config.Log, err) }
