package master

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/glob"
	pb "github.com/natron-fleet/natron/proto"
)

const longestEventWait = time.Minute

func (s *services) offerEvents(context.Context) error {
	s.operations[bus.OpEvents] = rpc.Unary(s.events)
	return nil
}

func (s *services) events(ctx context.Context, _ bus.Principal, request *pb.EventsRequest) (*pb.EventsReply, error) {
	pattern := cmp.Or(request.GetPattern(), "*")
	return s.feed.Read(ctx, streams.Query{
		Cursor: request.GetCursor(), Since: max(request.GetSince().AsDuration(), 0),
		Match:         func(tag string) bool { return glob.Match(pattern, tag) },
		LifecycleOnly: request.GetLifecycleOnly() || strings.HasPrefix(glob.Prefix(pattern), "salt/cloud/"),
		Wait:          min(request.GetWait().AsDuration(), longestEventWait),
	})
}

func (s *services) publishLive(bus.Topic, *pb.Event) {}
