package runner

import (
	"context"
	"errors"
	"strings"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func (r *run) mineRunners() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.Define("mine.get", "Returns what the minions of a target have stored under a name, by id.", r.getMine),
		execution.DefineWithCode("mine.update", "Has minions bring their part of the mine up to date.", r.updateMine),
	}}
}

func (r *run) getMine(ctx context.Context, _ *execution.Host, p struct {
	Target []string `salt:"tgt"`
	Names  []string `salt:"fun"`
	Type   string   `salt:"tgt_type"`
}) (value.Value, error) {
	if len(p.Target) == 0 || len(p.Names) == 0 {
		return nil, errors.New("needs a target and a name, as in: mine.get '*' network.ip_addrs")
	}
	return r.master.Mine(ctx, target{p.Target, p.Type}.call(strings.Join(p.Names, ",")))
}

func (r *run) updateMine(ctx context.Context, _ *execution.Host, p struct {
	target
	Clear     value.Entry `salt:"clear"`
	Functions value.Entry `salt:"mine_functions"`
}) (execution.Result, error) {
	if len(p.Target) == 0 {
		return execution.Result{}, errors.New("needs a target, as in: mine.update '*'")
	}
	call := p.call("mine.update")
	call.Kwargs = given(p.Clear, p.Functions)
	return r.gather(ctx, call)
}

// readMine is the mine as the master's templates see it.
func (r *run) readMine(ctx context.Context, request *pb.MineRequest) (*value.Map, error) {
	query := request.GetQuery()
	if query == nil {
		return nil, errors.New("the master has no part in the mine: run this on a minion, with salt.function")
	}
	found, err := r.master.Mine(ctx, client.Call{
		Target: query.GetTarget(), TargetType: query.GetTargetType(), Delimiter: query.GetDelimiter(), Function: strings.Join(query.GetNames(), ","),
	})
	if err == nil && query.GetByName() && len(query.GetNames()) == 1 {
		found = value.MapOf(value.Pair(query.GetNames()[0], found))
	}
	return found, err
}
