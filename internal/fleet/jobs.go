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
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	// maxArguments leaves room for a job's targets, or a result, in the events that repeat its arguments.
	maxArguments = 512 << 10
	// transitTime is how long a job may take from the master to its minion, and still be run.
	transitTime = 2 * time.Minute
	// preparationTime ends before a client's patience, so that no job starts after its caller was told otherwise.
	preparationTime = 55 * time.Second
	// longestTargetSent keeps a list of the whole fleet from going to the whole fleet.
	longestTargetSent = 256
)

// StartJob stores a job and sends it to each of its minions. It calls tell with the start and then, as
// they come and after it has returned, with the outcomes. tell must not block.
func (f *Fleet) StartJob(ctx context.Context, user bus.Principal, request *pb.RunRequest, tell func(*pb.JobUpdate)) error {
	if size := proto.Size(request); size > maxArguments {
		return fmt.Errorf("the job has %d KiB of arguments, and the limit is %d KiB", size>>10, maxArguments>>10)
	}
	var once string
	if request.GetOnce() != "" {
		once = "job/" + bus.Escape(string(user)) + "/" + request.GetOnce()
	}
	if jid, err := f.config.Journal.Begun(ctx, once); err != nil {
		return err
	} else if jid != "" {
		return f.repeat(ctx, jid, tell)
	}
	preparing, cancel := context.WithTimeout(ctx, preparationTime)
	defer cancel()
	targets, missing, err := f.targetsOf(preparing, request)
	var queued *pb.QueuedJob
	if err == nil {
		queued, err = f.queuePlace(request, targets)
	}
	if err == nil {
		err = f.doMastersPart(preparing, targets, request)
	}
	if preparing.Err() != nil {
		return fmt.Errorf("the job was not sent, since choosing its minions took over %v; narrow the target", preparationTime)
	}
	if err != nil {
		return err
	}
	event := jobEvent(ctx, user, request, targets, missing)
	jid, fresh, err := f.config.Journal.BeginQueued(ctx, once, queued, underJID(event))
	if err != nil {
		return fmt.Errorf("the job was not sent, since it could not be stored: %w", err)
	}
	if !fresh {
		return f.repeat(ctx, jid, tell)
	}
	j := f.jobs.add(newJob(event))
	j.start(tell, false)
	unheard := "job"
	if queued != nil {
		unheard = "queued"
		f.queue.add(queued)
	}
	return f.send(j, unheard, targets...)
}

// doMastersPart does what a job's functions mean for what the master holds.
func (f *Fleet) doMastersPart(ctx context.Context, targets []*keys.Key, request *pb.RunRequest) error {
	calls, err := execution.Invocation{
		Function: request.GetFun(), Args: value.ListFromProto(request.GetArgs()), Kwargs: value.MapFromProto(request.GetKwargs()),
	}.Parts()
	if err != nil {
		return rpc.Errorf(pb.ErrorCode_ERROR_CODE_USAGE, "%v", err)
	}
	for _, call := range calls {
		if err := errors.Join(f.assignAsAsked(ctx, targets, call), f.withdrawAsAsked(ctx, targets, call)); err != nil {
			return err
		}
	}
	return nil
}

// targetsOf is choose for a job. It fails if nothing matches.
func (f *Fleet) targetsOf(ctx context.Context, request *pb.RunRequest) ([]*keys.Key, []string, error) {
	targets, missing, err := f.choose(ctx, request)
	if origin := bus.OriginOf(ctx); origin != nil {
		targets = slices.DeleteFunc(targets, func(key *keys.Key) bool { return bus.IsSuccessor(key.MinionKey, origin) })
	}
	if err == nil && len(targets)+len(missing) == 0 {
		err = rpc.Errorf(pb.ErrorCode_ERROR_CODE_NO_MATCH, "No minions matched the target. No command was sent, no jid was assigned.")
	}
	return targets, missing, err
}

// Match returns the ids that a job with this target would have.
func (f *Fleet) Match(ctx context.Context, _ bus.Principal, request *pb.RunRequest) (*pb.Matched, error) {
	targets, missing, err := f.targetsOf(ctx, request)
	return &pb.Matched{Minions: append(idsOf(targets), missing...)}, err
}

func idsOf(targets []*keys.Key) []string {
	ids := make([]string, len(targets))
	for i, target := range targets {
		ids[i] = target.GetId()
	}
	return ids
}

func jobEvent(ctx context.Context, user bus.Principal, request *pb.RunRequest, targets []*keys.Key, missing []string) *pb.Event {
	return &pb.Event{Origin: bus.OriginOf(ctx), Body: &pb.Event_Job{Job: &pb.JobEvent{
		Tgt: request.GetTarget(), TgtType: cmp.Or(request.GetTargetType(), "glob"), Fun: request.GetFun(),
		Arg:  value.ListToProto(execution.JoinArguments(value.ListFromProto(request.GetArgs()), value.MapFromProto(request.GetKwargs()))),
		User: string(user), Minions: idsOf(targets), Missing: missing,
	}}}
}

func underJID(event *pb.Event) func(string) (bus.Topic, *pb.Event) {
	return func(jid string) (bus.Topic, *pb.Event) {
		event.GetJob().Jid = jid
		return bus.JobTopic(jid), event
	}
}

