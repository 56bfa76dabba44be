// Package schedule reads Salt's schedule setting, and says when its jobs run.
//
// Each setting of a job is followed, means nothing here, or is refused by name. A mistake in one job
// keeps only that job from running. Intervals go by the time since the start, so no change of the
// clock moves them. A run by the calendar that has been missed is never made up for, and none is
// made while the clock is unset.
package schedule

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/natron-fleet/natron/value"
)

// Setting is the key of a configuration or a pillar that holds a schedule.
const Setting = "schedule"

const (
	maxJobs = 1000
	// longestWait bounds an interval and a splay, far short of what a time.Duration holds.
	longestWait = 10 * 366 * day
	day         = 24 * time.Hour
)

// Job is a function and the times at which to run it. It must not be changed.
type Job struct {
	Name, Function string
	Args           *value.List
	Kwargs         *value.Map
	// Enabled is false if the job or the whole schedule is turned off.
	Enabled bool
	// Report says that the master is to store the job and its result.
	Report bool
	// Warnings are about unknown settings, each with its position.
	Warnings []string

	maxRunning int
	runOnStart bool
	// At most one of interval and calendar is set.
	interval time.Duration
	calendar calendar
	splay    splay
	// limits must all allow a run.
	limits []func(time.Time) bool
	// timing differs between two jobs if their times do.
	timing string
}

// calendar returns the first time after the one given, in its zone, or zero if there is none.
type calendar func(after time.Time) time.Time

// written is a job's settings.
type written struct {
	Function   string      `salt:"function,func,fun"`
	Args       value.Entry `salt:"args,job_args"`
	Kwargs     *value.Map  `salt:"kwargs,job_kwargs"`
	Enabled    bool        `salt:"enabled"`
	Report     value.Value `salt:"return_job"`
	MaxRunning int         `salt:"maxrunning"`
	RunOnStart bool        `salt:"run_on_start"`
	Seconds    float64     `salt:"seconds"`
	Minutes    float64     `salt:"minutes"`
	Hours      float64     `salt:"hours"`
	Days       float64     `salt:"days"`
	Cron       string      `salt:"cron"`
	When       []string    `salt:"when"`
	Once       string      `salt:"once"`
	OnceFormat string      `salt:"once_fmt"`
	Splay      value.Entry `salt:"splay"`
	Range      *span       `salt:"range"`
	Skip       *span       `salt:"skip_during_range"`
	Until      string      `salt:"until"`
	After      string      `salt:"after"`
	// Meaningless takes the settings that have nothing to change here.
	Meaningless value.Entry `salt:"name,metadata,jid_include,return_config,return_kwargs,persist,saved"`
}

func unsupported() []string {
	return strings.Fields("returner run_explicit skip_explicit run_after_skip_range skip_function")
}

// IsJob reports whether a key of a schedule names a job. Others are settings for all of its jobs, or
// begin with two underscores as those do that Salt keeps for itself.
func IsJob(key string) bool {
	return !strings.HasPrefix(key, "__") && !slices.Contains([]string{"enabled", "splay", "skip_during_range", "skip_function"}, key)
}

// Parse returns the good jobs of a schedule, and an error for each of the others.
func Parse(schedule *value.Map) (jobs []*Job, mistakes []error) {
	if schedule.Len() > maxJobs {
		return nil, []error{value.Errorf(schedule.Entries()[maxJobs].Pos, "the schedule has more than the limit of %d jobs", maxJobs)}
	}
	for _, entry := range schedule.View() {
		if !IsJob(entry.KeyText()) {
			continue
		}
		if job, err := ParseJob(schedule, entry); err != nil {
			mistakes = append(mistakes, err)
		} else {
			jobs = append(jobs, job)
		}
	}
	return jobs, mistakes
}

// ParseJob reads one job, under the settings that a schedule has for all.
func ParseJob(schedule *value.Map, entry value.Entry) (*Job, error) {
	job, err := parseJob(schedule, entry)
	if err == nil {
		return job, nil
	}
	pos, message := entry.Pos, err.Error()
	if placed, ok := errors.AsType[*value.Error](err); ok {
		if message = placed.Message; placed.Pos != (value.Pos{}) {
			pos = placed.Pos
		}
	}
	return nil, value.Errorf(pos, "the scheduled job %s: %s", entry.KeyText(), message)
}

