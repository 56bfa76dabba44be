package reactor

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	pb "github.com/natron-fleet/natron/proto"
)

func (r *Reactor) placeInChain(ctx context.Context, e *event) error {
	if !bus.IsStart(e.Event) || e.GetOrigin().GetMachine() == "" {
		return nil
	}
	if err := r.atOnce.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.atOnce.Release(1)
	return e.inheritDepth(ctx, r.JetStream)
}

// inheritDepth puts a minion's start during its deploy as deep as the create. Each new machine has a
// rate of its own, so nothing else would stop a reaction to a start that makes the machine again.
func (e *event) inheritDepth(ctx context.Context, js jetstream.JetStream) error {
	lifecycle, err := js.Stream(ctx, streams.Lifecycle)
	if err != nil {
		return err
	}
	last := func(phase pb.Phase) (*pb.Event, time.Time, error) {
		found, subject := &pb.Event{}, streams.LifecyclePrefix+bus.CloudTopic(e.GetOrigin().GetMachine(), bus.PhaseName(phase)).Subject()
		message, err := streams.Last(ctx, js, lifecycle, subject)
		if errors.Is(err, streams.ErrNotStored) {
			return found, time.Time{}, nil
		} else if err != nil {
			return nil, time.Time{}, err
		}
		return found, message.Time, proto.Unmarshal(message.Data, found)
	}
	deploying, _, err := last(pb.Phase_PHASE_DEPLOYING)
	if err != nil || deploying.GetOrigin().GetDepth() == 0 || deploying.GetOrigin().GetCreateId() != e.GetOrigin().GetCreateId() {
		return err
	}
	created, ended, err := last(pb.Phase_PHASE_CREATED)
	if err == nil && (created.GetCloud().GetOperation() != deploying.GetCloud().GetOperation() || !ended.Before(e.stored)) {
		e.Origin.Depth = deploying.GetOrigin().GetDepth()
	}
	return err
}
