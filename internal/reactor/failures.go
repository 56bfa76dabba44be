package reactor

import (
	"context"
	"fmt"
	"strings"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/reactor/reaction"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	failedTag    = "natron/reactor/failed"
	longestCause = 4 << 10
)

func (r *Reactor) failCall(ctx context.Context, e *event, call reaction.Call, err error) {
	if err != nil {
		r.fail(ctx, e, call.ID, value.Errorf(call.Pos, "%s.%s: %v", call.Client, call.Function, err))
	}
}

// fail logs a problem and announces it, unless it arose from such an announcement.
func (r *Reactor) fail(ctx context.Context, e *event, id string, problem error) {
	if ctx.Err() != nil {
		return // The master is stopping, and the event will come again.
	}
	pos, cause := reaction.Place(problem)
	if len(cause) > longestCause {
		cause = strings.ToValidUTF8(cause[:longestCause], "") + "..."
	}
	r.Log.Error("a reaction failed", zap.String("tag", e.GetTag()), zap.Stringer("at", pos), zap.String("cause", cause))
	if e.GetTag() == failedTag {
		return
	}
	data := value.MapOf(
		value.Pair("tag", value.String(e.GetTag())), value.Pair("file", value.String(pos.File)), value.Pair("line", value.Int(pos.Line)),
		value.Pair("reaction", value.String(fmt.Sprintf("%.1000s", id))), value.Pair("cause", value.String(cause)),
	)
	announcement := &pb.Event{Origin: e.onward(), Body: &pb.Event_Data{Data: value.MapToProto(data)}}
	if err := r.Journal.Store(ctx, strings.Split(failedTag, "/"), announcement); err != nil {
		r.Log.Error("the failure of a reaction cannot be stored", zap.Error(err))
		e.untold.Store(true)
	}
}
