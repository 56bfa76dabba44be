package schedule

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/schedule"
	"github.com/natron-fleet/natron/value"
)

// request is the arguments of every function and state that edits the schedule. A job's own settings are in Rest.
type request struct {
	Name    string `salt:"name"`
	Test    bool   `salt:"test"`
	Persist *bool  `salt:"persist"`
	// Offline means nothing, since an edit needs no daemon.
	Offline bool `salt:"offline"`
	execution.Rest

	table *execution.Table
}

// change edits a view, and says what it did in Salt's words.
type change func(request, view) (execution.Outcome, error)

// apply runs a change. One that is about the schedule as a whole works even while the pillar is broken.
func (r request) apply(ctx context.Context, host *execution.Host, do change, whole bool) (outcome execution.Outcome, err error) {
	if r.Persist != nil && !*r.Persist {
		return outcome, errors.New("persist=False is not supported: every change to the schedule is stored")
	}
	var v view
	if !whole {
		if v, err = look(ctx, host); err != nil {
			return outcome, err
		}
	}
	r.Test, r.table = r.Test || host.Test, host.Table
	return v.edit(ctx, host, r.Test, func(v view) (execution.Outcome, error) { return do(r, v) })
}

func (r request) did(key string, what value.Value, done, wouldDo string) execution.Outcome {
	outcome := execution.Outcome{Changes: value.NewMap(), Comment: done}
	if outcome.Changes.Set(key, what); r.Test {
		outcome.Comment = wouldDo
	}
	return outcome
}

func refusal(format, name string) (execution.Outcome, error) {
	return execution.Outcome{Failed: true, Comment: fmt.Sprintf(format, name)}, nil
}

// complete writes a definition as Salt stores it, so that two which mean the same are equal.
func complete(name string, settings value.Value) *value.Map {
	definition := value.NewMap()
	definition.Set("name", value.String(name))
	definition.Set("enabled", value.Bool(true))
	definition.Set("jid_include", value.Bool(true))
	definition.Set("maxrunning", value.Int(1))
	given, _ := settings.(*value.Map)
	for _, setting := range given.View() {
		if key := setting.KeyText(); key == "job_args" || key == "job_kwargs" {
			setting.Key = value.String(key[len("job_"):])
		}
		if slices.Contains([]string{"when", "after", "until", "range", "skip_during_range"}, setting.KeyText()) {
			setting.Value = timesAsWritten(setting)
		}
		if setting.Value != (value.None{}) {
			definition.SetEntry(setting)
		}
	}
	return definition
}

// timesAsWritten undoes YAML's reading of 17:30 as the number 1050.
func timesAsWritten(setting value.Entry) value.Value {
	switch held := setting.Value.(type) {
	case value.Int:
		text, _ := setting.Text()
		return value.String(text)
	case *value.List:
		times := value.NewList()
		for _, item := range held.Entries() {
			times.Items = append(times.Items, timesAsWritten(item))
		}
		return times
	case *value.Map:
		times := value.NewMap()
		for _, edge := range held.View() {
			times.SetEntry(value.Entry{Key: edge.Key, Value: timesAsWritten(edge), Pos: edge.Pos})
		}
		return times
	}
	return setting.Value
}

// put stores a job's definition, unless the schedule has the same.
func (r request) put(v view) (execution.Outcome, error) {
	if r.Name == "" || !schedule.IsJob(r.Name) {
		return execution.Outcome{}, fmt.Errorf("%q cannot be the name of a job", r.Name)
	}
	definition := complete(r.Name, r.Kwargs)
	job, err := schedule.ParseJob(nil, value.Entry{Key: value.String(r.Name), Value: definition})
	if err != nil {
		return execution.Outcome{}, err
	}
	if _, err := r.table.Function(job.Function); err != nil {
		return execution.Outcome{}, err
	}
	outcome := r.did(r.Name, value.String("added"), "Added job: "+r.Name+" to schedule.", "Job: "+r.Name+" would be added to schedule.")
	if held, exists := v.job(r.Name); exists {
		old := complete(r.Name, held.Value)
		if value.Equal(old, definition) {
			return execution.Outcome{Comment: "Job " + r.Name + " in correct state", Warnings: job.Warnings}, nil
		}
		outcome = r.did(r.Name, execution.Transition(old, definition), "Modified job: "+r.Name+" in schedule.", "Job: "+r.Name+" would be modified in schedule.")
	}
	v.Jobs.Set(r.Name, definition)
	v.Switches.Delete(r.Name)
	outcome.Warnings = job.Warnings
	return outcome, nil
}

