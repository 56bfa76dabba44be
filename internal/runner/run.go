package runner

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/process"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	firstJoinPoll = 10 * time.Millisecond
	lastJoinPoll  = 500 * time.Millisecond
	maxNesting    = 16
	cutShort      = "The run was cut short, since its master stopped. The jobs and creates that it had started go on: see `natron run jobs.list_jobs` and `natron cloud -Q`."
)

var errUnknownJID = errors.New("no job or run has this jid, or it has expired")

// kind is bus.OpRunner or bus.OpWheel.
type kind string

func (k kind) topic(jid, end string) bus.Topic {
	if k == bus.OpWheel {
		return bus.Topic{"salt", "wheel", jid, end}
	}
	return bus.Topic{"salt", "run", jid, end}
}

// run is one call of a runner or a wheel function.
type run struct {
	*Service
	kind kind
	jid  string
	// start is the run's first event.
	start *pb.Event
	// request is nil for a run that can only be waited for, or ended.
	request *pb.RunnerRequest
	user    bus.Principal
	// master has the user's rights.
	master *client.Client
	// nesting counts the runs that this one is part of.
	nesting int
	// tell passes a note on to whoever waits. An empty one says only that the run exists.
	tell  func(note string)
	trail trail
}

// ending is how a run ended.
type ending struct {
	*pb.RunnerResult
	origin *pb.Origin
}

// begin stores a run's start, unless an earlier request with its Once has.
func (s *Service) begin(ctx context.Context, kind kind, user bus.Principal, request *pb.RunnerRequest) (*run, error) {
	r := &run{Service: s, kind: kind, request: request, user: user, master: s.As(user), trail: trail{origin: bus.OriginOf(ctx)}}
	if _, err := r.table().Function(request.GetFun()); err != nil {
		return nil, fmt.Errorf("%s %w", kind, err)
	}
	once, function := request.GetOnce(), string(kind)+"."+request.GetFun()
	if once != "" {
		// Nobody can use up another's key.
		once = strings.Join([]string{string(kind), string(user), once}, "/")
	}
	jid, fresh, err := s.Journal.Begin(ctx, once, func(jid string) (bus.Topic, *pb.Event) {
		r.start = &pb.Event{Origin: bus.OriginOf(ctx), Body: &pb.Event_Run{Run: &pb.RunEvent{Jid: jid, Fun: function, User: string(user), FunArgs: shownArguments(request)}}}
		return kind.topic(jid, "new"), r.start
	})
	if err == nil && !fresh {
		r.start, err = s.Journal.Event(ctx, kind.topic(jid, "new"))
	}
	if err != nil {
		return nil, fmt.Errorf("the run was not started, since it could not be stored: %w", err)
	}
	if first := r.start.GetRun().GetFun(); first != function {
		return nil, fmt.Errorf("the key %q belongs to run %s, of %s: give each call its own", request.GetOnce(), jid, first)
	}
	r.jid = jid
	return r, nil
}

// earlier returns a run that another request has begun.
func (s *Service) earlier(ctx context.Context, jid string) (*run, error) {
	for _, kind := range []kind{bus.OpRunner, bus.OpWheel} {
		if start, err := s.Journal.Event(ctx, kind.topic(jid, "new")); !errors.Is(err, streams.ErrNotStored) {
			return &run{Service: s, kind: kind, jid: jid, start: start, tell: func(string) {}, trail: trail{origin: start.GetOrigin()}}, err
		}
	}
	return nil, fmt.Errorf("%s: %w", jid, errUnknownJID)
}

func (r *run) resumable() bool { return r.request.GetOnce() != "" }

