// Package state has the functions that apply states and show what they compile to.
//
// Their return codes are Salt's: 1 if the states do not compile, 2 if one failed, and 5 if the pillar
// does not render. With 1 and 5 the result is a list of messages, and nothing has been applied.
package state

import (
	"context"
	"errors"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/state"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions.
func Module() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.DefineWithCode("state.apply", "Applies the named SLS files or, with none, those of the top file.", apply),
		execution.DefineWithCode("state.highstate", "Applies the SLS files that the top file gives this minion.", highstate),
		execution.DefineWithCode("state.sls", "Applies the named SLS files.", sls),
		execution.DefineWithCode("state.sls_id", "Applies one ID of the named SLS files, after its requisites.", slsID),
		execution.DefineWithCode("state.top", "Applies the SLS files that another top file gives this minion.", otherTop),
		execution.DefineWithCode("state.single", "Applies one state, given by its function and arguments.", single),
		execution.DefineWithCode("state.test", "Is state.apply with test=True.", dryRun),
		execution.DefineWithCode("state.show_sls", "Returns the declarations of the named SLS files.", showSLS),
		execution.DefineWithCode("state.show_low_sls", "Returns the states of the named SLS files in order, before extend, exclude, use and the _in requisites.", showLowSLS),
		execution.DefineWithCode("state.show_highstate", "Returns the declarations that the top file gives this minion.", showHighstate),
		execution.DefineWithCode("state.show_lowstate", "Returns the states of a highstate in order.", showLowstate),
		execution.DefineWithCode("state.show_states", "Lists the SLS files whose states a highstate has.", showStates),
		execution.DefineWithCode("state.show_top", "Lists the SLS names that the top file gives this minion, by environment.", showTop),
	}}
}

type named struct {
	Mods []string `salt:"mods"`
	options
}

func apply(ctx context.Context, host *execution.Host, p named) (execution.Result, error) {
	if len(splitNames(p.Mods)) == 0 {
		return highstate(ctx, host, p.options)
	}
	return sls(ctx, host, p)
}

func dryRun(ctx context.Context, host *execution.Host, p named) (execution.Result, error) {
	p.Test = new(true)
	return apply(ctx, host, p)
}

func highstate(ctx context.Context, host *execution.Host, o options) (execution.Result, error) {
	return o.locked(ctx, host, func(j job) (execution.Result, error) { return j.runTop("") })
}

func otherTop(ctx context.Context, host *execution.Host, p struct {
	File string `salt:"topfn"`
	options
}) (execution.Result, error) {
	if p.File == "" {
		return execution.Result{}, errors.New("needs a top file, as in: state.top other_top.sls")
	}
	return p.locked(ctx, host, func(j job) (execution.Result, error) { return j.runTop(p.File) })
}

func sls(ctx context.Context, host *execution.Host, p named) (execution.Result, error) {
	return p.locked(ctx, host, func(j job) (execution.Result, error) { return j.runNamed(p.Mods, "") })
}

func slsID(ctx context.Context, host *execution.Host, p struct {
	ID string `salt:"id_"`
	named
}) (execution.Result, error) {
	if p.ID == "" {
		return execution.Result{}, errors.New("needs an ID and its SLS, as in: state.sls_id nginx-config nginx")
	}
	return p.locked(ctx, host, func(j job) (execution.Result, error) { return j.runNamed(p.Mods, p.ID) })
}

// single reads only these of a run's options, since any other name may be an argument of the state.
func single(ctx context.Context, host *execution.Host, p struct {
	Function  string      `salt:"fun"`
	Name      value.Entry `salt:"name"`
	Test      *bool       `salt:"test"`
	Queue     *bool       `salt:"queue"`
	Env       string      `salt:"saltenv"`
	PillarEnv string      `salt:"pillarenv"`
	Pillar    *value.Map  `salt:"pillar"`
	execution.Rest
}) (execution.Result, error) {
	if len(p.Args) > 0 {
		return execution.Result{}, errors.New("the state's arguments are written NAME=VALUE")
	}
	if p.Name.Value != nil {
		p.Kwargs.SetEntry(p.Name)
	}
	o := options{Test: p.Test, Queue: p.Queue, Env: p.Env, PillarEnv: p.PillarEnv, Pillar: p.Pillar}
	return o.locked(ctx, host, func(j job) (execution.Result, error) {
		low, err := state.Single(p.Function, j.host.Env, p.Kwargs)
		if err != nil {
			return execution.Result{}, err
		}
		return j.run([]*state.Low{low}, "")
	})
}
