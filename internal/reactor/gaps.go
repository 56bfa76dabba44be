package reactor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus/streams"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const gapTag = "natron/reactor/gap"

// lookForGap announces that what waited for the reactor at the last look has expired. The server
// would pass over it silently, and cannot say whether it was an event or one of the notes among them.
func (r *Reactor) lookForGap(ctx context.Context, s *source) error {
	if s.owed > 0 && time.Since(s.gapTold) > time.Minute {
		stream, err := r.JetStream.Stream(ctx, s.stream)
		if err == nil && s.hasLost(stream.CachedInfo().State) {
			err = r.announceGap(ctx, s)
		}
		if err != nil {
			return err
		}
	}
	if s.owed = 0; s.consumer == nil {
		return nil
	}
	// The handle that consumes is not safe to refresh.
	consumer, err := r.JetStream.Consumer(ctx, s.stream, consumerName)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil
	} else if err == nil && consumer.CachedInfo().NumPending > 0 {
		s.owed = consumer.CachedInfo().Delivered.Stream + 1
	}
	return err
}

func (s *source) hasLost(stream jetstream.StreamState) bool {
	if s.stream == streams.Lifecycle {
		// Its events expire one by one from among the records, so only their age shows it.
		return s.owed <= stream.LastSeq && time.Since(stream.LastTime) > streams.LifecycleRetention
	}
	return s.owed < stream.FirstSeq
}

func (r *Reactor) announceGap(ctx context.Context, s *source) error {
	const cause = "events may have expired before the reactor took them: check what their reactions would have done, and raise keep_jobs_seconds or speed up what held it back"
	r.Log.Error(cause, zap.String("stream", s.stream))
	data := value.MapOf(value.Pair("stream", value.String(s.stream)), value.Pair("cause", value.String(cause)))
	// Every master may find the same gap.
	once := fmt.Sprintf("%s/%s/%d", gapTag, s.stream, s.owed)
	_, err := r.Journal.StoreOnce(ctx, once, strings.Split(gapTag, "/"), &pb.Event{Body: &pb.Event_Data{Data: value.MapToProto(data)}})
	if err == nil {
		s.gapTold = time.Now()
	}
	return err
}
