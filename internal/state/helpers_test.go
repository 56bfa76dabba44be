package state_test

import (
	"context"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/internal/modules/cmd"
	"github.com/natron-fleet/natron/internal/modules/module"
	"github.com/natron-fleet/natron/internal/modules/state"
	"github.com/natron-fleet/natron/internal/modules/test"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/value"
)

// probes has states with the kinds of arguments and faults that the runner must deal with.
func probes() execution.Module {
	type arguments struct {
		Mode string `salt:"mode"`
	}
	return execution.Module{States: []*execution.State{
		execution.DefineState("probe.plain", "", func(_ context.Context, host *execution.Host, a arguments) (execution.Outcome, error) {
			return execution.Outcome{Comment: host.Env + " " + a.Mode}, nil
		}).Ignoring("win_owner").Refusing("selinux"),
		execution.DefineState("probe.requires", "", func(_ context.Context, host *execution.Host, _ struct{}) (execution.Outcome, error) {
			return execution.Outcome{Comment: strings.Join(host.Required("test"), " and ")}, nil
		}),
		execution.DefineState("probe.panics", "", func(context.Context, *execution.Host, struct{}) (execution.Outcome, error) {
			panic("out of range")
		}),
	}}
}

func newHost(t *testing.T, files map[string]string) *execution.Host {
	host := executiontest.New(t, executiontest.Options{
		Files: files, Modules: []func() execution.Module{cmd.Module, module.Module, state.Module, test.Module, probes},
	})
	host.Render = render.Template
	return host
}

type outcome struct{ execution.Result }

func call(ctx context.Context, t *testing.T, host *execution.Host, function string, words ...string) outcome {
	t.Helper()
	args, kwargs := value.ParseArguments(words, nil)
	result, err := host.Call(ctx, function, args, kwargs)
	if err != nil {
		t.Error(err)
	}
	return outcome{result}
}

func apply(t *testing.T, host *execution.Host, words ...string) outcome {
	t.Helper()
	return call(t.Context(), t, host, "state.apply", words...)
}

func (o outcome) ids() (ids []string) {
	results, _ := o.Value.(*value.Map)
	for e := range results.All() {
		ids = append(ids, strings.Split(e.KeyText(), "_|-")[1])
	}
	return ids
}

// brief gives the IDs in run order, marked + if changed, ! if failed and ? if pending.
func (o outcome) brief() string {
	results, ok := o.Value.(*value.Map)
	if !ok {
		return value.Text(o.Value)
	}
	ids := o.ids()
	for i, e := range results.Entries() {
		changes, _ := value.Traverse(e.Value, "changes", "")
		switch result, _ := value.Traverse(e.Value, "result", ""); {
		case result == value.None{}:
			ids[i] += "?"
		case result == value.Bool(false):
			ids[i] += "!"
		case value.Truthy(changes):
			ids[i] += "+"
		}
	}
	return strings.Join(ids, " ")
}

func (o outcome) mustMention(t *testing.T, mentions ...string) {
	t.Helper()
	for _, mention := range mentions {
		if text := strings.ReplaceAll(value.Text(o.Value), `\'`, "'"); !strings.Contains(text, mention) {
			t.Errorf("no %q in %s", mention, text)
		}
	}
}
