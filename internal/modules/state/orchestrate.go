package state

import (
	"context"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/state"
	"github.com/natron-fleet/natron/value"
)

// Orchestration is the arguments of the runners that apply or show SLS files on the master, in Salt's order.
type Orchestration struct {
	Mods      []string    `salt:"mods"`
	Env       string      `salt:"saltenv"`
	Test      *bool       `salt:"test"`
	Exclude   value.Entry `salt:"exclude"`
	Pillar    *value.Map  `salt:"pillar"`
	PillarEnv string      `salt:"pillarenv"`
}

func (o Orchestration) named() named {
	return named{o.Mods, options{Env: o.Env, Test: o.Test, Exclude: o.Exclude, Pillar: o.Pillar, PillarEnv: o.PillarEnv}}
}

// Apply is state.sls, except that it waits for no other run.
func (o Orchestration) Apply(ctx context.Context, host *execution.Host, engine state.Orchestration) (execution.Result, error) {
	return o.named().start(ctx, host, func(j job) (execution.Result, error) {
		j.runner.Orchestration = engine
		return j.runNamed(o.Mods, "")
	})
}

// Show is state.show_sls.
func (o Orchestration) Show(ctx context.Context, host *execution.Host) (execution.Result, error) {
	return showSLS(ctx, host, o.named())
}
