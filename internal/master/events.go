package master

import (
	"cmp"
	"context"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/server"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
)

const longestEventWait = time.Minute

func (s *services) offerEvents(ctx context.Context) error {
	waiting, endWaits := context.WithCancel(ctx)
	s.door.endWaits = endWaits
	s.operations[bus.OpEvents] = onlyDuring(waiting, rpc.Unary(s.events))
	subscribers, err := server.TakeCensus(ctx, s.conns[bus.AccountSystem], bus.AccountWatch, s.Log)
	if err == nil {
		s.feed.RepeatWhile(func() bool { return !subscribers.Empty() || s.authoriser.JustAdmittedSubscriber() })
	}
	return err
}

func (s *services) events(ctx context.Context, reader bus.Principal, request *pb.EventsRequest) (*pb.EventsReply, error) {
	rights, err := s.authoriser.Rights(reader)
	if err != nil {
		return nil, err
	}
	asked := cmp.Or(request.GetPattern(), "*")
	within, overlaps := narrowest(asked, rights.Pattern)
	if !overlaps {
		return nil, rpc.Errorf(pb.ErrorCode_ERROR_CODE_DENIED, "%s may see only %s, and %s lies outside that", reader, rights.Pattern, asked)
	}
	reply, err := s.feed.Read(ctx, streams.Query{
		Cursor: request.GetCursor(), Since: max(request.GetSince().AsDuration(), 0), Within: within,
		Match:         func(tag string) bool { return rights.Pattern.Match(tag) && glob.Match(asked, tag) },
		LifecycleOnly: request.GetLifecycleOnly() || strings.HasPrefix(string(within), "salt/cloud/"),
		Wait:          min(request.GetWait().AsDuration(), longestEventWait),
	})
	if err != nil {
		return nil, err
	}
	if rights.Role < pb.Role_ROLE_OPERATE {
		for _, placed := range reply.GetEvents() {
			placed.Event = keys.Redacted(placed.GetEvent())
		}
	}
	// The credential may have ended during the wait.
	return reply, s.authoriser.Permit(reader, bus.OpEvents)
}

// narrowest returns a pattern that holds every tag which both a glob and an allowed pattern match,
// or false if there is plainly no such tag.
func narrowest(asked string, allowed bus.Pattern) (bus.Pattern, bool) {
	start, allowedStart := glob.Prefix(asked), glob.Prefix(string(allowed))
	segments := start[:strings.LastIndexByte(start, '/')+1]
	switch {
	case start == asked:
		return bus.Pattern(asked), allowed.Match(asked)
	case len(segments) > len(allowedStart):
		return bus.Pattern(segments + "*"), strings.HasPrefix(start, allowedStart)
	}
	return allowed, strings.HasPrefix(start, allowedStart) || strings.HasPrefix(allowedStart, start)
}

// publishLive gives plain subscribers the watch role's view of a stored event.
func (s *services) publishLive(topic bus.Topic, event *pb.Event) {
	if err := s.feed.Repeat(topic, event, keys.Redacted); err != nil {
		s.Log.Warn("could not pass an event to plain subscribers", zap.String("tag", event.GetTag()), zap.Error(err))
	}
}
