package schedule

import (
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// clockCheck is how often the clock is read while a job goes by the calendar, since it may jump.
	clockCheck = time.Minute
	// lateLimit is how late a run by the calendar may start. Past it, the run was missed.
	lateLimit = 5 * time.Minute
	// resetLimit is how far the clock may go back without repeating a run. Past it, the clock was wrong.
	resetLimit = 3 * time.Hour
)

// instant is a time by both clocks: the one that can be set, and the one that cannot.
type instant struct {
	wall   time.Time
	uptime time.Duration
}

// Run is one start of a job.
type Run struct {
	*Job
	// For is the time in the calendar that the run is for, before any splay. It is zero for other runs.
	For time.Time
}

// timetable holds the next run of each job. It reads no clock and starts nothing.
type timetable struct {
	// aligned counts intervals from 1970, so that several timetables agree on each run.
	aligned bool
	slots   []*slot
}

type slot struct {
	job *Job
	// calendar is the job's, or its aligned interval.
	calendar calendar
	// planned is when the next run was chosen. That is for occurrence, or else an interval later; delay is its splay.
	planned    instant
	occurrence time.Time
	delay      time.Duration
	// starting and forced ask for a run at once: for run_on_start, and whatever the job's limits say.
	starting, forced bool
}

// set replaces the jobs. One whose times have not changed keeps its place.
func (t *timetable) set(jobs []*Job, now instant) {
	slots := make([]*slot, len(jobs))
	for i, job := range jobs {
		s := t.find(job.Name)
		if s == nil {
			s = &slot{starting: job.runOnStart && job.Enabled}
		}
		old := s.job
		s.job, s.calendar, slots[i] = job, job.calendar, s
		if t.aligned && job.interval > 0 {
			s.calendar = func(after time.Time) time.Time {
				return after.Add(job.interval - time.Duration(after.UnixNano())%job.interval)
			}
		}
		if old == nil || old.timing != job.timing || !old.Enabled {
			s.plan(now)
		}
	}
	t.slots = slots
}

func (t *timetable) find(name string) *slot {
	if i := slices.IndexFunc(t.slots, func(s *slot) bool { return s.job.Name == name }); i >= 0 {
		return t.slots[i]
	}
	return nil
}

func (s *slot) plan(now instant) {
	s.planned, s.delay = now, s.job.splay.least+rand.N(s.job.splay.most-s.job.splay.least+1)
	if s.occurrence = (time.Time{}); s.calendar != nil && clockIsSet(now.wall) {
		s.occurrence = s.calendar(now.wall)
	}
}

// left is the time until the next run, if there is one.
func (s *slot) left(now instant) (time.Duration, bool) {
	if s.calendar != nil {
		return s.occurrence.Add(s.delay).Sub(now.wall), s.job.Enabled && !s.occurrence.IsZero()
	}
	return s.planned.uptime + s.job.interval + s.delay - now.uptime, s.job.Enabled && s.job.interval > 0
}

// due returns the runs to start, at most one for each job, and plans the next ones.
func (t *timetable) due(now instant) (runs []Run) {
	for _, s := range t.slots {
		if s.calendar != nil && (!clockIsSet(s.planned.wall) || now.wall.Before(s.planned.wall.Add(-resetLimit))) {
			s.plan(now)
		}
		run, wanted := Run{Job: s.job}, s.starting && s.job.Enabled
		if left, ever := s.left(now); ever && left <= 0 {
			if s.calendar == nil || left >= -lateLimit {
				run.For, wanted = s.occurrence, true
			}
			s.plan(now)
		}
		if s.forced || wanted && s.job.allowed(now.wall) {
			runs = append(runs, run)
		}
		s.starting, s.forced = false, false
	}
	return runs
}

// wait is how long after due nothing needs doing. It is false if nothing ever does.
func (t *timetable) wait(now instant) (time.Duration, bool) {
	var waits []time.Duration
	for _, s := range t.slots {
		if left, ever := s.left(now); ever {
			waits = append(waits, left)
		}
		if s.calendar != nil && s.job.Enabled {
			waits = append(waits, clockCheck)
		}
	}
	if waits == nil {
		return 0, false
	}
	return slices.Min(waits), true
}
