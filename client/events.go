package client

import (
	"context"
	"iter"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// eventWait is how long each request for events stays open.
const eventWait = 20 * time.Second

// EventQuery says which events to follow. With neither Cursor nor Since, they start now.
type EventQuery struct {
	// Pattern is a glob on tags, in which * also matches /. Empty means all.
	Pattern string
	// Cursor comes from an earlier Event.
	Cursor string
	// Since starts this long ago.
	Since time.Duration
	// StoredOnly ends with the last event so far, and waits for no more.
	StoredOnly bool
}

// Event is an event, or a gap in the events.
type Event struct {
	// Event is nil for a gap: events that have expired unread.
	*pb.Event
	// Cursor resumes after this event.
	Cursor string
}

// Events yields each matching event once, in order. It ends with an error, or when ctx does.
func (c *Client) Events(ctx context.Context, query EventQuery) iter.Seq2[Event, error] {
	request := &pb.EventsRequest{Pattern: query.Pattern, Cursor: query.Cursor, Since: durationpb.New(query.Since)}
	return c.events(ctx, request, query.StoredOnly)
}

func (c *Client) events(ctx context.Context, request *pb.EventsRequest, storedOnly bool) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		// The first request does not wait, so that there is a cursor to resume from.
		for {
			reply, err := persist(ctx, outageLimit, func() (*pb.EventsReply, error) {
				return call[pb.EventsReply](ctx, c, eventWait+quickCall, bus.OpEvents, request)
			})
			if err != nil {
				yield(Event{}, err)
				return
			}
			if reply.GetGap() && !yield(Event{}, nil) {
				return
			}
			for _, placed := range reply.GetEvents() {
				if !yield(Event{Event: placed.GetEvent(), Cursor: placed.GetCursor()}, nil) {
					return
				}
			}
			request.Cursor = reply.GetCursor()
			if !storedOnly {
				request.Wait = durationpb.New(eventWait)
			} else if len(reply.GetEvents()) == 0 && !reply.GetGap() {
				return
			}
		}
	}
}

// Data returns the event's fields as Salt's event bus would show them.
func (e Event) Data() *value.Map {
	data := value.NewMap()
	message := e.ProtoReflect()
	if body := message.WhichOneof(message.Descriptor().Oneofs().ByName("body")); body != nil {
		data = fieldsOf(message.Get(body).Message())
	}
	data.Set("_stamp", value.String(e.GetStamp().AsTime().Format("2006-01-02T15:04:05.000000")))
	return data
}

// fieldsOf leaves out only what is optional and unset, since Salt's readers expect `retcode: 0`.
func fieldsOf(message protoreflect.Message) *value.Map {
	data, fields := value.NewMap(), message.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case field.HasPresence() && !message.Has(field):
		case field.IsList():
			list, items := value.NewList(), message.Get(field).List()
			for i := range items.Len() {
				list.Items = append(list.Items, valueOf(items.Get(i)))
			}
			data.Set(field.TextName(), list)
		default:
			data.Set(field.TextName(), valueOf(message.Get(field)))
		}
	}
	return data
}

func valueOf(field protoreflect.Value) value.Value {
	switch content := field.Interface().(type) {
	case bool:
		return value.Bool(content)
	case int32:
		return value.Int(content)
	case protoreflect.Message:
		switch message := content.Interface().(type) {
		case *pb.Value:
			return value.FromProto(message)
		case *pb.List:
			return value.ListFromProto(message)
		case *pb.Map:
			return value.MapFromProto(message)
		}
		return fieldsOf(content)
	}
	return value.String(field.String())
}
