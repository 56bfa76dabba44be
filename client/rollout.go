package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nuid"

	"github.com/natron-fleet/natron/bus/rpc"
	pb "github.com/natron-fleet/natron/proto"
)

// Rollout says how a call spreads over its minions. The zero value runs it on all at once.
type Rollout struct {
	// Batch is how many run it at a time: a number, or a share such as "10%".
	Batch string
	// BatchWait is the pause before a minion's place goes to the next.
	BatchWait time.Duration
	// FailHard starts each batch only when the whole of the last has succeeded. A minion that is not
	// connected does not stop it.
	FailHard bool
	// Subset runs the call on only this many of the connected minions, chosen at random.
	Subset int
	// Patience is as for Job.Outcomes.
	Patience time.Duration
	// OnStart, if set, is called with each job before its outcomes are read.
	OnStart func(*Job)
}

// Width returns how many of so many minions run at a time.
func (r Rollout) Width(minions int) (int, error) {
	if r.Batch == "" {
		return minions, nil
	}
	number, share := strings.CutSuffix(strings.TrimSpace(r.Batch), "%")
	size, err := strconv.ParseFloat(number, 64)
	if err != nil || !(size > 0) || !share && size != math.Trunc(size) {
		return 0, rpc.Errorf(pb.ErrorCode_ERROR_CODE_USAGE, "%q is no batch size: give a number such as 5, or a share such as 10%%", r.Batch)
	}
	if share {
		size = size * float64(minions) / 100
	}
	return max(int(min(size, float64(minions))), 1), nil
}

// Run yields one outcome for each minion, as they come, and SKIPPED for those that FailHard spared.
// Batches are separate jobs that this client starts, so none starts once it has gone.
func (c *Client) Run(ctx context.Context, call Call, how Rollout) iter.Seq2[Outcome, error] {
	if how.Batch == "" && how.Subset == 0 {
		return c.runWhole(ctx, call, how)
	}
	return func(yield func(Outcome, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		r := &rollout{client: c, call: call, how: how, reports: make(chan report)}
		defer r.jobs.Wait()
		defer cancel()
		if err := r.run(ctx, func(outcome Outcome) bool { return yield(outcome, nil) }); err != nil {
			yield(Outcome{}, err)
		}
	}
}

func (c *Client) runWhole(ctx context.Context, call Call, how Rollout) iter.Seq2[Outcome, error] {
	return func(yield func(Outcome, error) bool) {
		job, err := c.Start(ctx, call)
		if err != nil {
			yield(Outcome{}, err)
			return
		}
		defer job.Close()
		if how.OnStart != nil {
			how.OnStart(job)
		}
		job.Outcomes(ctx, how.Patience)(yield)
	}
}

type rollout struct {
	client *Client
	call   Call
	how    Rollout

	// ahead has the minions whose turn has not come, and wanted how many of them are still to run.
	ahead  []string
	wanted int
	// busy counts the places that are taken, and unsettled the minions in them that have no outcome yet.
	busy, unsettled int
	jobs            sync.WaitGroup
	reports         chan report
}

// report is an outcome, an error or, with neither, a place that has come free.
type report struct {
	outcome *Outcome
	err     error
}

func (r *rollout) run(ctx context.Context, yield func(Outcome) bool) error {
	width, err := r.plan(ctx)
	if err != nil {
		return err
	}
	for failed := false; r.unsettled > 0 || !failed && r.wanted > 0 && len(r.ahead) > 0; {
		if !failed && (r.busy == 0 || !r.how.FailHard) {
			if err := r.start(ctx, min(width-r.busy, r.wanted, len(r.ahead))); err != nil {
				return err
			}
		}
		var next report
		select {
		case <-ctx.Done():
			return ctx.Err()
		case next = <-r.reports:
		}
		if next.err != nil {
			return next.err
		}
		if next.outcome == nil {
			r.busy--
			continue
		}
		away := r.settle(ctx, next.outcome)
		failed = failed || r.how.FailHard && !away && !next.outcome.Succeeded()
		// Another takes its place in a subset, if there is one left.
		if away && r.how.Subset > 0 && len(r.ahead) > r.wanted {
			r.wanted++
		} else if !yield(*next.outcome) {
			return nil
		}
	}
	for _, id := range r.ahead[:min(r.wanted, len(r.ahead))] {
		if !yield(Outcome{ID: id, Status: pb.OutcomeStatus_OUTCOME_STATUS_SKIPPED}) {
			break
		}
	}
	return nil
}

func (r *rollout) plan(ctx context.Context) (width int, err error) {
	if r.how.Subset < 0 {
		return 0, rpc.Errorf(pb.ErrorCode_ERROR_CODE_USAGE, "a subset cannot have %d minions", r.how.Subset)
	}
	if r.ahead, err = r.client.Match(ctx, r.call); err != nil {
		return 0, err
	}
	if r.wanted = len(r.ahead); r.how.Subset > 0 {
		// A repeated call must choose the same ones.
		seed := sha256.Sum256([]byte(cmp.Or(r.call.Once, nuid.Next())))
		rand.New(rand.NewChaCha8(seed)).Shuffle(len(r.ahead), func(i, j int) { r.ahead[i], r.ahead[j] = r.ahead[j], r.ahead[i] })
		r.wanted = min(r.wanted, r.how.Subset)
	}
	return r.how.Width(r.wanted)
}

// start gives the next minions their turn.
func (r *rollout) start(ctx context.Context, count int) error {
	if count <= 0 {
		return nil
	}
	// Batches fall differently each time, so a call that may be repeated is one job for each minion.
	together := count
	if r.call.Once != "" {
		together = 1
	}
	for ids := range slices.Chunk(r.ahead[:count], together) {
		call := r.call
		if call.Target, call.TargetType = strings.Join(ids, ","), "list"; call.Once != "" {
			call.Once += "/" + call.Target
		}
		job, err := r.client.Start(ctx, call)
		if err != nil {
			return fmt.Errorf("starting on %.200s: %w", call.Target, err)
		}
		if r.how.OnStart != nil {
			r.how.OnStart(job)
		}
		r.busy, r.unsettled = r.busy+len(job.Minions), r.unsettled+len(job.Minions)
		r.jobs.Go(func() {
			defer job.Close()
			for outcome, err := range job.Outcomes(ctx, r.how.Patience) {
				r.send(ctx, report{&outcome, err})
			}
		})
	}
	r.ahead, r.wanted = r.ahead[count:], r.wanted-count
	return nil
}

// settle frees a minion's place, and reports whether it was away.
func (r *rollout) settle(ctx context.Context, outcome *Outcome) (away bool) {
	r.unsettled--
	if away = outcome.Status == pb.OutcomeStatus_OUTCOME_STATUS_NOT_CONNECTED; away || r.how.BatchWait <= 0 {
		r.busy--
	} else {
		time.AfterFunc(r.how.BatchWait, func() { r.send(ctx, report{}) })
	}
	return away
}

func (r *rollout) send(ctx context.Context, next report) {
	select {
	case r.reports <- next:
	case <-ctx.Done():
	}
}