func (r request) add(v view) (execution.Outcome, error) {
	if _, exists := v.job(r.Name); exists {
		return refusal("Job %s already exists in schedule.", r.Name)
	}
	return r.put(v)
}

// modify replaces all of a job's settings, as in Salt. Only the function may be left out.
func (r request) modify(v view) (execution.Outcome, error) {
	held, exists := v.job(r.Name)
	if !exists {
		return refusal("Job %s does not exist in schedule.", r.Name)
	}
	if _, named := r.Kwargs.Get("function"); !named {
		if function, ok := complete(r.Name, held.Value).Entry("function"); ok {
			r.Kwargs.SetEntry(function)
		}
	}
	return r.put(v)
}

func (r request) delete(v view) (execution.Outcome, error) {
	if _, exists := v.job(r.Name); !exists {
		return refusal("Job %s does not exist.", r.Name)
	}
	_, edited := v.Jobs.Get(r.Name)
	_, configured := v.configured.Get(r.Name)
	if !edited && !configured {
		return refusal("Job %s comes from the pillar. Remove it there, or use schedule.disable_job.", r.Name)
	}
	v.Switches.Delete(r.Name)
	if v.Jobs.Delete(r.Name); configured {
		v.Jobs.Set(r.Name, value.None{})
	}
	return r.did(r.Name, value.String("removed"), "Deleted Job "+r.Name+" from schedule.", "Job: "+r.Name+" would be deleted from schedule."), nil
}

func (r request) absent(v view) (execution.Outcome, error) {
	if _, exists := v.job(r.Name); !exists {
		return execution.Outcome{Comment: "Job " + r.Name + " not present in schedule"}, nil
	}
	return r.delete(v)
}

// purge deletes each job that can be deleted, and says which cannot.
func (r request) purge(v view) (execution.Outcome, error) {
	all := execution.Outcome{Changes: value.NewMap()}
	for _, job := range v.whole().View() {
		if r.Name = job.KeyText(); !schedule.IsJob(r.Name) {
			continue
		}
		one, err := r.delete(v)
		if err != nil {
			return all, err
		}
		all.Changes.Update(one.Changes, false)
		all.Comment += one.Comment + "\n"
	}
	return all, nil
}

func words(on bool) (done, state string) {
	if on {
		return "Enabled", "enabled"
	}
	return "Disabled", "disabled"
}

func switchJob(on bool) change {
	done, state := words(on)
	return func(r request, v view) (execution.Outcome, error) {
		held, exists := v.job(r.Name)
		if !exists {
			return refusal("Job %s does not exist.", r.Name)
		}
		if enabled, _ := complete(r.Name, held.Value).Get("enabled"); enabled == value.Bool(on) {
			return execution.Outcome{Comment: "Job " + r.Name + " is already " + state + "."}, nil
		}
		v.Switches.Set(r.Name, value.Bool(on))
		return r.did(r.Name, value.String(state), done+" Job "+r.Name+" in schedule.", "Job: "+r.Name+" would be "+state+" in schedule."), nil
	}
}

func switchAll(on bool) change {
	done, state := words(on)
	return func(r request, v view) (execution.Outcome, error) {
		if r.Name != "" {
			return execution.Outcome{}, fmt.Errorf("this is for the whole schedule; for one job, use schedule.%s_job", state[:len(state)-1])
		}
		v.Switches.Set("enabled", value.Bool(on))
		return r.did("schedule", value.String(state), done+" schedule on minion.", "Schedule would be "+state+"."), nil
	}
}
