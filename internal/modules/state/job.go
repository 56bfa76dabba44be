package state

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/state"
	"github.com/natron-fleet/natron/internal/top"
	"github.com/natron-fleet/natron/value"
)

const (
	codeCompile = 1
	codeFailed  = 2
	codePillar  = 5
)

// options are the arguments that the functions share.
type options struct {
	Test      *bool       `salt:"test"`
	Exclude   value.Entry `salt:"exclude"`
	Queue     *bool       `salt:"queue"`
	Env       string      `salt:"saltenv"`
	PillarEnv string      `salt:"pillarenv"`
	Pillar    *value.Map  `salt:"pillar"`
	Failhard  *bool       `salt:"failhard"`
	Whitelist []string    `salt:"whitelist"`
	// Meaningless takes the arguments that have nothing to change here.
	Meaningless value.Entry `salt:"concurrent,sync_mods,state_events,cache"`
}

// configured is what the minion's settings say about runs.
type configured struct {
	Test          bool   `salt:"test"`
	Env           string `salt:"environment,saltenv"`
	PillarFollows bool   `salt:"pillarenv_from_saltenv"`
	Failhard      bool   `salt:"failhard"`
	Strict        bool   `salt:"strict"`
}

// job is one call of a state function. Its host has the call's environment, pillar and dry-run flag.
type job struct {
	options
	ctx    context.Context
	host   *execution.Host
	runner state.Options
	python *pythonGrains
}

// locked is start for work that must not overlap another run.
func (o options) locked(ctx context.Context, host *execution.Host, work func(job) (execution.Result, error)) (execution.Result, error) {
	ctx, unlock, err := state.Lock(ctx, host, execution.UnlessOff(o.Queue))
	if err != nil {
		return refusal(codeCompile, err.Error()), nil
	}
	defer unlock()
	return o.start(ctx, host, work)
}

func (o options) start(ctx context.Context, host *execution.Host, work func(job) (execution.Result, error)) (execution.Result, error) {
	settings := configured{Strict: true}
	if err := value.Decode(host.Options, &settings); err != nil {
		return execution.Result{}, err
	}
	if o.Env = cmp.Or(o.Env, settings.Env); settings.PillarFollows {
		o.PillarEnv = cmp.Or(o.PillarEnv, o.Env)
	}
	own, python := *host, &pythonGrains{}
	own.Env = cmp.Or(o.Env, "base")
	// Each of these two is a round trip, and a pillar is never made from the state tree.
	var listing sync.WaitGroup
	listing.Go(func() { own.PythonFiles(ctx, "_grains") })
	pillar, err := o.loadPillar(ctx, host)
	if listing.Wait(); err != nil {
		return refusal(codePillar, "Pillar failed to render with the following messages:", err.Error()), nil
	}
	// The listing is kept by now, or else gets a second try.
	python.files = own.PythonFiles(ctx, "_grains")
	own.Pillar = func(context.Context) (*value.Map, error) { return pillar, nil }
	own.ReloadPillar = func(ctx context.Context) error {
		if err := host.RefreshPillar(ctx); err != nil {
			return err
		}
		fresh, err := o.loadPillar(ctx, host)
		if err == nil {
			pillar = fresh
		}
		return err
	}
	// A run started by a dry run is a dry run, whatever it asks for.
	own.Test = host.Test || *cmp.Or(o.Test, &settings.Test)
	own.Options = host.Options.Clone()
	own.Options.Set("test", value.Bool(own.Test))
	for name, env := range map[string]string{"saltenv": o.Env, "pillarenv": o.PillarEnv} {
		if env != "" {
			own.Options.Set(name, value.String(env))
		}
	}
	if err := python.watch(ctx, &own); err != nil {
		return execution.Result{}, err
	}
	result, err := work(job{o, ctx, &own, state.Options{Failhard: *cmp.Or(o.Failhard, &settings.Failhard), Lenient: !settings.Strict}, python})
	if mistakes, ok := errors.AsType[state.Errors](err); ok {
		return refusal(codeCompile, mistakes...), nil
	}
	return result, err
}

