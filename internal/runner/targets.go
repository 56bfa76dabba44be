package runner

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// target is the arguments that choose minions.
type target struct {
	Target []string `salt:"tgt"`
	Type   string   `salt:"tgt_type"`
}

func (t target) call(function string) client.Call {
	call := client.Call{Target: strings.Join(t.Target, " "), TargetType: t.Type, Function: function}
	if t.Type == "list" || cmp.Or(t.Type, "glob") == "glob" && len(t.Target) > 1 {
		call.Target, call.TargetType = strings.Join(t.Target, ","), "list"
	}
	return call
}

// send runs a job to its end, and returns the outcomes by id. There are none if nothing matches.
func (r *run) send(ctx context.Context, call client.Call, rollout client.Rollout) (outcomes []client.Outcome, err error) {
	call.Once = r.nextKey(ctx)
	for outcome, err := range r.master.Run(ctx, call, rollout) {
		if rpc.CodeOf(err) == pb.ErrorCode_ERROR_CODE_NO_MATCH {
			break
		} else if err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
		outcomes = append(outcomes, outcome)
	}
	slices.SortFunc(outcomes, byID)
	return outcomes, nil
}

func returned(outcome client.Outcome) bool {
	return outcome.Status == pb.OutcomeStatus_OUTCOME_STATUS_RETURNED
}

func everyone() target { return target{Target: []string{"*"}} }

// gather returns each minion's result of a call.
func (r *run) gather(ctx context.Context, call client.Call) (execution.Result, error) {
	outcomes, err := r.send(ctx, call, client.Rollout{})
	results, failed := value.NewMap(), false
	for _, outcome := range outcomes {
		results.Set(outcome.ID, outcome.Result())
		failed = failed || !outcome.Succeeded()
	}
	return execution.Result{Value: results, Retcode: codeFor(failed)}, err
}

func byID(a, b client.Outcome) int { return cmp.Compare(a.ID, b.ID) }
