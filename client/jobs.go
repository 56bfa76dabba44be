package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	// DefaultPatience is how long minions may be silent before they are asked whether the job still runs.
	DefaultPatience = 5 * time.Second
	// checkedAtOnce keeps the answer to one check under the limit on a message.
	checkedAtOnce = 1000
	// resendAfter is how long a master may be silent about a job before the request is sent again.
	resendAfter = 10 * time.Second
)

// Call is a function to run on the minions that a target means.
type Call struct {
	Target string
	// TargetType is one of Salt's, such as "compound". Empty means a glob on ids.
	TargetType string
	// Delimiter separates the steps of a path in grains or pillar. Empty means ":".
	Delimiter string
	Function  string
	Args      *value.List
	Kwargs    *value.Map
	// Once, if set, makes the call safe to repeat: all calls of one credential with this key get the job
	// of the first, for as long as the master keeps jobs.
	Once string
	// QueueFor is how long the job waits for a minion that is away, up to a day.
	QueueFor time.Duration
}

func (c Call) request() *pb.RunRequest {
	return &pb.RunRequest{
		Target: c.Target, TargetType: c.TargetType, Delimiter: c.Delimiter,
		Fun: c.Function, Args: value.ListToProto(c.Args), Kwargs: value.MapToProto(c.Kwargs),
		Once: c.Once, QueueFor: durationpb.New(c.QueueFor),
	}
}

// Job is a call that has been sent.
type Job struct {
	JID     string
	Minions []string
	// OnProgress, if set, is called from Outcomes as minions say how far they have got.
	OnProgress func(*pb.Progress)

	client  *Client
	updates *rpc.Answers
	// earlier says that outcomes may have come before this Job listened.
	earlier bool
}

// Outcome is how a job ended on one minion. Value and Retcode are set only if it returned.
type Outcome struct {
	ID      string
	Status  pb.OutcomeStatus
	Value   value.Value
	Retcode int
}

// Succeeded reports whether the minion returned, and with no failure.
func (o Outcome) Succeeded() bool {
	return o.Status == pb.OutcomeStatus_OUTCOME_STATUS_RETURNED && o.Retcode == 0
}

// Result is the value or, for a silent minion, a text that starts as Salt's does, since scripts look for that.
func (o Outcome) Result() value.Value {
	switch o.Status {
	case pb.OutcomeStatus_OUTCOME_STATUS_RETURNED:
		return o.Value
	case pb.OutcomeStatus_OUTCOME_STATUS_NOT_CONNECTED:
		return value.String("Minion did not return. [Not connected]")
	case pb.OutcomeStatus_OUTCOME_STATUS_SKIPPED:
		return value.String("Minion did not return. [Skipped] An earlier batch failed, so the job was not sent.")
	case pb.OutcomeStatus_OUTCOME_STATUS_LOST:
		return value.String("Minion did not return. [No response] It went away or restarted after the job was sent, so the job may have run.")
	default:
		return value.String("Minion did not return. [No response] It is connected but silent, so the job may still run.")
	}
}

// Match returns the ids that a call's target means. If there is none, the error has the code NO_MATCH.
func (c *Client) Match(ctx context.Context, target Call) ([]string, error) {
	matched, err := call[pb.Matched](ctx, c, rpc.MaxCallTime, bus.OpJobMatch, target.request())
	return matched.GetMinions(), err
}

// Start sends a job. The caller closes it. If nothing matches, the error has the code NO_MATCH. If the
// master is silent or restarts, the request is repeated, and still starts one job.
func (c *Client) Start(ctx context.Context, call Call) (*Job, error) {
	if !c.caller.Conn.IsConnected() {
		return nil, rpc.ErrDisconnected
	}
	request := call.request()
	request.Once = cmp.Or(request.GetOnce(), nuid.Next())
	patience := resendAfter
	return persist(ctx, quickCall, func() (*Job, error) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		// A target on pillar may rightly take long.
		patience = quickCall
		updates, err := c.caller.Start(ctx, bus.OpJobRun, request)
		if err != nil {
			return nil, err
		}
		var first pb.JobUpdate
		if err := updates.Next(ctx, &first); err != nil {
			updates.Close()
			return nil, err
		}
		start := first.GetStart()
		if start == nil {
			updates.Close()
			return nil, errors.New("the job's start was lost between the nodes of the bus")
		}
		return &Job{JID: start.GetJid(), Minions: start.GetMinions(), client: c, updates: updates, earlier: start.GetRepeat()}, nil
	})
}