func parseJob(schedule *value.Map, entry value.Entry) (*Job, error) {
	own, ok := entry.Value.(*value.Map)
	if !ok {
		return nil, errors.New("it must be a mapping, with a function and a time such as `minutes: 60`")
	}
	settings := own.Clone()
	for _, name := range []string{"splay", "skip_during_range", "skip_function"} {
		if shared, ok := schedule.Entry(name); ok && !has(settings, name) {
			settings.SetEntry(shared)
		}
	}
	w, all := written{Enabled: true, MaxRunning: 1, Report: value.Bool(true)}, struct {
		Enabled bool `salt:"enabled"`
	}{true}
	warnings, err := value.CheckNames(settings, append(value.Names(w), unsupported()...), true)
	if err != nil {
		return nil, err
	}
	for _, name := range unsupported() {
		if setting, ok := settings.Entry(name); ok && value.Truthy(setting.Value) {
			return nil, value.Errorf(setting.Pos, "%s is not supported; remove it", name)
		}
	}
	if err := value.Decode(settings, &w); err != nil {
		return nil, err
	}
	if err := value.Decode(schedule, &all); err != nil {
		return nil, err
	}
	switch {
	case !strings.Contains(w.Function, "."):
		return nil, value.Errorf(settings.Pos("function"), "it needs a function, such as state.apply")
	case w.MaxRunning < 1:
		return nil, value.Errorf(settings.Pos("maxrunning"), "maxrunning must be at least 1")
	}
	job := &Job{
		Name: entry.KeyText(), Function: w.Function, Args: value.NewList(), Kwargs: w.Kwargs.Clone(), Warnings: warnings,
		Enabled: w.Enabled && all.Enabled, Report: value.Truthy(w.Report), maxRunning: w.MaxRunning, runOnStart: w.RunOnStart,
	}
	for _, arg := range w.Args.Items() {
		job.Args.AppendEntry(arg)
	}
	if err := job.readTimes(w, settings); err != nil {
		return nil, err
	}
	return job, job.readLimits(w, settings)
}

func has(settings *value.Map, name string) bool {
	found, ok := settings.Get(name)
	return ok && found != value.None{}
}

// blame puts an error at the line of a setting.
func blame(settings *value.Map, name string, err error) error {
	if err == nil {
		return nil
	}
	return value.Errorf(settings.Pos(name), "%s: %v", name, err)
}

func (j *Job) readTimes(w written, settings *value.Map) (err error) {
	given := slices.DeleteFunc(strings.Fields("cron when once seconds minutes hours days"), func(name string) bool { return !has(settings, name) })
	if len(given) > 1 && slices.Contains([]string{"cron", "when", "once"}, given[0]) {
		return value.Errorf(settings.Pos(given[1]), "it has both %s and %s; keep one", given[0], given[1])
	}
	if j.splay, err = readSplay(w.Splay); err != nil || len(given) == 0 {
		return blame(settings, "splay", err)
	}
	switch given[0] {
	case "cron":
		j.calendar, err = readCron(w.Cron)
	case "when":
		j.calendar, err = readWhen(w.When)
	case "once":
		j.calendar, err = readOnce(w.Once, w.OnceFormat)
	default:
		if j.interval, err = duration(w.Seconds + 60*w.Minutes + 3600*w.Hours + 86400*w.Days); err == nil && j.interval < time.Second {
			err = errors.New("the interval must be at least a second")
		}
	}
	j.timing = fmt.Sprint(j.interval, j.splay, w.Cron, w.When, w.Once, w.OnceFormat)
	return blame(settings, given[0], err)
}

func duration(seconds float64) (time.Duration, error) {
	if math.IsNaN(seconds) || seconds < 0 || seconds > longestWait.Seconds() {
		return 0, errors.New("it must be between nothing and ten years")
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

// splay is the bounds of a random delay.
type splay struct{ least, most time.Duration }

func readSplay(setting value.Entry) (s splay, err error) {
	if setting.Value == nil || !value.Truthy(setting.Value) {
		return splay{}, nil
	}
	bounds, ok := setting.Value.(*value.Map)
	if !ok {
		bounds = value.NewMap()
		bounds.Set("end", setting.Value)
	}
	var seconds struct {
		Start float64 `salt:"start"`
		End   float64 `salt:"end"`
	}
	if unknown, _ := value.CheckNames(bounds, value.Names(seconds), false); unknown != nil || value.Decode(bounds, &seconds) != nil || seconds.End < seconds.Start {
		return s, errors.New("it must be seconds, or a mapping with a start and a later end")
	}
	if s.least, err = duration(seconds.Start); err == nil {
		s.most, err = duration(seconds.End)
	}
	return s, err
}

func (j *Job) readLimits(w written, settings *value.Map) error {
	for _, limit := range []struct {
		name   string
		span   *span
		wanted bool
	}{{"range", w.Range, true}, {"skip_during_range", w.Skip, false}} {
		if limit.span == nil {
			continue
		}
		holds, err := limit.span.read()
		if err != nil {
			return blame(settings, limit.name, err)
		}
		j.limits = append(j.limits, func(now time.Time) bool { return holds(now) == limit.wanted })
	}
	for _, limit := range []struct {
		name, text string
		wanted     bool
	}{{"after", w.After, true}, {"until", w.Until, false}} {
		if limit.text == "" {
			continue
		}
		edge, err := readMoment(limit.text)
		if err != nil {
			return blame(settings, limit.name, err)
		}
		j.limits = append(j.limits, func(now time.Time) bool { return edge.reached(now) == limit.wanted })
	}
	return nil
}

func (j *Job) allowed(now time.Time) bool {
	return !slices.ContainsFunc(j.limits, func(allows func(time.Time) bool) bool { return !clockIsSet(now) || !allows(now) })
}

// clockIsSet is false on a board with no battery, until it has reached a time server.
func clockIsSet(now time.Time) bool { return now.Year() >= 2025 }
