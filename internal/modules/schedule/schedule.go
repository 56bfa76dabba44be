// Package schedule lists and edits a minion's schedule.
//
// An edit is stored in the data folder before it is reported, and the daemon takes it up at once,
// also when `call` made it. The configuration and the pillar are never written.
package schedule

import (
	"context"
	"errors"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/execution/bell"
	"github.com/natron-fleet/natron/internal/schedule"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions and states.
func Module() execution.Module {
	return execution.Module{
		Functions: []*execution.Function{
			editing("schedule.add", "Adds a job, whose settings are the further arguments.", request.add, false),
			editing("schedule.modify", "Replaces the settings of a job.", request.modify, false),
			editing("schedule.delete", "Removes a job.", request.delete, false),
			editing("schedule.purge", "Removes every job but those of the pillar.", request.purge, false),
			editing("schedule.enable_job", "Lets a job run.", switchJob(true), false),
			editing("schedule.disable_job", "Keeps a job from running.", switchJob(false), false),
			editing("schedule.enable", "Lets the schedule run.", switchAll(true), true),
			editing("schedule.disable", "Keeps every job from running.", switchAll(false), true),
			execution.Define("schedule.list", "Returns the schedule, as YAML unless return_yaml is False.", list),
			execution.Define("schedule.is_enabled", "Says whether the schedule is enabled, or returns one job.", isEnabled),
			execution.Define("schedule.show_next_fire_time", "Says when a job is next due, in the minion's time zone.", nextRun),
			execution.DefineWithCode("schedule.run_job", "Starts a job now.", runJob),
			execution.Define("schedule.reload", "Reads the schedule again from the configuration and the pillar.", reload),
			execution.Define("schedule.save", "Succeeds, since every change is stored at once.", save),
		},
		States: []*execution.State{
			keeping("schedule.present", "Keeps a job in the schedule, with the further arguments as its settings.", request.put),
			keeping("schedule.absent", "Keeps a job out of the schedule.", request.absent),
			keeping("schedule.enabled", "Lets a job run.", switchJob(true)),
			keeping("schedule.disabled", "Keeps a job from running.", switchJob(false)),
		},
	}
}

func editing(name, doc string, do change, whole bool) *execution.Function {
	return execution.DefineWithCode(name, doc, func(ctx context.Context, host *execution.Host, r request) (execution.Result, error) {
		if len(r.Args) > 0 {
			return execution.Result{}, errors.New("takes a job's settings by name, as in function=state.apply minutes=60")
		}
		// A misspelt test=True must not make a real change.
		if _, err := value.CheckNames(r.Kwargs, []string{"test", "persist"}, true); err != nil {
			return execution.Result{}, err
		}
		outcome, err := r.apply(ctx, host, do, whole)
		return answer(outcome), err
	})
}

func keeping(name, doc string, do change) *execution.State {
	return execution.DefineState(name, doc, func(ctx context.Context, host *execution.Host, r request) (execution.Outcome, error) {
		return r.apply(ctx, host, do, false)
	})
}

func answer(outcome execution.Outcome) execution.Result {
	fields := value.NewMap()
	fields.Set("changes", outcome.Changes.Clone())
	fields.Set("comment", value.String(strings.Join(append([]string{strings.TrimSpace(outcome.Comment)}, outcome.Warnings...), "\n")))
	fields.Set("result", value.Bool(!outcome.Failed))
	if outcome.Failed {
		return execution.Result{Value: fields, Retcode: 1}
	}
	return execution.Result{Value: fields}
}

type listing struct {
	// Salt's own jobs, which this shows, are not run here.
	ShowAll      bool   `salt:"show_all"`
	ShowDisabled *bool  `salt:"show_disabled"`
	Where        string `salt:"where"`
	AsYAML       *bool  `salt:"return_yaml"`
	Offline      bool   `salt:"offline"`
}

func list(ctx context.Context, host *execution.Host, p listing) (value.Value, error) {
	v, err := current(ctx, host)
	if err != nil {
		return nil, err
	}
	switch p.Where {
	case "pillar":
		v.configured, v.Jobs = nil, nil
	case "opts":
		v.pillar = nil
	case "":
	default:
		return nil, errors.New("where must be opts or pillar")
	}
	listed := v.describe(execution.UnlessOff(p.ShowDisabled))
	if p.AsYAML != nil && !*p.AsYAML {
		return listed, nil
	}
	document := value.NewMap()
	document.Set(schedule.Setting, value.SortKeys(listed))
	return value.String(value.EncodeYAML(document)), nil
}

// describe gives a job that cannot run an error that says why.
func (v view) describe(withDisabled bool) *value.Map {
	whole, described := v.whole(), value.NewMap()
	for _, entry := range whole.View() {
		name := entry.KeyText()
		if !schedule.IsJob(name) {
			if !strings.HasPrefix(name, "__") {
				described.SetEntry(entry)
			}
			continue
		}
		job := complete(name, entry.Value)
		if _, err := schedule.ParseJob(whole, entry); err != nil {
			job.Set("error", value.String(err.Error()))
		}
		if enabled, _ := job.Get("enabled"); withDisabled || value.Truthy(enabled) {
			described.Set(name, job)
		}
	}
	return described
}

type named struct {
	Name string `salt:"name"`
}

func isEnabled(ctx context.Context, host *execution.Host, p named) (value.Value, error) {
	v, err := current(ctx, host)
	if err != nil {
		return nil, err
	}
	described := v.describe(true)
	if p.Name != "" {
		return described.Branch(p.Name), nil
	}
	enabled, ok := described.Get("enabled")
	return value.Bool(!ok || value.Truthy(enabled)), nil
}

// find returns a job that can run.
func (n named) find(ctx context.Context, host *execution.Host) (*schedule.Job, error) {
	v, err := current(ctx, host)
	if err != nil {
		return nil, err
	}
	entry, exists := v.job(n.Name)
	if !exists {
		return nil, errors.New("the schedule has no job of that name; schedule.list shows them")
	}
	return schedule.ParseJob(v.whole(), entry)
}

func nextRun(ctx context.Context, host *execution.Host, p named) (value.Value, error) {
	if _, err := p.find(ctx, host); err != nil {
		return nil, err
	} else if host.Routines == nil {
		return nil, errors.New("only the minion's daemon knows that; run this with `natron exec`")
	}
	fields := value.NewMap()
	fields.Set("next_fire_time", value.None{})
	if at, ever := host.Routines.NextRun(p.Name); ever {
		fields.Set("next_fire_time", value.String(at.Format("2006-01-02T15:04:05")))
	}
	fields.Set("result", value.Bool(true))
	return fields, nil
}

// runJob runs the job itself where there is no daemon to hand it to.
func runJob(ctx context.Context, host *execution.Host, p struct {
	named
	Force bool `salt:"force"`
}) (execution.Result, error) {
	job, err := p.find(ctx, host)
	switch {
	case err != nil:
		return execution.Result{}, err
	case !job.Enabled && !p.Force:
		return answer(execution.Outcome{Comment: "Job " + p.Name + " is disabled."}), nil
	case job.Function == "schedule.run_job":
		return execution.Result{}, errors.New("a job that only starts another cannot be started by hand")
	case host.Routines == nil:
		return host.Call(ctx, job.Function, job.Args, job.Kwargs)
	}
	return answer(execution.Outcome{Comment: "Scheduling Job " + p.Name + " on minion."}), host.Routines.RunNow(p.Name)
}

func reload(ctx context.Context, host *execution.Host, _ struct{}) (value.Value, error) {
	done := answer(execution.Outcome{Comment: "Reloaded schedule on minion."}).Value
	if host.Routines != nil {
		return done, errors.Join(host.Routines.Reload(), host.RefreshPillar(ctx))
	} else if host.DataDir == "" {
		return nil, errNoMinion
	}
	bell.Ring(host.DataDir)
	return done, nil
}

func save(context.Context, *execution.Host, struct{ execution.Rest }) (value.Value, error) {
	return answer(execution.Outcome{Comment: "Schedule (non-pillar items) saved."}).Value, nil
}
