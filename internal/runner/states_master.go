package runner

import (
	"context"
	"fmt"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// onMaster is the arguments of a runner or a wheel function that an orchestration calls.
type onMaster struct {
	Name     string        `salt:"name"`
	Arg      []value.Value `salt:"arg"`
	Kwarg    *value.Map    `salt:"kwarg"`
	Envelope bool          `salt:"full_return"`
	execution.Rest
}

func (r *run) callFrom(ctx context.Context, host *execution.Host, kind kind, p onMaster) (client.RunnerResult, error) {
	kwargs := value.Merge(p.Kwarg, p.Kwargs)
	// An orchestration passes its environment on, unless the call has one.
	if _, given := kwargs.Get("saltenv"); !given && len(p.Arg) < 2 {
		if _, orchestrates := execution.NewTable(r.stateRunners).Functions()[p.Name]; orchestrates {
			kwargs.Set("saltenv", value.String(host.Env))
		}
	}
	return r.nested(ctx, kind, p.Name, value.NewList(p.Arg...), kwargs)
}

func (r *run) callState(name, doc string, kind kind, label string) *execution.State {
	return execution.DefineState(name, doc, func(ctx context.Context, host *execution.Host, p onMaster) (execution.Outcome, error) {
		if host.Test {
			return wouldDo(ctx, "%s function '%s' would be executed.", label, p.Name)
		}
		result, err := r.callFrom(ctx, host, kind, p)
		scopeOf(ctx).jid = result.JID
		ended := execution.Outcome{Changes: value.MapOf(value.Pair("return", storable(p.Name, result.Value))), Failed: result.Retcode != 0}
		if ended.Comment = fmt.Sprintf("%s function '%s' executed.", label, p.Name); ended.Failed {
			ended.Comment = fmt.Sprintf("%s function '%s' failed.", label, p.Name)
		}
		return ended, err
	})
}

func (r *run) calling(name, doc string, kind kind) *execution.Function {
	return execution.Define(name, doc, func(ctx context.Context, host *execution.Host, p onMaster) (value.Value, error) {
		result, err := r.callFrom(ctx, host, kind, p)
		switch {
		case err != nil:
			return nil, err
		case p.Envelope || kind == bus.OpWheel:
			return value.MapOf(value.Pair("jid", value.String(result.JID)), value.Pair("return", result.Value), value.Pair("success", value.Bool(result.Retcode == 0))), nil
		case result.Retcode != 0:
			return nil, fmt.Errorf("%s failed: %s", p.Name, value.Text(result.Value))
		}
		return result.Value, nil
	})
}