func (o options) loadPillar(ctx context.Context, host *execution.Host) (pillar *value.Map, err error) {
	if o.PillarEnv != "" {
		pillar, err = host.PillarOf(ctx, o.PillarEnv)
	} else {
		pillar, err = host.Pillar(ctx)
	}
	// The copy keeps what templates do to the pillar within this run.
	return value.Merge(pillar, o.Pillar), err
}

func refusal(code int, messages ...string) execution.Result {
	return execution.Result{Value: value.Strings(messages), Retcode: code}
}

// splitNames reads names given as a list, or with commas between them.
func splitNames(lists []string) (names []string) {
	for _, name := range strings.Split(strings.Join(lists, ","), ",") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func (j job) loadNamed(mods []string) (*state.High, error) {
	var wanted []top.SLS
	for _, name := range splitNames(mods) {
		wanted = append(wanted, top.SLS{Env: j.host.Env, Name: name})
	}
	if wanted == nil {
		return nil, errors.New("needs the names of SLS files, as in: nginx,users.admins")
	}
	return state.Load(j.ctx, j.host, wanted)
}

func (j job) matchTop(file string) ([]top.Environment, error) {
	matched, err := top.Match(j.ctx, j.host, top.Options{Env: j.Env, File: strings.TrimPrefix(file, "salt://")})
	if err != nil {
		return nil, state.Errors{"Unable to render top file: " + err.Error()}
	}
	return matched, nil
}

func (j job) loadTop(file string) (*state.High, error) {
	matched, err := j.matchTop(file)
	if err != nil {
		return nil, err
	}
	var wanted []top.SLS
	for _, env := range matched {
		wanted = append(wanted, env.SLS...)
	}
	if only := splitNames(j.Whitelist); only != nil {
		wanted = slices.DeleteFunc(wanted, func(sls top.SLS) bool { return !slices.Contains(only, sls.Name) })
	}
	return state.Load(j.ctx, j.host, wanted)
}

// compile finishes what loadNamed or loadTop returned.
func (j job) compile(high *state.High, err error) ([]*state.Low, error) {
	if j.python.asked != nil {
		return nil, state.Errors{j.python.asked.Error()}
	} else if err != nil {
		return nil, err
	}
	if text, ok := j.Exclude.Text(); ok {
		high.Exclude(value.Strings(splitNames([]string{text})))
	} else if list, ok := j.Exclude.Value.(*value.List); ok {
		high.Exclude(list)
	} else if one, ok := j.Exclude.Value.(*value.Map); ok {
		high.Exclude(value.NewList(one))
	}
	if err := high.Resolve(); err != nil {
		return nil, err
	}
	return high.Low()
}

func (j job) runNamed(mods []string, onlyID string) (execution.Result, error) {
	lows, err := j.compile(j.loadNamed(mods))
	if err != nil {
		return execution.Result{}, err
	}
	return j.run(lows, onlyID)
}

func (j job) runTop(file string) (execution.Result, error) {
	lows, err := j.compile(j.loadTop(file))
	if err != nil {
		return execution.Result{}, err
	}
	if len(lows) > 0 {
		return j.run(lows, "")
	}
	// Salt reports an empty highstate as a failed state, which scripts look for.
	results := value.NewMap()
	none := results.Branch("no_|-states_|-states_|-None")
	none.Set("result", value.Bool(false))
	none.Set("comment", value.String("No states found for this minion. state.show_top shows what the top file gives it."))
	none.Set("name", value.String("No States"))
	none.Set("changes", value.NewMap())
	none.Set("__run_num__", value.Int(0))
	return execution.Result{Value: results, Retcode: codeFailed}, nil
}

func (j job) run(lows []*state.Low, onlyID string) (execution.Result, error) {
	j.runner.OnlyID = onlyID
	report, err := state.Run(j.ctx, j.host, lows, j.runner)
	if report.Failed {
		return execution.Result{Value: report.Results, Retcode: codeFailed}, nil
	}
	return execution.Result{Value: report.Results}, err
}
