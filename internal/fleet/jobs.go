package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/streams"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// maxArguments leaves room for a job's targets, or a result, in the events that repeat its arguments.
const maxArguments = 512 << 10

// StartJob stores a job and sends it to each of its minions, once. It calls tell with the start and
// then, as they come and after it has returned, with the outcomes. tell must not block.
func (f *Fleet) StartJob(ctx context.Context, user bus.Principal, request *pb.RunRequest, tell func(*pb.JobUpdate)) error {
	if size := proto.Size(request); size > maxArguments {
		return fmt.Errorf("the job has %d KiB of arguments, and the limit is %d KiB", size>>10, maxArguments>>10)
	}
	targets, missing, err := f.choose(ctx, request)
	if err != nil {
		return err
	}
	if err := f.assignAsAsked(ctx, targets, request); err != nil {
		return err
	}
	if len(targets)+len(missing) == 0 {
		return rpc.Errorf(pb.ErrorCode_ERROR_CODE_NO_MATCH, "No minions matched the target. No command was sent, no jid was assigned.")
	}
	jid := f.jobs.nextJID()
	event := &pb.JobEvent{
		Jid: jid, Tgt: request.GetTarget(), TgtType: cmp.Or(request.GetTargetType(), "glob"),
		Fun: request.GetFun(), Arg: saltArguments(request), User: string(user), Missing: missing,
	}
	for _, target := range targets {
		event.Minions = append(event.Minions, target.GetId())
	}
	command, err := proto.Marshal(&pb.Command{Kind: &pb.Command_Job{Job: &pb.Job{
		Jid: jid, Fun: request.GetFun(), Args: request.GetArgs(), Kwargs: request.GetKwargs(),
	}}})
	if err != nil {
		return err
	}
	if err := f.config.Journal.Store(ctx, bus.JobTopic(jid), &pb.Event{Body: &pb.Event_Job{Job: event}}); err != nil {
		return fmt.Errorf("the job was not sent, since it could not be stored: %w", err)
	}
	j := newJob(event, tell)
	f.jobs.add(j)
	tell(&pb.JobUpdate{Kind: &pb.JobUpdate_Start{Start: &pb.JobStart{Jid: jid, Minions: slices.Concat(event.GetMinions(), missing)}}})
	for _, id := range missing {
		j.tellOutcome(&pb.Outcome{Id: id, Status: pb.OutcomeStatus_OUTCOME_STATUS_NOT_CONNECTED})
	}
	for _, target := range targets {
		if err := f.config.Conn.PublishRequest(target.Address.Commands(), undelivered+"job."+jid+"."+bus.Escape(target.GetId()), command); err != nil {
			return err
		}
	}
	return nil
}

// Send starts a job with no arguments on one minion, and returns its id.
func (f *Fleet) Send(ctx context.Context, user bus.Principal, id, function string) (string, error) {
	started := make(chan string, 1)
	err := f.StartJob(ctx, user, &pb.RunRequest{Target: id, Fun: function}, func(update *pb.JobUpdate) {
		if update.GetStart() != nil {
			started <- update.GetStart().GetJid()
		}
	})
	if err != nil {
		return "", err
	}
	return <-started, nil
}

// AwaitJob returns when a job no longer runs on a minion, for whatever reason, or after an hour.
func (f *Fleet) AwaitJob(ctx context.Context, jid, id string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	for {
		outcome, err := f.check(ctx, jid, id)
		if err != nil || outcome.GetStatus() != pb.OutcomeStatus_OUTCOME_STATUS_RUNNING {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(awaitInterval):
		}
	}
}

// saltArguments lists arguments as Salt's events do, with the keyword ones in a last, marked mapping.
func saltArguments(request *pb.RunRequest) *pb.List {
	arguments := value.ListFromProto(request.GetArgs())
	if kwargs := value.MapFromProto(request.GetKwargs()); kwargs.Len() > 0 {
		kwargs.Set("__kwarg__", value.Bool(true))
		arguments.Items = append(arguments.Items, kwargs)
	}
	return value.ListToProto(arguments)
}

// Piece returns part of a large result.
func (f *Fleet) Piece(ctx context.Context, _ bus.Principal, request *pb.PieceRequest) (*pb.Piece, error) {
	return f.config.Journal.Piece(ctx, request.GetJid(), request.GetId(), request.GetIndex())
}

// CheckJob says what has become of a job on some of its minions.
func (f *Fleet) CheckJob(ctx context.Context, _ bus.Principal, request *pb.CheckRequest) (*pb.CheckReply, error) {
	f.jobs.get(request.GetJid())
	reply := &pb.CheckReply{Outcomes: make([]*pb.Outcome, len(request.GetMinions()))}
	var checking errgroup.Group
	for i, id := range request.GetMinions() {
		checking.Go(func() (err error) {
			reply.Outcomes[i], err = f.check(ctx, request.GetJid(), id)
			return err
		})
	}
	return reply, checking.Wait()
}

// check asks the minion first. It counts a job as running until its return is stored, so a job
// that it no longer knows is either in the stream or lost.
func (f *Fleet) check(ctx context.Context, jid, id string) (*pb.Outcome, error) {
	outcome := &pb.Outcome{Id: id, Status: pb.OutcomeStatus_OUTCOME_STATUS_LOST}
	if key := f.config.Keys.Get(id); key != nil {
		answer, err := f.probe(ctx, key.Address, jid)
		if answer.GetRunning() {
			outcome.Status = pb.OutcomeStatus_OUTCOME_STATUS_RUNNING
			return outcome, nil
		}
		if errors.Is(err, context.DeadlineExceeded) {
			outcome.Status = pb.OutcomeStatus_OUTCOME_STATUS_NO_RESPONSE
		}
	}
	event, err := f.config.Journal.Event(ctx, bus.ReturnTopic(jid, id))
	if errors.Is(err, streams.ErrNotStored) {
		return outcome, nil
	}
	return outcomeOf(event.GetReturn()), err
}
