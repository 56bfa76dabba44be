package fleet

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/natron-fleet/natron/proto"
)

const (
	// awaited carries a QueuedJob to the other masters, any of which a caller may ask. No minion may use it.
	awaited = "awaited"
	// mostAwaited bounds the jobs of one restarting minion that are waited for, and longestAbsence the wait.
	mostAwaited    = 256
	longestAbsence = 2 * time.Hour
)

// takeLeaving queues the jobs of a minion that is restarting, so that their callers wait for it. It
// drops them when they are sent again, since it has seen them.
func (f *Fleet) takeLeaving(ctx context.Context, up uplink, leaving *pb.Leaving) error {
	key, err := f.keyOf(up)
	if err != nil {
		return err
	}
	until, jids := timestamppb.New(time.Now().Add(min(leaving.GetBackWithin().AsDuration(), longestAbsence))), leaving.GetJids()
	for _, jid := range jids[:min(len(jids), mostAwaited)] {
		j, err := f.awaiting(ctx, jid, up.from.ID)
		if err != nil {
			return err
		}
		// What is queued is sent, so it must be a job for this very key.
		if j == nil || key.GetAccepted().AsTime().After(j.started) {
			continue
		}
		queued := &pb.QueuedJob{Jid: jid, Until: until, Minions: []string{up.from.String()}}
		f.queue.add(queued)
		if data, err := proto.Marshal(queued); err == nil && f.config.Clustered {
			_ = f.config.Conn.Publish(awaited, data) // Without it a caller gives up early, and the result is still stored.
		}
	}
	up.confirm()
	return nil
}

func (f *Fleet) takeAwaited(message *nats.Msg) {
	if queued := (&pb.QueuedJob{}); proto.Unmarshal(message.Data, queued) == nil {
		f.queue.add(queued)
	}
}
