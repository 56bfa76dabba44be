package runner

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/version"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func (r *run) manageRunners() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.Define("manage.status", "Pings minions, and lists them as up or down.", r.status),
		execution.Define("manage.up", "Lists the minions that answer a ping.", r.up),
		execution.Define("manage.down", "Lists the minions that answer no ping. `removekeys` deletes their keys.", r.down),
		execution.Define("manage.present", "Lists the minions that are connected, and sends them nothing.", r.presence(true)),
		execution.Define("manage.alived", "Is manage.present.", r.presence(true)),
		execution.Define("manage.not_present", "Lists the accepted minions that are not connected.", r.presence(false)),
		execution.Define("manage.not_alived", "Is manage.not_present.", r.presence(false)),
		execution.Define("manage.versions", "Sorts the minions by whether they have the master's version.", r.versions),
	}}
}

type pinging struct {
	target
	Timeout time.Duration `salt:"timeout"`
	// Meaningless is how long Salt waits for its question whether a job still runs.
	Meaningless value.Entry `salt:"gather_job_timeout"`
}

func (r *run) ping(ctx context.Context, p pinging) (up, down []string, err error) {
	if len(p.Target) == 0 {
		p.target = everyone()
	}
	outcomes, err := r.send(ctx, p.call("test.ping"), client.Rollout{Patience: p.Timeout})
	for _, outcome := range outcomes {
		if returned(outcome) {
			up = append(up, outcome.ID)
		} else {
			down = append(down, outcome.ID)
		}
	}
	return up, down, err
}

func (r *run) status(ctx context.Context, _ *execution.Host, p struct {
	Output value.Entry `salt:"output"`
	pinging
}) (value.Value, error) {
	up, down, err := r.ping(ctx, p.pinging)
	return value.MapOf(value.Pair("up", value.Strings(up)), value.Pair("down", value.Strings(down))), err
}

func (r *run) up(ctx context.Context, _ *execution.Host, p pinging) (value.Value, error) {
	up, _, err := r.ping(ctx, p)
	return value.Strings(up), err
}

func (r *run) down(ctx context.Context, _ *execution.Host, p struct {
	RemoveKeys bool `salt:"removekeys"`
	pinging
}) (value.Value, error) {
	// Listed before the ping, a key that is accepted or replaced during it is left alone.
	keys, err := r.master.Keys(ctx, "")
	if err != nil {
		return nil, err
	}
	_, down, err := r.ping(ctx, p.pinging)
	if err == nil && p.RemoveKeys {
		_, err = r.master.DeleteKeys(ctx, slices.DeleteFunc(keys, func(key *pb.MinionKey) bool {
			_, isDown := slices.BinarySearch(down, key.GetId())
			return !isDown
		}))
	}
	return value.Strings(down), err
}

type presenceArguments struct {
	Subset []string `salt:"subset"`
	ShowIP bool     `salt:"show_ip"`
}

func (r *run) presence(wanted bool) func(context.Context, *execution.Host, presenceArguments) (value.Value, error) {
	return func(ctx context.Context, _ *execution.Host, p presenceArguments) (value.Value, error) {
		if p.ShowIP {
			return nil, errors.New("show_ip is not supported: use `natron exec '*' network.ip_addrs`")
		}
		present, err := r.master.Presence(ctx)
		if err != nil {
			return nil, err
		}
		accepted, err := r.master.Keys(ctx, "")
		slices.Sort(present)
		subset := split(p.Subset)
		var ids []string
		for _, key := range accepted {
			if _, is := slices.BinarySearch(present, key.GetId()); is == wanted && (p.Subset == nil || slices.Contains(subset, key.GetId())) {
				ids = append(ids, key.GetId())
			}
		}
		return value.Strings(ids), err
	}
}

func (r *run) versions(ctx context.Context, _ *execution.Host, _ struct{}) (value.Value, error) {
	outcomes, err := r.send(ctx, everyone().call("test.version"), client.Rollout{})
	own := value.String(version.String())
	sorted := value.MapOf(value.Pair("Master", own))
	for _, outcome := range outcomes {
		switch {
		case !outcome.Succeeded():
			sorted.Branch("Minion offline").Set(outcome.ID, value.Bool(false))
		case outcome.Value == own:
			sorted.Branch("Up to date").Set(outcome.ID, own)
		default:
			sorted.Branch("Minion requires update").Set(outcome.ID, outcome.Value)
		}
	}
	return sorted, err
}
