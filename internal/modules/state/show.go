package state

import (
	"context"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/state"
	"github.com/natron-fleet/natron/value"
)

func showSLS(ctx context.Context, host *execution.Host, p named) (execution.Result, error) {
	return p.start(ctx, host, func(j job) (execution.Result, error) { return showHigh(j.loadNamed(p.Mods)) })
}

func showHighstate(ctx context.Context, host *execution.Host, o options) (execution.Result, error) {
	return o.start(ctx, host, func(j job) (execution.Result, error) { return showHigh(j.loadTop("")) })
}

func showHigh(high *state.High, err error) (execution.Result, error) {
	if err != nil {
		return execution.Result{}, err
	}
	return execution.Result{Value: high.Value()}, nil
}

func showLowSLS(ctx context.Context, host *execution.Host, p named) (execution.Result, error) {
	return p.start(ctx, host, func(j job) (execution.Result, error) {
		high, err := j.loadNamed(p.Mods)
		if err != nil {
			return execution.Result{}, err
		}
		return showLow(high.Low())
	})
}

func showLowstate(ctx context.Context, host *execution.Host, o options) (execution.Result, error) {
	return o.start(ctx, host, func(j job) (execution.Result, error) { return showLow(j.compile(j.loadTop(""))) })
}

func showLow(lows []*state.Low, err error) (execution.Result, error) {
	list := value.NewList()
	for _, low := range lows {
		list.Items = append(list.Items, low.Value())
	}
	return execution.Result{Value: list}, err
}

func showStates(ctx context.Context, host *execution.Host, o options) (execution.Result, error) {
	return o.start(ctx, host, func(j job) (execution.Result, error) {
		lows, err := j.compile(j.loadTop(""))
		var names []string
		seen := map[string]bool{}
		for _, low := range lows {
			if !seen[low.SLS] {
				seen[low.SLS], names = true, append(names, low.SLS)
			}
		}
		return execution.Result{Value: value.Strings(names)}, err
	})
}

func showTop(ctx context.Context, host *execution.Host, o options) (execution.Result, error) {
	return o.start(ctx, host, func(j job) (execution.Result, error) {
		matched, err := j.matchTop("")
		shown := value.NewMap()
		for _, env := range matched {
			var names []string
			for _, sls := range env.SLS {
				names = append(names, sls.Name)
			}
			shown.Set(env.Name, value.Strings(names))
		}
		return execution.Result{Value: shown}, err
	})
}
