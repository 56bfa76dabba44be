package reactor

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/internal/reactor/reaction"
	"github.com/natron-fleet/natron/value"
)

const (
	// attempts is how often a request that no master has answered is sent, a second apart.
	attempts = 60
	// callerLimit bounds a function that runs on the master.
	callerLimit = time.Hour
)

// start returns once a job or a runner has started, or any other function has ended.
func (r *Reactor) start(ctx context.Context, e *event, call reaction.Call) error {
	file := call.Pos.File
	if streams.Clustered(r.JetStream) {
		file = "" // Masters may keep a file at different paths, and an event's calls have distinct IDs.
	}
	once := fmt.Sprintf("reactor-%.16x", sha256.Sum256(fmt.Appendf(nil, "%s %d %q %q %s %q", e.stream, e.sequence, file, call.ID, call.Client, call.Function)))
	onMaster := client.MasterCall{Wheel: call.Client == reaction.Wheel, Function: call.Function, Args: call.Args, Kwargs: call.Kwargs, Once: once}
	slots := r.atOnce
	if call.Client == reaction.Runner || call.Client == reaction.Caller {
		slots = r.runners
	}
	if err := slots.Acquire(ctx, 1); err != nil {
		return err
	}
	if call.Client == reaction.Runner {
		return r.startRunner(ctx, e, call, onMaster)
	}
	defer slots.Release(1)
	switch call.Client {
	case reaction.Local:
		return r.startJob(ctx, call, once, e.settings.QueueFor)
	case reaction.Caller:
		return r.callHere(ctx, call)
	default:
		return r.awaitRun(ctx, onMaster)
	}
}

func (r *Reactor) startJob(ctx context.Context, call reaction.Call, once string, queueFor time.Duration) error {
	job := client.Call{Target: call.Target, TargetType: call.TargetType, Delimiter: call.Delimiter, Function: call.Function, Once: once, QueueFor: queueFor}
	job.Args, job.Kwargs = call.JobArguments()
	return insist(ctx, func() error {
		started, err := r.Client.Start(ctx, job)
		if err != nil {
			return fmt.Errorf("tgt %.300q: %w", call.Target, err)
		}
		started.Close()
		return nil
	})
}

// startRunner gives the runner's slot back when it has ended.
func (r *Reactor) startRunner(ctx context.Context, e *event, call reaction.Call, run client.MasterCall) error {
	err := insist(ctx, func() error {
		_, err := r.Client.StartRunner(ctx, run)
		return err
	})
	if err != nil {
		r.runners.Release(1)
		return err
	}
	e.runs.Go(func() {
		defer r.runners.Release(1)
		r.failCall(ctx, e, call, r.awaitRun(ctx, run))
	})
	return nil
}

func (r *Reactor) awaitRun(ctx context.Context, run client.MasterCall) error {
	var result client.RunnerResult
	err := insist(ctx, func() (err error) {
		result, err = r.Client.Runner(ctx, run)
		return err
	})
	if err != nil || result.Retcode == 0 {
		return err
	}
	// Any other result may hold a secret, as the changes of a state can.
	if _, isText := result.Value.(value.String); isText || strings.HasPrefix(run.Function, "cloud.") {
		return fmt.Errorf("run %s failed: %s", result.JID, value.Text(result.Value))
	}
	return fmt.Errorf("run %[1]s failed; see `natron run jobs.lookup_jid %[1]s`", result.JID)
}

func (r *Reactor) callHere(ctx context.Context, call reaction.Call) error {
	ctx, cancel := context.WithTimeout(ctx, callerLimit)
	defer cancel()
	host, err := NewHost(r.Settings, r.roots, r.Table, r.Log)
	if err != nil {
		return err
	}
	result, err := host.Call(ctx, call.Function, call.Args, call.Kwargs)
	if err == nil && result.Retcode != 0 {
		return fmt.Errorf("it ended with the code %d", result.Retcode)
	}
	return err
}

// insist repeats a request until a master has accepted or refused it.
func insist(ctx context.Context, request func() error) error {
	for attempt := 1; ; attempt++ {
		err := request()
		// A master that says it is busy, as one with a full disk does, is waited for.
		if _, answered := errors.AsType[*client.Error](err); err == nil || rpc.IsRefusal(err) || !answered && attempt >= attempts {
			return err
		}
		if err := process.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}
