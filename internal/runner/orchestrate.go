package runner

import (
	"context"
	"fmt"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/execution"
	states "github.com/natron-fleet/natron/internal/modules/state"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/internal/state"
	"github.com/natron-fleet/natron/value"
)

func (r *run) stateRunners() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.DefineWithCode("state.orchestrate", "Applies SLS files on the master, whose `salt` states direct the minions.", r.orchestrate),
		execution.DefineWithCode("state.orch", "Is state.orchestrate.", r.orchestrate),
		execution.DefineWithCode("state.sls", "Is state.orchestrate.", r.orchestrate),
		execution.DefineWithCode("state.orchestrate_show_sls", "Returns the declarations of an orchestration.", r.showOrchestration),
		execution.DefineWithCode("state.orch_show_sls", "Is state.orchestrate_show_sls.", r.showOrchestration),
	}}
}

func (r *run) orchestrate(ctx context.Context, _ *execution.Host, p states.Orchestration) (execution.Result, error) {
	host, err := r.orchestrationHost()
	if err != nil {
		return execution.Result{}, err
	}
	engine := state.Orchestration{Around: r.step, Parallel: "salt"}
	if !r.IsAdmin(r.user) {
		engine.Confinement = fmt.Sprintf("%s is no admin, and so may orchestrate only with salt and test states that have no commands for guards", r.user)
	}
	result, err := p.Apply(guarded(ctx, p), host, engine)
	code := codeFor(result.Retcode != 0 || ctx.Err() != nil)
	return execution.Result{Retcode: code, Value: value.MapOf(
		value.Pair("data", value.MapOf(value.Pair(r.id, result.Value))), value.Pair("outputter", value.String("highstate")), value.Pair("retcode", value.Int(code)),
	)}, err
}

func (r *run) showOrchestration(ctx context.Context, _ *execution.Host, p states.Orchestration) (execution.Result, error) {
	host, err := r.orchestrationHost()
	if err != nil {
		return execution.Result{}, err
	}
	result, err := p.Show(guarded(ctx, p), host)
	return execution.Result{Value: value.MapOf(value.Pair(r.id, result.Value)), Retcode: codeFor(result.Retcode != 0)}, err
}

// guarded distrusts the pillar that was passed in, which may hold what a minion put in an event.
func guarded(ctx context.Context, p states.Orchestration) context.Context {
	if p.Pillar == nil {
		return ctx
	}
	return render.Guarded(ctx, p.Pillar)
}

// orchestrationModule is what an orchestration has besides a minion's functions.
func (r *run) orchestrationModule() execution.Module {
	const meaningless = "ret ret_config ret_kwargs concurrent orchestration_jid"
	return execution.Module{
		Functions: []*execution.Function{
			r.calling("saltutil.runner", "Returns the result of a runner.", bus.OpRunner),
			r.calling("saltutil.wheel", "Returns the result of a wheel function, under `return`.", bus.OpWheel),
		},
		States: []*execution.State{
			execution.DefineState("salt.state", "Applies states on minions.", r.applyStates).Ignoring(meaningless).Refusing("ssh roster"),
			execution.DefineState("salt.function", "Runs a function on minions.", r.runFunction).Ignoring(meaningless).Refusing("ssh roster fail_function"),
			r.callState("salt.runner", "Runs a runner, with any further arguments.", bus.OpRunner, "Runner"),
			r.callState("salt.wheel", "Runs a wheel function, with any further arguments.", bus.OpWheel, "Wheel"),
			execution.DefineState("salt.wait_for_event", "Waits for an event from each of some ids.", r.waitForEvent).Ignoring("node"),
		},
	}
}
