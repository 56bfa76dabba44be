package fleet

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/process"
	pb "github.com/natron-fleet/natron/proto"
)

// returnGrace is the least that ReturnGrace gives.
const returnGrace = 30 * time.Second

// ReturnGrace is how long after an outage a missing minion may still be on its way back.
func (f *Fleet) ReturnGrace() time.Duration { return max(returnGrace, f.returnTime()) }

// CheckJob says what has become of a job on some of its minions.
func (f *Fleet) CheckJob(ctx context.Context, _ bus.Principal, request *pb.CheckRequest) (*pb.CheckReply, error) {
	if err := f.syncQueue(ctx); err != nil {
		return nil, err
	}
	if j := f.jobs.get(request.GetJid()); j != nil {
		j.touch()
	}
	reply := &pb.CheckReply{Outcomes: make([]*pb.Outcome, len(request.GetMinions()))}
	var checking errgroup.Group
	for i, id := range request.GetMinions() {
		checking.Go(func() (err error) {
			reply.Outcomes[i], err = f.check(ctx, request.GetJid(), id, true)
			return err
		})
	}
	return reply, checking.Wait()
}

// check looks for the return both before and after it asks the minion. That counts a job as running
// until its return is stored, so a job that it no longer runs is either in the stream or lost.
// With patient, a minion on a cluster is given a moment to come back.
func (f *Fleet) check(ctx context.Context, jid, id string, patient bool) (*pb.Outcome, error) {
	if stored, err := f.storedOutcome(ctx, jid, id); err != nil || stored != nil {
		return stored, err
	}
	if unheard, err := f.config.Journal.Unheard(ctx, jid, id); err != nil || unheard {
		return &pb.Outcome{Id: id, Status: pb.OutcomeStatus_OUTCOME_STATUS_NOT_CONNECTED}, err
	}
	outcome := &pb.Outcome{Id: id, Status: f.statusOn(ctx, jid, id, patient)}
	if outcome.GetStatus() == pb.OutcomeStatus_OUTCOME_STATUS_RUNNING {
		return outcome, nil
	}
	if stored, err := f.storedOutcome(ctx, jid, id); err != nil || stored != nil {
		return stored, err
	}
	return outcome, nil
}

// statusOn says how a job stands on a minion, if it has no return.
func (f *Fleet) statusOn(ctx context.Context, jid, id string, patient bool) pb.OutcomeStatus {
	key := f.config.Keys.Get(id)
	if key == nil {
		return pb.OutcomeStatus_OUTCOME_STATUS_LOST
	}
	j := f.jobs.get(jid)
	answer, err := f.probe(ctx, key.Address, jid)
	if err != nil && patient && f.config.Clustered && !f.queue.holds(key.Address, jid) {
		// It may be moving to another node, or its answer may have gone to a master that has died.
		moving, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		if f.Await(moving, key.MinionKey) == nil {
			answer, err = f.probe(ctx, key.Address, jid)
		}
	}
	switch {
	case answer.GetRunning():
		return pb.OutcomeStatus_OUTCOME_STATUS_RUNNING
	case !answer.GetSeen() && f.queue.holds(key.Address, jid):
		return pb.OutcomeStatus_OUTCOME_STATUS_QUEUED
	case !answer.GetSeen() && j != nil && j.wasUnheard(id):
		return pb.OutcomeStatus_OUTCOME_STATUS_NOT_CONNECTED
	case err != nil && jid < bus.JID(f.opened) && time.Since(f.opened) < f.ReturnGrace():
		return pb.OutcomeStatus_OUTCOME_STATUS_RUNNING
	case errors.Is(err, context.DeadlineExceeded):
		return pb.OutcomeStatus_OUTCOME_STATUS_NO_RESPONSE
	}
	return pb.OutcomeStatus_OUTCOME_STATUS_LOST
}

// storedOutcome returns nil if the minion's return is not in the stream.
func (f *Fleet) storedOutcome(ctx context.Context, jid, id string) (*pb.Outcome, error) {
	event, err := f.config.Journal.Event(ctx, bus.ReturnTopic(jid, id))
	if errors.Is(err, streams.ErrNotStored) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return outcomeOf(event.GetReturn()), nil
}

// AwaitJob returns when a job no longer runs on a minion, for whatever reason, or after an hour.
func (f *Fleet) AwaitJob(ctx context.Context, jid, id string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	for {
		outcome, err := f.check(ctx, jid, id, true)
		if err != nil || bus.Settled(outcome.GetStatus()) {
			return err
		}
		if err := process.Sleep(ctx, awaitInterval); err != nil {
			return err
		}
	}
}

// Piece returns part of a large result.
func (f *Fleet) Piece(ctx context.Context, _ bus.Principal, request *pb.PieceRequest) (*pb.Piece, error) {
	return f.config.Journal.Piece(ctx, request.GetJid(), request.GetId(), request.GetIndex())
}