// conclude returns the run's ending, having done the work or waited for whoever does it.
func (r *run) conclude(ctx context.Context) (*ending, error) {
	for pause := firstJoinPoll; ; pause = min(2*pause, lastJoinPoll) {
		if end, err := r.storedEnding(ctx); !errors.Is(err, streams.ErrNotStored) {
			return end, err
		}
		if end, err := r.attempt(ctx); end != nil || err != nil {
			return end, err
		}
		if pause == firstJoinPoll {
			r.tell("")
		}
		if err := process.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// attempt is conclude, except that it returns nil if another has the run.
func (r *run) attempt(ctx context.Context) (*ending, error) {
	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	release, err := r.claims.take(working, r.jid, r.resumable(), stop)
	if release == nil {
		return nil, err
	}
	defer release()
	// Only the holder of the claim can be sure that no ending is on its way.
	end, err := r.storedEnding(ctx)
	if errors.Is(err, streams.ErrNotStored) {
		r.tell("")
		switch result, failure := r.call(working); {
		case errors.Is(context.Cause(working), errTakenOver):
			return nil, nil
		// A function that failed only for want of the bus is to be resumed.
		case r.resumable() && (streams.IsPassing(failure) || rpc.IsOutage(failure)):
			return nil, failure
		case failure != nil:
			end, err = r.finish(failed(failure.Error()), rpc.CodeOf(failure))
		default:
			end, err = r.finish(result, pb.ErrorCode_ERROR_CODE_FAILED)
		}
	}
	if err == nil {
		// The sweep drops a claim that stays.
		_ = r.claims.forget(r.life, r.jid)
	}
	return end, err
}

func (r *run) call(ctx context.Context) (result execution.Result, err error) {
	if r.request == nil {
		return failed(cutShort), nil
	}
	defer func() {
		if fault := recover(); fault != nil {
			r.Log.Error("a run crashed", zap.String("jid", r.jid), zap.ByteString("stack", debug.Stack()))
			err = fmt.Errorf("%s crashed: %v", r.request.GetFun(), fault)
		}
	}()
	host := &execution.Host{ID: r.id, Options: value.NewMap(), Table: r.table(), Log: r.Log, Env: "base", Memo: &execution.Memo{}}
	result, err = host.Call(withScope(ctx, &scope{}), r.request.GetFun(), value.ListFromProto(r.request.GetArgs()), value.MapFromProto(r.request.GetKwargs()))
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return result, err
}

func failed(why string) execution.Result {
	return execution.Result{Value: value.String("ERROR: " + why), Retcode: 1}
}

// nested makes a run that is part of this one, and takes over its origin.
func (r *run) nested(ctx context.Context, kind kind, function string, args *value.List, kwargs *value.Map) (client.RunnerResult, error) {
	if r.nesting >= maxNesting {
		return client.RunnerResult{}, fmt.Errorf("runs are nested past the limit of %d; look for an orchestration that starts itself", maxNesting)
	}
	if err := r.Permit(r.user, string(kind)); err != nil {
		return client.RunnerResult{}, err
	}
	ctx = r.trail.mark(ctx)
	inner, err := r.begin(ctx, kind, r.user, &pb.RunnerRequest{Fun: function, Args: value.ListToProto(args), Kwargs: value.MapToProto(kwargs), Once: r.nextKey(ctx)})
	if err != nil {
		return client.RunnerResult{}, err
	}
	inner.nesting, inner.tell = r.nesting+1, r.tell
	end, err := inner.conclude(ctx)
	if err != nil {
		return client.RunnerResult{}, err
	}
	if end.origin.GetCreateId() != bus.OriginOf(ctx).GetCreateId() {
		r.rebind(ctx, end.origin)
	}
	return client.RunnerResult{JID: inner.jid, Value: value.FromProto(end.GetValue()), Retcode: int(end.GetRetcode())}, nil
}

// note tells whoever waits what the run is doing.
func (r *run) note(format string, args ...any) {
	r.tell(strings.ToValidUTF8(fmt.Sprintf(format, args...), "?"))
}

// codeFor returns the return code of work that has failed, or not.
func codeFor(failed bool) int {
	if failed {
		return 1
	}
	return 0
}
