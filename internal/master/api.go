package master

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/fleet"
	"github.com/natron-fleet/natron/internal/glob"
	pb "github.com/natron-fleet/natron/proto"
)

const longestEventWait = time.Minute

// api is what operators can ask of a master.
type api struct {
	fleet   *fleet.Fleet
	feed    *streams.Feed
	planner *cloud.Planner
}

func (a api) operations() map[string]rpc.Handler {
	return map[string]rpc.Handler{
		bus.OpJobRun:         rpc.Streaming(a.runJob),
		bus.OpJobCheck:       rpc.Unary(a.fleet.CheckJob),
		bus.OpJobPiece:       rpc.Unary(a.fleet.Piece),
		bus.OpKeyList:        rpc.Unary(a.fleet.ListKeys),
		bus.OpKeyDelete:      rpc.Unary(a.fleet.DeleteKeys),
		bus.OpKeyAssign:      rpc.Unary(a.fleet.Assign),
		bus.OpEvents:         rpc.Unary(a.events),
		bus.OpCloudPlan:      rpc.Unary(a.planner.Plan),
		bus.OpCloudApply:     rpc.Unary(a.apply),
		bus.OpCloudSurvey:    rpc.Unary(a.planner.Survey),
		bus.OpCloudPower:     rpc.Unary(a.planner.Power),
		bus.OpCloudCatalogue: rpc.Unary(a.planner.Catalogue),
	}
}

func (a api) runJob(ctx context.Context, call *rpc.Call, request *pb.RunRequest) error {
	// A caller that has gone loses nothing: the returns are stored.
	return a.fleet.StartJob(ctx, call.Principal, request, func(update *pb.JobUpdate) { _ = call.Answer(update) })
}

func (a api) events(ctx context.Context, _ bus.Principal, request *pb.EventsRequest) (*pb.EventsReply, error) {
	pattern := cmp.Or(request.GetPattern(), "*")
	return a.feed.Read(ctx, streams.Query{
		Cursor: request.GetCursor(), Since: max(request.GetSince().AsDuration(), 0),
		Match:         func(tag string) bool { return glob.Match(pattern, tag) },
		LifecycleOnly: request.GetLifecycleOnly() || strings.HasPrefix(glob.Prefix(pattern), "salt/cloud/"),
		Wait:          min(request.GetWait().AsDuration(), longestEventWait),
	})
}

// apply takes the cursor first, so that no event of the operations can come before it.
func (a api) apply(ctx context.Context, user bus.Principal, request *pb.CloudRequest) (*pb.CloudPlan, error) {
	cursor, err := a.feed.Now(ctx)
	if err != nil {
		return nil, err
	}
	plan, err := a.planner.Apply(ctx, user, request)
	if err != nil {
		return nil, err
	}
	plan.Cursor = cursor
	return plan, nil
}
