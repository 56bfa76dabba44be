package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/internal/execution"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Cache is what the master knows of its minions without asking them. It checks no role: whoever may
// call a runner may ask the minions for the same.
type Cache interface {
	Grains(id string) (assigned, reported *value.Map, accepted bool)
	Pillar(ctx context.Context, id, env string) (*value.Map, error)
	MineOf(id string) (*value.Map, error)
}

func (r *run) cacheRunners() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		r.caching("cache.grains", "Returns the grains that minions last reported, with the assigned ones over them.", r.cachedGrains),
		r.caching("cache.pillar", "Renders the pillars of minions, connected or not.", func(ctx context.Context, id string) (*value.Map, error) {
			return r.Cache.Pillar(ctx, id, "")
		}),
		r.caching("cache.mine", "Returns all that minions have stored in the mine.", func(_ context.Context, id string) (*value.Map, error) {
			return r.Cache.MineOf(id)
		}),
		execution.Define("pillar.show_pillar", "Renders the pillar of one accepted minion, connected or not.", r.showPillar),
	}}
}

// caching defines a runner that reads something for each minion of a target. One failure spoils no other's.
func (r *run) caching(name, doc string, read func(ctx context.Context, id string) (*value.Map, error)) *execution.Function {
	return execution.DefineWithCode(name, doc, func(ctx context.Context, _ *execution.Host, p target) (execution.Result, error) {
		if len(p.Target) == 0 {
			return execution.Result{}, fmt.Errorf("needs a target, as in: %s 'web*'", name)
		}
		ids, err := r.master.Match(ctx, p.call(""))
		if err != nil && rpc.CodeOf(err) != pb.ErrorCode_ERROR_CODE_NO_MATCH {
			return execution.Result{}, err
		}
		found, failed := value.NewMap(), false
		for _, id := range ids {
			// A list may name ids that have no key.
			if _, _, accepted := r.Cache.Grains(id); !accepted {
				continue
			}
			data, err := read(ctx, id)
			if ctx.Err() != nil {
				return execution.Result{}, ctx.Err()
			} else if err != nil {
				data, failed = value.MapOf(value.Pair("_errors", value.Strings([]string{err.Error()}))), true
			}
			found.Set(id, data)
		}
		return execution.Result{Value: found, Retcode: codeFor(failed)}, nil
	})
}

func (r *run) cachedGrains(_ context.Context, id string) (*value.Map, error) {
	assigned, reported, _ := r.Cache.Grains(id)
	return value.MapOf(slices.Concat(reported.Entries(), assigned.Entries(), []value.Entry{value.Pair("id", value.String(id))})...), nil
}

func (r *run) showPillar(ctx context.Context, _ *execution.Host, p struct {
	ID  string `salt:"minion"`
	Env string `salt:"pillarenv"`
	// Meaningless is the environment of states, which chooses no pillar.
	Meaningless value.Entry `salt:"saltenv"`
}) (value.Value, error) {
	if p.ID == "" {
		return nil, errors.New("needs a minion's id, as in: pillar.show_pillar web1")
	}
	return r.Cache.Pillar(ctx, p.ID, p.Env)
}
