package client

import (
	"context"
	"iter"
	"time"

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

// Cursor returns the place after every event so far. Taken before a listing, it lets Events go on
// from that listing with nothing missed.
func (c *Client) Cursor(ctx context.Context) (string, error) {
	reply, err := call[pb.EventsReply](ctx, c, quickCall, bus.OpEvents, &pb.EventsRequest{})
	return reply.GetCursor(), err
}

// Events yields each matching event once, in order. It ends with an error, or when ctx does. The
// watch role gets only those within its own pattern, without arguments and results.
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
	if e.GetData() != nil {
		data = value.MapFromProto(e.GetData())
	} else if body := message.WhichOneof(message.Descriptor().Oneofs().ByName("body")); body != nil {
		data = value.FromMessage(message.Get(body).Message().Interface())
	}
	data.Set("_stamp", value.String(e.GetStamp().AsTime().Format("2006-01-02T15:04:05.000000")))
	return data
}