// Attach returns a job that something else started, such as a create's start_action. Its outcomes
// are found by asking, at once and after each spell of patience.
func (c *Client) Attach(jid string, minions ...string) *Job {
	return &Job{JID: jid, Minions: minions, client: c, earlier: true}
}

// Close stops listening for outcomes. The job goes on.
func (j *Job) Close() {
	if j.updates != nil {
		j.updates.Close()
	}
}

func (j *Job) nextUpdate(ctx context.Context, update *pb.JobUpdate) error {
	if j.updates == nil {
		<-ctx.Done()
		return ctx.Err()
	}
	for {
		if err := j.updates.Next(ctx, update); err != nil || update.GetProgress() == nil {
			return err
		}
		if j.OnProgress != nil {
			j.OnProgress(update.GetProgress())
		}
	}
}

// Outcomes yields one outcome for each minion, as they come. Whenever none has come for the length
// of patience, it asks the rest whether they are still at work, and goes on waiting for those that are.
func (j *Job) Outcomes(ctx context.Context, patience time.Duration) iter.Seq2[Outcome, error] {
	return func(yield func(Outcome, error) bool) {
		w := &jobWait{Job: j, patience: cmp.Or(patience, DefaultPatience), pending: make(map[string]bool, len(j.Minions)), checkNow: j.earlier}
		for _, id := range j.Minions {
			w.pending[id] = true
		}
		for len(w.pending) > 0 {
			outcomes, err := w.next(ctx)
			if err != nil {
				yield(Outcome{}, err)
				return
			}
			for _, outcome := range outcomes {
				if !w.pending[outcome.GetId()] || !bus.Settled(outcome.GetStatus()) {
					continue
				}
				delete(w.pending, outcome.GetId())
				if whole, err := j.complete(ctx, outcome); !yield(whole, err) || err != nil {
					return
				}
			}
		}
	}
}

type jobWait struct {
	*Job
	patience time.Duration
	pending  map[string]bool
	checkNow bool
}

// next returns the outcome that comes next, or else those that a check finds.
func (w *jobWait) next(ctx context.Context) ([]*pb.Outcome, error) {
	if w.checkNow {
		w.checkNow = false
		return w.check(ctx)
	}
	waiting, cancel := context.WithTimeout(ctx, w.patience)
	defer cancel()
	var update pb.JobUpdate
	switch err := w.nextUpdate(waiting, &update); {
	case err == nil:
		return []*pb.Outcome{update.GetOutcome()}, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	// What a slow reader has missed is stored, and the check finds it.
	case !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, nats.ErrSlowConsumer):
		return nil, err
	}
	return w.check(ctx)
}

func (w *jobWait) check(ctx context.Context) (outcomes []*pb.Outcome, err error) {
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(w.pending)), checkedAtOnce) {
		reply, err := persist(ctx, outageLimit, func() (*pb.CheckReply, error) {
			return call[pb.CheckReply](ctx, w.client, quickCall, bus.OpJobCheck, &pb.CheckRequest{Jid: w.JID, Minions: ids})
		})
		if err != nil {
			return nil, err
		}
		outcomes = append(outcomes, reply.GetOutcomes()...)
	}
	return outcomes, nil
}

// complete fetches a result that was stored in pieces.
func (j *Job) complete(ctx context.Context, outcome *pb.Outcome) (Outcome, error) {
	result := outcome.GetValue()
	if outcome.GetPieces() > 0 {
		var encoded []byte
		for index := range outcome.GetPieces() {
			piece, err := persist(ctx, outageLimit, func() (*pb.Piece, error) {
				return call[pb.Piece](ctx, j.client, quickCall, bus.OpJobPiece, &pb.PieceRequest{Jid: j.JID, Id: outcome.GetId(), Index: index})
			})
			if rpc.IsRefusal(err) {
				return unreadable(outcome, err), nil
			} else if err != nil {
				return Outcome{}, err
			}
			encoded = append(encoded, piece.GetData()...)
		}
		result = &pb.Value{}
		if err := proto.Unmarshal(encoded, result); err != nil {
			return unreadable(outcome, err), nil
		}
	}
	return Outcome{ID: outcome.GetId(), Status: outcome.GetStatus(), Value: value.FromProto(result), Retcode: int(outcome.GetRetcode())}, nil
}

// unreadable fails one minion's outcome, so that it cannot spoil the others'.
func unreadable(outcome *pb.Outcome, cause error) Outcome {
	return Outcome{ID: outcome.GetId(), Value: value.String(fmt.Sprintf("ERROR: the result cannot be read: %v", cause)), Retcode: 1}
}
