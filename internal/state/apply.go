package state

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/internal/state/written"
	"github.com/natron-fleet/natron/value"
)

// call is a state whose arguments have been checked.
type call struct {
	*Low
	host     *execution.Host
	function *written.Function
	// own holds the arguments that the function gets.
	own *value.Map
	// triggers are the watched targets that have changed. A listener runs only the hook.
	triggers []*group
	listener bool
}

type triggersKey struct{}

// Triggers tells a state's OnWatch which states have changed, each as "MODULE: ID".
func Triggers(ctx context.Context) (labels []string) {
	triggers, _ := ctx.Value(triggersKey{}).([]*group)
	for _, g := range triggers {
		for _, n := range g.nodes {
			if n.hasChanges() {
				labels = append(labels, n.label())
			}
		}
	}
	return labels
}

func (r *runner) apply(ctx context.Context, n *node, triggers []*group, listener bool) work {
	low, host := n.Low, r.host
	host.Env, host.Required = cmp.Or(nameOf(low.arg("saltenv")), low.Env), n.required
	f, err := r.function(ctx, low)
	if err != nil {
		return settled(failure(err.Error()))
	}
	if listener && f.OnWatch == nil {
		return settled(failure(fmt.Sprintf("%s has nothing to do on a change, so it cannot listen; use onchanges", f.Name)))
	}
	own, warnings, err := f.Arguments(low.args, low.isGuarded(), r.Lenient)
	if err != nil {
		return settled(failure(err.Error()))
	}
	if r.runsBeside(low) {
		host = new(*host)
	}
	return func(ctx context.Context) *result {
		ended := call{Low: low, host: host, function: f, own: own, triggers: triggers, listener: listener}.withUmask(ctx)
		ended.warnings = append(warnings, ended.warnings...)
		if low.isSet("reload_grains") {
			if err := host.RefreshGrains(ctx); err != nil {
				ended.status, ended.comment = failed, "reload_grains: "+err.Error()
			}
		}
		if low.isSet("reload_pillar") {
			if err := host.RefreshPillar(ctx); err != nil {
				ended.status, ended.comment = failed, "reload_pillar: "+err.Error()
			}
		}
		return ended
	}
}

func (r *runner) function(ctx context.Context, low *Low) (*written.Function, error) {
	name := low.Module + "." + low.Function
	if f, ok := r.functions[name]; ok {
		return f, nil
	}
	found, err := r.host.Table.State(name)
	if python := r.host.RefusePython(ctx, "_states", name, err == nil); python != nil {
		return nil, value.Errorf(low.pos, "State '%s' was not found in SLS '%s': %v", name, low.SLS, python)
	} else if err != nil {
		return nil, value.Errorf(low.pos, "State '%s' was not found in SLS '%s'\nReason: %v", name, low.SLS, err)
	}
	r.functions[name] = written.NewFunction(found)
	return r.functions[name], nil
}

// retry is the argument of that name.
type retry struct {
	Attempts int           `salt:"attempts"`
	Until    bool          `salt:"until"`
	Interval time.Duration `salt:"interval"`
	Splay    time.Duration `salt:"splay"`
}

func (c call) withRetries(ctx context.Context) *result {
	wanted := c.arg("retry").Value
	if wanted == nil || wanted == (value.None{}) || wanted == value.Bool(false) {
		return c.attempt(ctx)
	}
	settings := struct {
		Retry retry `salt:"retry"`
	}{retry{Attempts: 2, Until: true, Interval: 30 * time.Second}}
	if wanted != value.Bool(true) {
		if err := value.Decode(c.args, &settings); err != nil {
			return failure(err.Error())
		}
	}
	policy, ended := settings.Retry, c.attempt(ctx)
	if c.host.Test {
		ended.comment += fmt.Sprintf("  The state would be retried every %v seconds (with a splay of up to %v seconds) "+
			"a maximum of %d times or until a result of %s is returned",
			policy.Interval.Seconds(), policy.Splay.Seconds(), policy.Attempts, value.Text(value.Bool(policy.Until)))
		return ended
	}
	var history strings.Builder
	for attempt := 1; attempt < policy.Attempts && ended.isFailure() == policy.Until; attempt++ {
		if process.Sleep(ctx, policy.Interval+rand.N(policy.Splay+1)) != nil {
			break
		}
		fmt.Fprintf(&history, "Attempt %d: Returned a result of \"%s\", with the following comment: \"%s\"\n",
			attempt, value.Text(ended.status.value()), ended.comment)
		ended = c.attempt(ctx)
	}
	ended.comment = history.String() + ended.comment
	return ended
}

// attempt asks the guards, applies the state and has check_cmd judge it.
func (c call) attempt(ctx context.Context) (ended *result) {
	defer func() {
		if fault := recover(); fault != nil {
			c.host.Log.Error("a state crashed", zap.String("id", c.ID), zap.ByteString("stack", debug.Stack()))
			ended = failure(fmt.Sprintf("An exception occurred in this state: %s crashed: %v", c.function.Name, fault))
		}
	}()
	if skipped := c.askGuards(ctx); skipped != nil {
		return skipped
	}
	if c.listener {
		ended = c.invoke(ctx, c.function.OnWatch)
	} else {
		ended = c.invoke(ctx, c.function.Apply)
		if len(c.triggers) > 0 && c.function.OnWatch != nil && ended.changes.Len() == 0 && !ended.isFailure() {
			ended = c.invoke(ctx, c.function.OnWatch)
		}
	}
	if !c.host.Test && !c.function.Takes("check_cmd") {
		c.judge(ctx, ended)
	}
	return ended
}

func (c call) invoke(ctx context.Context, run execution.StateFunc) *result {
	if user, ok := c.arg("runas").Text(); ok && !c.function.Takes("runas") {
		ctx = process.As(ctx, user)
	}
	// The function may change its arguments, and may be called again.
	outcome, err := run(context.WithValue(ctx, triggersKey{}, c.triggers), c.host, c.own.Clone())
	ended := &result{changes: outcome.Changes, comment: outcome.Comment, warnings: outcome.Warnings}
	switch {
	case err != nil:
		ended.status, ended.comment = failed, err.Error()
	case outcome.Failed:
		ended.status = failed
	case c.host.Test && outcome.Changes.Len() > 0:
		ended.status = pending
	}
	return ended
}
