package runner

import (
	"context"
	"strings"
	"time"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/value"
)

func smallRunners() execution.Module {
	runners, wheels, _ := Reference()
	functions := []*execution.Function{
		describing("doc.runner", "Describes each runner.", runners),
		describing("doc.wheel", "Describes each wheel function.", wheels),
		execution.Define("test.arg", "Returns the arguments as the master got them.", echo),
		execution.Define("test.sleep", "Waits for some seconds, 10 by default.", sleep),
	}
	all := value.NewMap()
	for kind := range strings.FieldsSeq(`cache clouds eauth_tokens engines executors fileserver grains modules output pillar proxymodules
		queues renderers returners roster runners sdb serializers states thorium tops utils wheel`) {
		all.Set(kind, value.NewList())
		functions = append(functions, syncing(kind, value.NewList()))
	}
	return execution.Module{Functions: append(functions, syncing("all", all))}
}

func syncing(kind string, nothing value.Value) *execution.Function {
	return execution.Define("saltutil.sync_"+kind, "Succeeds, since there is nothing to sync.",
		func(context.Context, *execution.Host, struct{ execution.Rest }) (value.Value, error) {
			return nothing, nil
		})
}

func describing(name, doc string, table *execution.Table) *execution.Function {
	return execution.Define(name, doc, func(context.Context, *execution.Host, struct{}) (value.Value, error) {
		docs := value.NewMap()
		for name, function := range table.Functions() {
			text := function.Doc
			if parameters := function.Parameters(); len(parameters) > 0 {
				text += "\nArguments: " + strings.Join(parameters, ", ")
			}
			docs.Set(name, value.String(text))
		}
		return value.SortKeys(docs), nil
	})
}

func echo(_ context.Context, _ *execution.Host, p struct{ execution.Rest }) (value.Value, error) {
	return value.MapOf(value.Pair("args", value.NewList(p.Args...)), value.Pair("kwargs", p.Kwargs)), nil
}

func sleep(ctx context.Context, _ *execution.Host, p struct {
	Time *time.Duration `salt:"s_time"`
}) (value.Value, error) {
	if p.Time == nil {
		p.Time = new(10 * time.Second)
	}
	return value.Bool(true), process.Sleep(ctx, *p.Time)
}
