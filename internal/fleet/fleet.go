// Package fleet is the master's side of its minions: it enrols and revokes them, sends them jobs,
// and takes what they send back.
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
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/version"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// undelivered prefixes the reply subject of every command. No minion may publish there, so only the
// server answers, and it does so at once when the minion is not listening. That is all the presence
// that a job needs, and it cannot be stale.
const undelivered = "undelivered."

// reconnectSpacing gives each minion its share of the reconnect window, at a rate that the bus can take.
const reconnectSpacing = 2 * time.Millisecond

// Config is what a Fleet works with.
type Config struct {
	// Conn is a connection to the FLEET account.
	Conn *nats.Conn
	Keys *keys.Store
	// Accepted reports whether an address belongs to its id's present key.
	Accepted func(bus.Minion) bool
	// Evict closes the connections of a user whose key has gone.
	Evict   func(user string)
	Journal *streams.Journal
	Log     *zap.Logger
}

// Fleet is safe for concurrent use.
type Fleet struct {
	config    Config
	jobs      jobTable
	questions waiters[*pb.Answer]
	arrivals  waiters[struct{}]
}

// Open serves minions until ctx ends.
func Open(ctx context.Context, config Config) (*Fleet, error) {
	f := &Fleet{config: config, jobs: jobTable{open: map[string]*job{}}}
	_, err := config.Conn.QueueSubscribe(bus.AllUp, "masters", func(message *nats.Msg) {
		if err := f.receive(ctx, message); err != nil {
			config.Log.Warn("dropped a minion's message", zap.String("subject", message.Subject), zap.Error(err))
		}
	})
	if err != nil {
		return nil, err
	}
	_, err = config.Conn.Subscribe(undelivered+">", func(message *nats.Msg) {
		switch kind, rest, _ := strings.Cut(strings.TrimPrefix(message.Subject, undelivered), "."); kind {
		case "job":
			f.jobUndelivered(rest)
		case "question":
			f.questions.tell(rest, nil)
		}
	})
	if err != nil {
		return nil, err
	}
	go f.jobs.expire(ctx)
	return f, config.Conn.Flush()
}

// uplink is one message from a minion.
type uplink struct {
	from bus.Minion
	// answer replies in the minion's own inbox.
	answer func(data []byte)
}

func (f *Fleet) receive(ctx context.Context, message *nats.Msg) error {
	from, kind, err := bus.ParseUp(message.Subject)
	if err != nil {
		return err
	}
	if !f.config.Accepted(from) {
		return errors.New("its key is no longer accepted")
	}
	reply := message.Reply
	if kind != bus.UpAnswer && !bus.InInbox(reply, from.Inbox()) {
		return errors.New("its reply subject is not in its own inbox")
	}
	up := uplink{from: from, answer: func(data []byte) { _ = f.config.Conn.Publish(reply, data) }}
	switch kind {
	case bus.UpHello:
		return handle(ctx, up, message.Data, f.hello)
	case bus.UpAnswer:
		return handle(ctx, up, message.Data, f.answer)
	case bus.UpReturn:
		return handle(ctx, up, message.Data, f.takeReturn)
	case bus.UpPiece:
		return handle(ctx, up, message.Data, f.takePiece)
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

// deepestMessage fits values 200 levels deep, at three messages a level. It is far below what
// readers take, so no minion can store an event that they cannot read.
const deepestMessage = 1000

func (f *Fleet) hello(_ context.Context, up uplink, hello *pb.Hello) error {
	window := time.Duration(f.config.Keys.Len()) * reconnectSpacing
	welcome, err := proto.Marshal(&pb.Welcome{Version: version.String(), ReconnectWindow: durationpb.New(window)})
	if err != nil {
		return err
	}
	up.answer(welcome)
	id := up.from.ID
	f.config.Log.Debug("minion connected", zap.String("id", id), zap.String("version", hello.GetVersion()))
	arrived := func(err error) {
		f.logUnstored(err)
		f.arrivals.tell(up.from.String(), struct{}{})
	}
	if !hello.GetStarted() {
		arrived(nil)
		return nil
	}
	topic := bus.Topic{"salt", "minion", id, "start"}
	text := fmt.Sprintf("Minion %s started at %s", id, time.Now().Format(time.ANSIC))
	f.config.Journal.Append(topic, &pb.Event{Body: &pb.Event_Minion{Minion: &pb.MinionEvent{
		Id: id, Tag: topic.Tag(), Cmd: "_minion_event", Pretag: &pb.Value{}, Data: value.ToProto(value.String(text)),
	}}}, arrived)
	return nil
}

func (f *Fleet) logUnstored(err error) {
	if err != nil {
		f.config.Log.Error("an event was not stored", zap.Error(err))
	}
}
