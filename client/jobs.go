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
	"google.golang.org/protobuf/proto"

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
	// reconnectGrace is how long minions are given to return after the master has been away.
	reconnectGrace = 30 * time.Second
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
}

// Job is a call that has been sent.
type Job struct {
	JID     string
	Minions []string
	// OnProgress, if set, is called from Outcomes as minions say how far they have got.
	OnProgress func(*pb.Progress)

	client  *Client
	updates *rpc.Answers
}

// Outcome is how a job ended on one minion. Value and Retcode are set only if it returned.
type Outcome struct {
	ID      string
	Status  pb.OutcomeStatus
	Value   value.Value
	Retcode int
}

// Start sends a job. The caller closes it. If nothing matches, the error has the code NO_MATCH.
func (c *Client) Start(ctx context.Context, call Call) (*Job, error) {
	ctx, cancel := context.WithTimeout(ctx, quickCall)
	defer cancel()
	updates, err := c.caller.Start(ctx, bus.OpJobRun, &pb.RunRequest{
		Target: call.Target, TargetType: call.TargetType, Delimiter: call.Delimiter,
		Fun: call.Function, Args: value.ListToProto(call.Args), Kwargs: value.MapToProto(call.Kwargs),
	})
	if err != nil {
		return nil, err
	}
	var first pb.JobUpdate
	if err := updates.Next(ctx, &first); err != nil {
		updates.Close()
		return nil, err
	}
	return &Job{JID: first.GetStart().GetJid(), Minions: first.GetStart().GetMinions(), client: c, updates: updates}, nil
}

// Attach returns a job that something else started, such as a create's start_action. Its outcomes
// are found by asking after each spell of patience.
func (c *Client) Attach(jid string, minions ...string) *Job {
	return &Job{JID: jid, Minions: minions, client: c}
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
		w := &jobWait{Job: j, patience: cmp.Or(patience, DefaultPatience), pending: make(map[string]bool, len(j.Minions))}
		w.reconnects = j.client.caller.Conn.Stats().Reconnects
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
				if !w.pending[outcome.GetId()] {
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
	// reconnects tells when the master has been away, and graceEnds until when that excuses a minion.
	reconnects uint64
	graceEnds  time.Time
}

// next returns the outcome that comes next, or else those that a check settles.
func (w *jobWait) next(ctx context.Context) ([]*pb.Outcome, error) {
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
	var settled []*pb.Outcome
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(w.pending)), checkedAtOnce) {
		reply, err := persist(ctx, outageLimit, func() (*pb.CheckReply, error) {
			return call[pb.CheckReply](ctx, w.client, quickCall, bus.OpJobCheck, &pb.CheckRequest{Jid: w.JID, Minions: ids})
		})
		if err != nil {
			return nil, err
		}
		if reconnects := w.client.caller.Conn.Stats().Reconnects; reconnects != w.reconnects {
			w.reconnects, w.graceEnds = reconnects, time.Now().Add(reconnectGrace)
		}
		for _, outcome := range reply.GetOutcomes() {
			status := outcome.GetStatus()
			if status == pb.OutcomeStatus_OUTCOME_STATUS_RETURNED || status != pb.OutcomeStatus_OUTCOME_STATUS_RUNNING && time.Now().After(w.graceEnds) {
				settled = append(settled, outcome)
			}
		}
	}
	return settled, nil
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
			if _, refused := errors.AsType[*Error](err); refused {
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
