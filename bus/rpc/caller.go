package rpc

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"
	"google.golang.org/protobuf/proto"
)

// ErrDisconnected means that the connection broke before the answer came.
var ErrDisconnected = errors.New("the connection to the master was lost")

// Caller makes requests as one operator, master or minion.
type Caller struct {
	Conn      *nats.Conn
	Principal interface {
		Inbox() string
		Request(operation string) string
	}
	// Watch has a request on a cluster fail with ErrSilent, and not wait for ever. A Service must be what answers.
	Watch bool
}

// Call makes a request that has one answer.
func (c Caller) Call(ctx context.Context, operation string, request, answer proto.Message) error {
	ctx, cancel := c.untilDisconnected(ctx)
	defer cancel()
	answers, err := c.Start(ctx, operation, request)
	if err == nil {
		defer answers.Close()
		err = answers.Next(ctx, answer)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Hand is Call for a request of one part whose answer says only that it was taken, on a connection that
// does not reconnect. It needs no subscription of its own, which counts when a whole fleet returns at once.
func (c Caller) Hand(ctx context.Context, operation string, request proto.Message) error {
	data, err := encode(request)
	if err != nil {
		return err
	}
	answer, err := c.Conn.RequestWithContext(ctx, c.Principal.Request(operation), data)
	switch {
	case errors.Is(err, nats.ErrConnectionClosed):
		return ErrDisconnected
	case err == nil && answer.Header.Get(kindHeader) == kindError:
		return decodeError(answer.Data)
	}
	return err
}

// untilDisconnected ends a wait at once when its answer can no longer come.
func (c Caller) untilDisconnected(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	changes := c.Conn.StatusChanged(nats.RECONNECTING, nats.CLOSED)
	if !c.Conn.IsConnected() {
		cancel(ErrDisconnected)
	}
	go func() {
		defer c.Conn.RemoveStatusListener(changes)
		select {
		case <-changes:
			cancel(ErrDisconnected)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// Answers are the answers to one request.
type Answers struct {
	inbox *nats.Subscription
	// watch holds until the first answer.
	watch bool
}

// Start sends a request. The caller closes the Answers.
func (c Caller) Start(ctx context.Context, operation string, request proto.Message) (*Answers, error) {
	data, err := encode(request)
	if err != nil {
		return nil, err
	}
	if !c.Conn.IsConnected() && c.Watch && !c.Conn.IsClosed() {
		return nil, ErrDisconnected
	}
	opening := nats.NewMsg(c.Principal.Request(operation))
	c.writeBuild(opening.Header)
	if err := writeOrigin(ctx, opening.Header); err != nil {
		return nil, err
	}
	inbox, err := c.Conn.SubscribeSync(c.Principal.Inbox() + "." + nuid.Next())
	if err != nil {
		return nil, err
	}
	answers := &Answers{inbox: inbox, watch: c.Watch && c.Conn.ConnectedClusterName() != ""}
	if answers.watch {
		opening.Header.Set(pulseHeader, "yes")
	}
	if opening.Reply = inbox.Subject; int64(len(data)) <= c.Conn.MaxPayload()-headerRoom {
		opening.Data = data
		err = c.Conn.PublishMsg(opening)
	} else {
		err = c.upload(ctx, opening, answers, data)
	}
	if err != nil {
		answers.Close()
		return nil, err
	}
	return answers, nil
}

func (c Caller) upload(ctx context.Context, opening *nats.Msg, answers *Answers, data []byte) error {
	opening.Header.Set(kindHeader, kindUpload)
	if err := c.Conn.PublishMsg(opening); err != nil {
		return err
	}
	subject, err := receiveParts(ctx, answers.inbox, answers.watch)
	if err != nil {
		return err
	}
	return sendParts(c.Conn, string(subject), data)
}

// Next waits for the next answer.
func (a *Answers) Next(ctx context.Context, answer proto.Message) error {
	data, err := receiveParts(ctx, a.inbox, a.watch)
	if err != nil {
		return err
	}
	a.watch = false
	return proto.Unmarshal(data, answer)
}

// Close stops listening.
func (a *Answers) Close() { _ = a.inbox.Unsubscribe() }
