package state

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/state/written"
	"github.com/natron-fleet/natron/value"
)

// Options are the choices of one run. A dry run is chosen with Host.Test.
type Options struct {
	// Failhard ends the run at the first failure of a state that does not say otherwise.
	Failhard bool
	// Lenient makes a misspelt argument a warning.
	Lenient bool
	// OnlyID limits the run to the states of one ID and their requisites.
	OnlyID string
	Orchestration
}

// Report is the outcome of a run.
type Report struct {
	// Results holds each state's result under its key, in the order that they ran.
	Results *value.Map
	Failed  bool
}

type runner struct {
	Options
	Report
	// host is the run's own copy, whose Env and Test change from state to state.
	host      *execution.Host
	dry       bool
	functions map[string]*written.Function
	// begun counts the states so far.
	begun, total int
	flying       []flight
}

// work is all that is left to do for a state, once its requisites and arguments have been checked.
type work func(context.Context) *result

func settled(ended *result) work { return func(context.Context) *result { return ended } }

// Run applies the states. The caller holds the Lock. An error means that nothing was applied.
func Run(ctx context.Context, host *execution.Host, lows []*Low, options Options) (Report, error) {
	g := newGraph(lows)
	wanted := g.nodes
	if options.OnlyID != "" {
		wanted = slices.DeleteFunc(slices.Clone(wanted), func(n *node) bool { return n.ID != options.OnlyID })
		if len(wanted) == 0 {
			return Report{}, Errors{fmt.Sprintf("No matches for ID '%s' found; state.show_sls lists the IDs", options.OnlyID)}
		}
	}
	steps, err := plan(wanted)
	if err != nil {
		return Report{}, err
	}
	if err := options.confine(host, lows); err != nil {
		return Report{}, err
	}
	own := *host
	own.InTemplate = false
	r := runner{Options: options, Report: Report{Results: value.NewMap()}, host: &own, dry: host.Test, functions: map[string]*written.Function{}}
	for _, s := range steps {
		if !s.forecast {
			r.total++
		}
	}
	for _, s := range steps {
		if stop := r.land(s.node.waitsFor); stop {
			break
		}
		if s.forecast {
			r.host.Test = true
			s.node.forecast = r.decide(ctx, s.node)(ctx)
			r.host.Test = host.Test
			continue
		}
		if r.runsBeside(s.node.Low) {
			r.launch(ctx, s.node)
			continue
		}
		s.node.result = r.record(ctx, s.node.Low, r.decide(ctx, s.node))
		if r.stopsAt(s.node.Low, s.node.result) {
			break
		}
	}
	r.land(func(*node) bool { return true })
	r.notifyListeners(ctx, g)
	return r.Report, nil
}

// decide applies a state if its requisites let it, and then its hook if something it watches has changed.
func (r *runner) decide(ctx context.Context, n *node) work {
	if ctx.Err() != nil {
		return settled(failure("State was not run because the run was stopped"))
	}
	if held := n.heldBack(); held != nil {
		return settled(held)
	}
	return r.apply(ctx, n, n.watchedChanges(), false)
}

// record runs one state and adds its result to the report.
func (r *runner) record(ctx context.Context, low *Low, run work) *result {
	return r.file(low, r.perform(ctx, low, r.announce(low), run))
}

// announce returns the number of the state that starts next.
func (r *runner) announce(low *Low) int {
	if r.host.Master != nil {
		r.host.Master.Progress(r.begun, max(r.total, r.begun+1), low.Module+"."+low.Function+" "+low.ID)
	}
	r.begun++
	return r.begun - 1
}

// perform returns a state's result in Salt's shape. It changes nothing in the runner.
func (r *runner) perform(ctx context.Context, low *Low, number int, run work) *value.Map {
	started := time.Now()
	apply := func(ctx context.Context) *value.Map {
		ended := run(ctx)
		ended.warnings = slices.Concat(low.warnings, ended.warnings)
		if err := r.fireEvent(ctx, low, func() *value.Map { return ended.value(low, number, started) }); err != nil {
			ended.warnings = append(ended.warnings, "fire_event: "+err.Error())
		}
		return ended.value(low, number, started)
	}
	if r.Around == nil {
		return apply(ctx)
	}
	shown, err := r.Around(ctx, low.Key(), apply)
	if err != nil {
		return failure(err.Error()).value(low, number, started)
	}
	return shown
}

func (r *runner) file(low *Low, shown *value.Map) *result {
	ended := resultIn(shown)
	r.Results.Set(low.Key(), shown)
	r.Failed = r.Failed || ended.isFailure()
	return ended
}

func (r *runner) fireEvent(ctx context.Context, low *Low, returned func() *value.Map) error {
	wanted := low.arg("fire_event").Value
	if wanted == nil || !value.Truthy(wanted) || r.host.Master == nil || r.dry {
		return nil
	}
	suffix := low.Name
	if own, ok := wanted.(value.String); ok {
		suffix = string(own)
	}
	return r.host.Master.SendEvent(ctx, "salt/state_result/"+r.host.ID+"/"+suffix, pair("ret", returned()))
}

func (r *runner) stopsAt(low *Low, ended *result) bool {
	failhard := r.Failhard
	if own, ok := low.args.Get("failhard"); ok {
		failhard = value.Truthy(own)
	}
	return failhard && ended.isFailure() && !r.dry
}
