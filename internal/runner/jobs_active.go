package runner

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func (r *run) active(ctx context.Context, _ *execution.Host, _ quiet) (value.Value, error) {
	running, err := r.running(ctx)
	if err != nil {
		return nil, err
	}
	listed := value.NewMap()
	for jid, where := range running {
		j, err := r.findJob(ctx, jid)
		if errors.Is(err, errUnknownJID) {
			// A minion can outlast the record of its job.
			j, err = where.told, nil
		}
		var returned []string
		if err := cmp.Or(err, r.Journal.Each(ctx, bus.ReturnTopic(jid, "*"), time.Time{}, func(event *pb.Event) error {
			returned = append(returned, event.GetReturn().GetId())
			return nil
		})); err != nil {
			return nil, err
		}
		described := j.describe()
		described.Set("Running", value.NewList(where.processes...))
		described.Set("Returned", value.Strings(returned))
		listed.Set(jid, described)
	}
	return value.SortKeys(listed), nil
}

// activity is where a job is under way.
type activity struct {
	// processes has a mapping for each minion, from its id to a process id.
	processes []value.Value
	// told is the job as a minion tells of it.
	told job
}

// running asks the minions and the masters what they are at work on, by jid.
func (r *run) running(ctx context.Context) (map[string]activity, error) {
	outcomes, err := r.send(ctx, everyone().call("saltutil.running"), client.Rollout{})
	if err != nil {
		return nil, err
	}
	all := map[string]activity{}
	for _, outcome := range outcomes {
		var said struct {
			Jobs []struct {
				JID      string `salt:"jid"`
				Function string `salt:"fun"`
				PID      int    `salt:"pid"`
			} `salt:"jobs"`
		}
		if !outcome.Succeeded() || value.Decode(value.MapOf(value.Pair("jobs", outcome.Value)), &said) != nil {
			continue
		}
		for _, j := range said.Jobs {
			all[j.JID] = activity{append(all[j.JID].processes, value.MapOf(value.Pair(outcome.ID, value.Int(j.PID)))), job{JobEvent: &pb.JobEvent{Fun: j.Function}}}
		}
	}
	claims, err := r.claims.list(ctx)
	for _, claim := range claims {
		if claim.alive && claim.jid != r.jid {
			all[claim.jid] = activity{processes: []value.Value{value.MapOf(value.Pair(r.id, value.Int(os.Getpid())))}}
		}
	}
	delete(all, "")
	return all, err
}

func (r *run) kill(ctx context.Context, _ *execution.Host, p struct {
	JID string `salt:"jid"`
}) (execution.Result, error) {
	j, err := r.findJob(ctx, p.JID)
	if err != nil {
		return execution.Result{}, err
	}
	if j.run == nil {
		call := target{j.GetMinions(), "list"}.call("saltutil.kill_job")
		call.Args = value.Strings([]string{p.JID})
		return r.gather(ctx, call)
	}
	held, err := r.claims.get(ctx, p.JID)
	said := "The run had ended."
	switch {
	case err != nil:
	case held.alive:
		said, err = "The run is being stopped. The jobs and creates that it has started go on.", r.claims.ask(ctx, held, "the run was killed by "+string(r.user))
	case held.exists:
		said, err = "The run had been cut short, and will not be resumed.", r.abandon(ctx, p.JID)
	}
	return execution.Result{Value: value.MapOf(value.Pair(r.id, value.String(said)))}, err
}