// start tells a caller of the job, and from then on of its outcomes.
func (j *job) start(tell func(*pb.JobUpdate), repeat bool) {
	tell(&pb.JobUpdate{Kind: &pb.JobUpdate_Start{Start: &pb.JobStart{
		Jid: j.GetJid(), Minions: slices.Concat(j.GetMinions(), j.GetMissing()), Repeat: repeat,
	}}})
	for _, id := range j.GetMissing() {
		tell(&pb.JobUpdate{Kind: &pb.JobUpdate_Outcome{Outcome: &pb.Outcome{Id: id, Status: pb.OutcomeStatus_OUTCOME_STATUS_NOT_CONNECTED}}})
	}
	j.listen(tell)
}

// send publishes a job on its minions' subjects. Where nobody listens, the server reports it to the
// handler that unheard names.
func (f *Fleet) send(j *job, unheard string, targets ...*keys.Key) error {
	args, kwargs := execution.SplitArguments(value.ListFromProto(j.GetArg()))
	sent := &pb.Job{
		Jid: j.GetJid(), Fun: j.GetFun(), Args: value.ListToProto(args), Kwargs: value.MapToProto(kwargs),
		Expires: timestamppb.New(time.Now().Add(transitTime)), User: j.GetUser(),
	}
	if len(j.GetTgt()) <= longestTargetSent {
		sent.Target, sent.TargetType = j.GetTgt(), j.GetTgtType()
	}
	command, err := proto.Marshal(&pb.Command{Kind: &pb.Command_Job{Job: sent}, ReconnectWindow: durationpb.New(f.reconnectWindow())})
	if err != nil {
		return err
	}
	for _, target := range targets {
		reply := undelivered + unheard + "." + j.GetJid() + "." + bus.Escape(target.GetId())
		if err := f.config.Conn.PublishRequest(target.Address.Commands(), reply, command); err != nil {
			return err
		}
	}
	return nil
}

// repeat answers a request for a job that has begun. The master that stored it may have died before
// sending it, so it is sent again while it is young or queued. A minion drops what it has seen.
func (f *Fleet) repeat(ctx context.Context, jid string, tell func(*pb.JobUpdate)) error {
	j, err := f.recall(ctx, jid)
	if err != nil {
		return err
	}
	if err := f.catchUpQueue(ctx); err != nil {
		return err
	}
	j.start(tell, true)
	var resending errgroup.Group
	resending.SetLimit(sweptAtOnce)
	for _, id := range j.GetMinions() {
		key := f.config.Keys.Get(id)
		if key == nil {
			continue
		}
		resending.Go(func() error {
			if !f.queue.holds(key.Address, jid) {
				if time.Since(j.started) >= transitTime || !key.GetAccepted().AsTime().Before(j.started) {
					return nil
				}
				if unheard, err := f.config.Journal.Unheard(ctx, jid, id); unheard || err != nil {
					return err
				}
			}
			return f.sendAgain(ctx, jid, key)
		})
	}
	return resending.Wait()
}

func (f *Fleet) sendAgain(ctx context.Context, jid string, key *keys.Key) error {
	j, err := f.awaiting(ctx, jid, key.GetId())
	if j == nil {
		return err
	}
	j.setUnheard(key.GetId(), false)
	f.pass(j, jid, note(jid, key.GetId(), "sending the job"))
	return f.send(j, "again", key)
}

// recall returns a job from memory or from the stream, or streams.ErrNotStored.
func (f *Fleet) recall(ctx context.Context, jid string) (*job, error) {
	if j := f.jobs.get(jid); j != nil {
		return j, nil
	}
	// A whole fleet may return at once for a job that lists it all.
	found, err, _ := f.recalling.Do(jid, func() (any, error) {
		event, err := f.config.Journal.Event(ctx, bus.JobTopic(jid[:min(len(jid), 64)]))
		if err != nil {
			return nil, fmt.Errorf("job %.20q: %w", jid, err)
		}
		return f.jobs.add(newJob(event)), nil
	})
	j, _ := found.(*job)
	return j, err
}

// Send starts a job with no arguments on one minion, and returns its id. Calls with one key start one job.
func (f *Fleet) Send(ctx context.Context, user bus.Principal, id, function, once string) (string, error) {
	started := make(chan string, 1)
	err := f.StartJob(ctx, user, &pb.RunRequest{Target: id, Fun: function, Once: once}, func(update *pb.JobUpdate) {
		if update.GetStart() != nil {
			started <- update.GetStart().GetJid()
		}
	})
	if err != nil {
		return "", err
	}
	return <-started, nil
}

// takeOwnJob stores a job that a minion has run by itself, and answers with the id for its return.
func (f *Fleet) takeOwnJob(ctx context.Context, up uplink, request *pb.RunRequest) error {
	key, err := f.admitEvent(up)
	if err != nil {
		return err
	}
	if err := f.config.Journal.CheckRoom(); err != nil {
		return rpc.Errorf(pb.ErrorCode_ERROR_CODE_BUSY, "%v", err)
	}
	if proto.Size(request) > maxArguments {
		return fmt.Errorf("the job has over %d KiB of arguments", maxArguments>>10)
	}
	request.Target, request.TargetType = key.GetId(), ""
	event := jobEvent(ctx, bus.Principal("minion:"+key.GetId()), request, []*keys.Key{key}, nil)
	event.Origin = bus.OriginAt(key.MinionKey, 0)
	jid, _, err := f.config.Journal.Begin(ctx, minionsKey(up.from, "own", request.GetOnce()), underJID(event))
	if err != nil {
		return err
	}
	return up.Answer(&pb.JobStart{Jid: jid})
}
