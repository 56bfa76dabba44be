package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// onMinions is the arguments that salt.state and salt.function share.
type onMinions struct {
	Name string `salt:"name"`
	target
	Expect    *bool         `salt:"expect_minions"`
	MayFail   []string      `salt:"fail_minions"`
	Timeout   time.Duration `salt:"timeout"`
	Batch     string        `salt:"batch"`
	BatchWait time.Duration `salt:"batch_wait"`
	Subset    int           `salt:"subset"`
	Failhard  bool          `salt:"failhard"`
}

// direct runs a state's job. Unless the minions are expected, those that were silent become warnings.
func (r *run) direct(ctx context.Context, host *execution.Host, p onMinions, call client.Call, expected bool) (outcomes []client.Outcome, warnings []string, err error) {
	if len(p.Target) == 0 {
		return nil, nil, errors.New("tgt is missing: say which minions are meant")
	}
	sent, _, err := once(ctx, r, func() (*timestamppb.Timestamp, error) { return timestamppb.Now(), nil })
	if err != nil {
		return nil, nil, err
	}
	own := scopeOf(ctx)
	always, _ := host.Options.Get("failhard")
	all, err := r.send(ctx, call, client.Rollout{
		Batch: p.Batch, BatchWait: p.BatchWait, Subset: p.Subset, Patience: p.Timeout, FailHard: p.Failhard || always == value.Bool(true),
		OnStart: func(job *client.Job) { own.jid = cmp.Or(own.jid, job.JID) },
	})
	own.step.Sent = sent
	for _, outcome := range all {
		own.step.Minions = append(own.step.Minions, outcome.ID)
		if returned(outcome) || *cmp.Or(p.Expect, &expected) {
			outcomes = append(outcomes, outcome)
		} else {
			warnings = append(warnings, outcome.ID+": "+value.Text(outcome.Result()))
		}
	}
	return outcomes, warnings, err
}

type stateArguments struct {
	onMinions
	Highstate bool        `salt:"highstate"`
	SLS       []string    `salt:"sls"`
	Top       string      `salt:"top"`
	Test      bool        `salt:"test"`
	AllowFail int         `salt:"allow_fail"`
	Env       value.Entry `salt:"saltenv"`
	PillarEnv value.Entry `salt:"pillarenv"`
	Pillar    value.Entry `salt:"pillar"`
	Exclude   value.Entry `salt:"exclude"`
	Queue     value.Entry `salt:"queue"`
}

func (p stateArguments) stateCall() (call client.Call, err error) {
	switch {
	case p.Highstate:
		call = p.call("state.highstate")
	case p.Top != "":
		call = p.call("state.top")
		call.Args = value.Strings([]string{p.Top})
	case len(p.SLS) > 0:
		call = p.call("state.sls")
		call.Args = value.Strings([]string{strings.Join(p.SLS, ",")})
	default:
		return call, errors.New("nothing to apply: give sls, top or `highstate: True`")
	}
	call.Kwargs = given(p.Env, p.PillarEnv, p.Pillar, p.Exclude, p.Queue)
	if p.Test {
		call.Kwargs.Set("test", value.Bool(true))
	}
	return call, nil
}

func (r *run) applyStates(ctx context.Context, host *execution.Host, p stateArguments) (execution.Outcome, error) {
	p.Test = p.Test || host.Test
	call, err := p.stateCall()
	if err != nil {
		return execution.Outcome{}, err
	}
	outcomes, warnings, err := r.direct(ctx, host, p.onMinions, call, true)
	if err != nil {
		return execution.Outcome{}, err
	}
	if len(outcomes) == 0 && (p.Expect == nil || *p.Expect) {
		return execution.Outcome{Failed: true, Comment: "No minions returned"}, nil
	}
	var failed, updated, unchanged []string
	shown := value.NewMap()
	for _, outcome := range outcomes {
		if outcome.Succeeded() && !hasChanges(outcome.Value) {
			unchanged = append(unchanged, outcome.ID)
			continue
		}
		shown.Set(outcome.ID, outcome.Result())
		if updated = append(updated, outcome.ID); !outcome.Succeeded() && !slices.Contains(split(p.MayFail), outcome.ID) {
			failed = append(failed, outcome.ID)
		}
	}
	ended := execution.Outcome{
		Warnings: warnings, Failed: len(failed) > p.AllowFail,
		Comment: "States ran successfully." + listing(" Updating %s.", updated) + listing(" No changes made to %s.", unchanged),
	}
	if ended.Failed {
		ended.Comment = listing("Run failed on minions: %s", failed)
	}
	if shown.Len() > 0 {
		ended.Changes = value.MapOf(value.Pair("out", value.String("highstate")), value.Pair("ret", shown))
		scopeOf(ctx).pending = p.Test
	}
	return ended, nil
}

func hasChanges(results value.Value) bool {
	states, _ := results.(*value.Map)
	return slices.ContainsFunc(states.Entries(), func(state value.Entry) bool {
		changes, ok := value.Traverse(state.Value, "changes", ":")
		return ok && value.Truthy(changes)
	})
}

// listing words some ids, and says nothing of none.
func listing(format string, ids []string) string {
	if len(ids) == 0 {
		return ""
	}
	return fmt.Sprintf(format, strings.Join(ids, ", "))
}

// wouldDo is the outcome of a dry run that cannot tell what would change.
func wouldDo(ctx context.Context, format string, args ...any) (execution.Outcome, error) {
	scopeOf(ctx).pending = true
	return execution.Outcome{Comment: fmt.Sprintf(format, args...)}, nil
}

func (r *run) runFunction(ctx context.Context, host *execution.Host, p struct {
	onMinions
	Args   value.Entry `salt:"arg"`
	Kwargs *value.Map  `salt:"kwarg"`
}) (execution.Outcome, error) {
	call := p.call(p.Name)
	if host.Test {
		return wouldDo(ctx, "Function %s would be executed on target %s", p.Name, call.Target)
	}
	call.Args, call.Kwargs = value.NewList(), p.Kwargs
	if words, isText := p.Args.Value.(value.String); isText {
		call.Args = value.Strings(strings.Fields(string(words)))
	} else {
		for _, arg := range p.Args.Items() {
			call.Args.AppendEntry(arg)
		}
	}
	outcomes, warnings, err := r.direct(ctx, host, p.onMinions, call, false)
	if err != nil {
		return execution.Outcome{}, err
	}
	if len(outcomes) == 0 {
		return execution.Outcome{Failed: true, Comment: "No minions responded", Warnings: warnings}, nil
	}
	var failed, all []string
	shown := value.NewMap()
	for _, outcome := range outcomes {
		shown.Set(outcome.ID, outcome.Result())
		all = append(all, outcome.ID)
		if (!outcome.Succeeded() || outcome.Value == value.Bool(false)) && !slices.Contains(split(p.MayFail), outcome.ID) {
			failed = append(failed, outcome.ID)
		}
	}
	ended := execution.Outcome{Changes: value.MapOf(value.Pair("ret", shown)), Warnings: warnings, Failed: len(failed) > 0, Comment: "Function ran successfully."}
	if ended.Failed {
		ended.Comment = fmt.Sprintf("Running function %s failed on minions: %s", p.Name, strings.Join(failed, ", "))
	}
	ended.Comment += fmt.Sprintf(" Function %s ran on %s.", p.Name, strings.Join(all, ", "))
	return ended, nil
}
