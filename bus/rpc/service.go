package rpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

// MaxCallTime is the longest that a service works on one request.
const MaxCallTime = 20 * time.Minute

const uploadTimeout = 2 * time.Minute

// Service answers an explicit list of operations. Several that share a subject share the requests.
type Service struct {
	// Prefix comes before the principal and the operation in each subject. Empty means that of bus.Principal.
	Prefix     string
	Operations map[string]Handler
	// Prepare, if set, runs first for each request.
	Prepare func(context.Context) error
	// Permit decides, ahead of any handler, whether a principal may use an operation.
	Permit func(principal bus.Principal, operation string) error
	// Limit, if set, returns the most that a principal may have under way, or nil for no limit.
	Limit func(bus.Principal) *Load
	// Intake, if set, can drain the service.
	Intake *Intake
	Log    *zap.Logger
}

// Handler serves one request. An error becomes the answer.
type Handler func(ctx context.Context, call *Call, request []byte) error

// Call is a request being served.
type Call struct {
	// Principal comes from the subject, which the server has checked.
	Principal bus.Principal
	conn      *nats.Conn
	reply     string
}

// NewCall returns the Call for a request that came by another way than a Service. The caller has
// checked the reply subject.
func NewCall(conn *nats.Conn, reply string) *Call { return &Call{conn: conn, reply: reply} }

// Answer sends one answer. It may be used after the handler has returned. Answers that are small
// enough for one part may be sent concurrently.
func (c *Call) Answer(answer proto.Message) error {
	data, err := encode(answer)
	if err != nil {
		return err
	}
	return sendParts(c.conn, c.reply, data)
}

// pointerTo lets a handler's signature name its request type.
type pointerTo[T any] interface {
	*T
	proto.Message
}

// Streaming returns a Handler that sends its own answers.
func Streaming[T any, Request pointerTo[T]](serve func(context.Context, *Call, Request) error) Handler {
	return func(ctx context.Context, call *Call, data []byte) error {
		request := Request(new(T))
		if err := proto.Unmarshal(data, request); err != nil {
			return Errorf(pb.ErrorCode_ERROR_CODE_USAGE, "the request is malformed: %v", err)
		}
		return serve(ctx, call, request)
	}
}

// Unary returns a Handler that has one answer.
func Unary[T any, Request pointerTo[T], Answer proto.Message](serve func(context.Context, bus.Principal, Request) (Answer, error)) Handler {
	return Streaming(func(ctx context.Context, call *Call, request Request) error {
		answer, err := serve(ctx, call.Principal, request)
		if err != nil {
			return err
		}
		return call.Answer(answer)
	})
}

// Serve answers requests on a connection, each in its own goroutine, until the connection closes.
func (s Service) Serve(ctx context.Context, conn *nats.Conn) error {
	prefix := cmp.Or(s.Prefix, "api") + "."
	underWay := &loads{limit: s.Limit, held: map[bus.Principal]Load{}}
	subscription, err := conn.QueueSubscribe(prefix+"*.*", "service", func(message *nats.Msg) {
		token, operation, _ := strings.Cut(strings.TrimPrefix(message.Subject, prefix), ".")
		name, err := bus.Unescape(token)
		call := &Call{Principal: bus.Principal(name), conn: conn, reply: message.Reply}
		if err != nil || !bus.InInbox(message.Reply, call.Principal.Inbox()) {
			s.Log.Warn("dropped a request whose reply subject is not the sender's", zap.String("subject", message.Subject))
			return
		}
		giveBack, err := underWay.take(call.Principal, message)
		if err != nil {
			call.Fail(err)
			return
		}
		release := s.Intake.Hold(call)
		go func() {
			defer release()
			defer giveBack()
			defer call.pulse(message)()
			if err := s.serve(ctx, call, operation, message); err != nil && ctx.Err() == nil {
				s.Log.Debug("request failed", zap.String("operation", operation), zap.Error(err))
				call.Fail(err)
			}
		}()
	})
	if err := s.Intake.Watch(subscription, err); err != nil {
		return err
	}
	return conn.Flush()
}

func (s Service) serve(ctx context.Context, call *Call, operation string, message *nats.Msg) error {
	ctx, cancel := context.WithTimeout(ctx, MaxCallTime)
	defer cancel()
	if err := s.checkBuild(call.Principal, message.Header); err != nil {
		return err
	}
	if s.Prepare != nil {
		if err := s.Prepare(ctx); err != nil {
			return err
		}
	}
	if err := s.Permit(call.Principal, operation); err != nil {
		return err
	}
	handler := s.Operations[operation]
	if handler == nil {
		return fmt.Errorf("this master has no operation %q: use a client of the master's version", operation)
	}
	ctx, err := readOrigin(ctx, message.Header)
	if err != nil {
		return Errorf(pb.ErrorCode_ERROR_CODE_USAGE, "the request's origin is malformed: %v", err)
	}
	request := message.Data
	if message.Header.Get(kindHeader) == kindUpload {
		if request, err = call.download(ctx); err != nil {
			return err
		}
	}
	return handler(ctx, call, request)
}

func (c *Call) download(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, uploadTimeout)
	defer cancel()
	parts, err := c.conn.SubscribeSync(c.Principal.Request("upload." + nuid.Next()))
	if err != nil {
		return nil, err
	}
	defer func() { _ = parts.Unsubscribe() }()
	if err := c.conn.Publish(c.reply, []byte(parts.Subject)); err != nil {
		return nil, err
	}
	return receiveParts(ctx, parts, false)
}

// Fail answers with an error.
func (c *Call) Fail(cause error) {
	failure := &pb.Error{Message: strings.ToValidUTF8(cause.Error(), "?")}
	if coded, ok := errors.AsType[*Error](cause); ok {
		failure.Code = coded.Code
	} else if IsOutage(cause) {
		failure.Code = pb.ErrorCode_ERROR_CODE_BUSY
	}
	if data, err := proto.Marshal(failure); err == nil {
		_ = c.conn.PublishMsg(marked(c.reply, kindError, data))
	}
}
