package runner

import (
	"context"

	"github.com/natron-fleet/natron/internal/execution"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func (r *run) reactorRunners() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.Define("reactor.list", "Lists the reactor's tag patterns, each with its files.", r.listReactors),
		execution.DefineWithCode("reactor.status", "Shows the reactor's rules, and counts the events that are waiting or in progress.", r.reactorStatus),
	}}
}

func rulesOf(status *pb.ReactorStatus) *value.List {
	rules := value.NewList()
	for _, rule := range status.GetRules() {
		rules.Items = append(rules.Items, value.MapOf(value.Pair(rule.GetTag(), value.Strings(rule.GetFiles()))))
	}
	return rules
}

func (r *run) listReactors(ctx context.Context, _ *execution.Host, _ struct{ execution.Rest }) (value.Value, error) {
	status, err := r.master.ReactorStatus(ctx)
	return rulesOf(status), err
}

func (r *run) reactorStatus(ctx context.Context, _ *execution.Host, _ struct{}) (execution.Result, error) {
	status, err := r.master.ReactorStatus(ctx)
	shown := value.MapOf(value.Pair("rules", rulesOf(status)), value.Pair("waiting", value.Int(status.GetWaiting())), value.Pair("in_progress", value.Int(status.GetInProgress())))
	if status.GetError() != "" {
		shown.Set("Error", value.String(status.GetError()))
	}
	return execution.Result{Value: shown, Retcode: codeFor(status.GetError() != "")}, err
}
