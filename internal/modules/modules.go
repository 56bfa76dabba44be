// Package modules holds the execution functions, such as test.ping and cmd.run.
package modules

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/natron-fleet/natron/value"
)

// Host is the minion that functions run on.
type Host struct {
	// Grains returns the minion's grains, which the caller may change.
	Grains func() *value.Map
}

// Result is what a function returned.
type Result struct {
	Value   value.Value
	Retcode int
}

// function binds its arguments and runs.
type function func(ctx context.Context, host Host, args []value.Value, kwargs *value.Map) (Result, error)

func functions() map[string]function {
	return map[string]function{
		"cmd.run":      bound(cmdRun),
		"grains.items": bound(grainsItems),
		"test.ping":    bound(testPing),
	}
}

// Call runs a function by name.
func (h Host) Call(ctx context.Context, name string, args []value.Value, kwargs *value.Map) (Result, error) {
	table := functions()
	if run := table[name]; run != nil {
		return run(ctx, h, args, kwargs)
	}
	if meant, ok := value.Suggest(name, slices.Sorted(maps.Keys(table))); ok {
		return Result{}, fmt.Errorf("'%s' is not available. Did you mean '%s'?", name, meant)
	}
	return Result{}, fmt.Errorf("'%s' is not available", name)
}

// bound makes a function of one whose parameters are the fields of a struct, in order.
func bound[Parameters any](run func(context.Context, Host, Parameters) (Result, error)) function {
	return func(ctx context.Context, host Host, args []value.Value, kwargs *value.Map) (Result, error) {
		var parameters Parameters
		names := value.Names(parameters)
		if len(args) > len(names) {
			return Result{}, fmt.Errorf("takes at most %d arguments, and got %d", len(names), len(args))
		}
		named := kwargs.Clone()
		for i, arg := range args {
			if _, twice := named.Get(names[i]); twice {
				return Result{}, fmt.Errorf("got %s twice: by position and by name", names[i])
			}
			named.Set(names[i], arg)
		}
		for entry := range named.All() {
			if name := entry.KeyText(); !slices.Contains(names, name) {
				if meant, ok := value.Suggest(name, names); ok {
					return Result{}, fmt.Errorf("has no argument %q; did you mean %q?", name, meant)
				}
				return Result{}, fmt.Errorf("has no argument %q", name)
			}
		}
		if err := value.Decode(named, &parameters); err != nil {
			return Result{}, err
		}
		return run(ctx, host, parameters)
	}
}

func testPing(context.Context, Host, struct{}) (Result, error) {
	return Result{Value: value.Bool(true)}, nil
}

func grainsItems(_ context.Context, host Host, _ struct{}) (Result, error) {
	return Result{Value: host.Grains()}, nil
}
