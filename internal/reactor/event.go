package reactor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/reactor/reaction"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// event is one that a rule is for.
type event struct {
	*pb.Event
	place
	stored   time.Time
	settings *reaction.Settings
	// runs are the runners that have started and not ended.
	runs sync.WaitGroup
	// untold is set if the store has failed, so that the event comes again.
	untold atomic.Bool
}

// subject is whom an event is about, or else its tag.
func (e *event) subject() string {
	return cmp.Or(e.GetOrigin().GetMinion(), e.GetOrigin().GetMachine(), e.GetAuth().GetId(), e.GetKey().GetId(), "/"+e.GetTag())
}

// onward is the origin of whatever is done in reaction.
func (e *event) onward() *pb.Origin {
	origin := proto.CloneOf(cmp.Or(e.GetOrigin(), &pb.Origin{}))
	origin.Depth++
	return origin
}

// take acknowledges an event that no rule is for, and queues any other.
func (r *Reactor) take(ctx context.Context, from *source, message jetstream.Msg) {
	e, err := r.decode(ctx, from, message)
	switch {
	case err != nil:
		r.Log.Error("the reactor cannot read an event", zap.String("subject", message.Subject()), zap.Error(err))
		_ = message.Term()
	case len(e.settings.Rules) == 0: // Either the consumer is about to go, or the rules are about to return.
	// As in Salt, a rule for every runner may itself call one.
	case e.Event == nil, e.GetRun().GetUser() == string(keys.Reactor):
		_ = message.Ack()
	case !r.work.hold(e.place, message):
	case r.work.jammed(e.subject()):
		r.fail(ctx, e, "", fmt.Errorf("skipped, since %d events about %s wait behind a slow reaction already", longestLane, e.subject()))
		r.work.release(e.place, ctx.Err() == nil && !e.untold.Load())
	default:
		r.work.inTurn(e.subject(), func() {
			if err := r.placeInChain(ctx, e); err != nil {
				r.Log.Warn("an event was put back, to come again", zap.String("tag", e.GetTag()), zap.Error(err))
				e.untold.Store(true)
			} else {
				r.react(bus.WithOrigin(ctx, e.onward()), e)
			}
			r.work.running.Go(func() {
				e.runs.Wait()
				r.work.release(e.place, ctx.Err() == nil && !e.untold.Load())
			})
		})
	}
}

// decode leaves Event nil if no rule is for it.
func (r *Reactor) decode(ctx context.Context, from *source, message jetstream.Msg) (*event, error) {
	metadata, err := message.Metadata()
	if err != nil {
		return nil, err
	}
	e := &event{place: place{from.stream, metadata.Sequence.Stream}, stored: metadata.Timestamp, settings: r.settingsAt(ctx, metadata.Timestamp)}
	tag, err := from.tagOf(message.Subject())
	if err != nil || len(e.settings.Matching(tag)) == 0 {
		return e, err
	}
	e.Event = &pb.Event{}
	return e, proto.Unmarshal(message.Data(), e.Event)
}

// react starts an event's calls, in order.
func (r *Reactor) react(ctx context.Context, e *event) {
	if e.pastAllDepth() {
		r.Log.Debug("an event lies deeper than reactor_max_depth", zap.String("tag", e.GetTag()))
		return
	}
	plan := r.compile(ctx, e)
	for _, problem := range plan.Problems {
		r.fail(ctx, e, "", problem)
	}
	for _, call := range r.withoutLoops(ctx, e, plan.Calls) {
		for _, warning := range call.Warnings {
			r.Log.Warn(warning)
		}
		r.Log.Debug("reacting", zap.String("tag", e.GetTag()), zap.String("id", call.ID), zap.String("function", call.Function))
		r.failCall(ctx, e, call, r.start(ctx, e, call))
	}
}

func (r *Reactor) compile(ctx context.Context, e *event) reaction.Plan {
	if err := r.atOnce.Acquire(ctx, 1); err != nil {
		return reaction.Plan{}
	}
	defer r.atOnce.Release(1)
	data, err := r.dataOf(ctx, e)
	host, hostErr := NewHost(r.Settings, r.roots, r.Table, r.Log)
	if err := errors.Join(err, hostErr); err != nil {
		return reaction.Plan{Problems: []error{err}}
	}
	return e.settings.Compile(ctx, host, e.GetTag(), data)
}

// dataOf includes a result that was too large to be stored in its event.
func (r *Reactor) dataOf(ctx context.Context, e *event) (*value.Map, error) {
	data, returned := client.Event{Event: e.Event}.Data(), e.GetReturn()
	if returned.GetPieces() == 0 {
		return data, nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for outcome, err := range r.Client.Attach(returned.GetJid(), returned.GetId()).Outcomes(ctx, time.Millisecond) {
		if err != nil {
			return nil, fmt.Errorf("reading the job's result: %w", err)
		}
		data.Set("return", outcome.Value)
	}
	return data, nil
}
