package client

import (
	"context"
	"iter"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	// eventWait is how long each request for events stays open.
	eventWait = 20 * time.Second
	// backlog is a page so full that more will follow. The master then reads the next while the caller takes this one.
	backlog = 500
)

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
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		// The first request does not wait, so that there is a cursor to resume from.
		for coming := c.askEvents(ctx, request); coming != nil; {
			reply, err := coming()
			if err != nil {
				yield(Event{}, err)
				return
			}
			if request.Cursor = reply.GetCursor(); !storedOnly {
				request.Wait = durationpb.New(eventWait)
			}
			if coming = nil; !storedOnly || len(reply.GetEvents()) > 0 || reply.GetGap() {
				coming = c.askEvents(ctx, request)
			}
			if len(reply.GetEvents()) >= backlog {
				go coming() //nolint:errcheck // The next round gets the error.
			}
			if reply.GetGap() && !yield(Event{}, nil) {
				return
			}
			for _, placed := range reply.GetEvents() {
				if !yield(Event{Event: placed.GetEvent(), Cursor: placed.GetCursor()}, nil) {
					return
				}
			}
		}
	}
}

// askEvents returns a function that makes a request once, and gives its answer to all who call it.
func (c *Client) askEvents(ctx context.Context, request *pb.EventsRequest) func() (*pb.EventsReply, error) {
	return sync.OnceValues(func() (*pb.EventsReply, error) {
		return persist(ctx, outageLimit, func() (*pb.EventsReply, error) {
			return call[pb.EventsReply](ctx, c, eventWait+quickCall, bus.OpEvents, request)
		})
	})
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
