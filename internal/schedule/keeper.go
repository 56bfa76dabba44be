package schedule

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/value"
)

// Keeper starts the jobs of a schedule on time. With none, it sets no timer. It is safe for concurrent use.
type Keeper struct {
	log   *zap.Logger
	began time.Time
	wake  chan struct{}

	mu      sync.Mutex
	table   timetable
	running map[string]int
	// said is what has been logged about the schedule as it stands.
	said []string
}

// NewKeeper returns a Keeper with no jobs. With aligned, intervals are counted from 1970, so that
// all who keep the same schedule make runs with the same For.
func NewKeeper(aligned bool, log *zap.Logger) *Keeper {
	return &Keeper{log: log, began: time.Now(), wake: make(chan struct{}, 1), table: timetable{aligned: aligned}, running: map[string]int{}}
}

func (k *Keeper) now() instant {
	now := time.Now()
	// Round drops the reading of the other clock, which comparisons would go by.
	return instant{now.Round(0), now.Sub(k.began)}
}

// Set replaces the schedule, and logs each new mistake in it.
func (k *Keeper) Set(schedule *value.Map) {
	jobs, mistakes := Parse(schedule)
	k.mu.Lock()
	defer k.mu.Unlock()
	before := k.said
	k.said = nil
	say := func(log func(string, ...zap.Field), what, cause string) {
		if k.said = append(k.said, cause); !slices.Contains(before, cause) {
			log(what, zap.String("cause", cause))
		}
	}
	for _, mistake := range mistakes {
		say(k.log.Error, "a scheduled job will not run", mistake.Error())
	}
	for _, job := range jobs {
		for _, warning := range job.Warnings {
			say(k.log.Warn, "a scheduled job has an unknown setting", warning)
		}
	}
	k.table.set(jobs, k.now())
	k.nudge()
}

func (k *Keeper) nudge() {
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

// NextRun says when a job is next due, if it ever is.
func (k *Keeper) NextRun(name string) (time.Time, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	s, now := k.table.find(name), k.now()
	if s == nil {
		return time.Time{}, false
	}
	left, ever := s.left(now)
	return now.wall.Add(left), ever
}

// RunNow starts a job beside its usual times, even one that is turned off.
func (k *Keeper) RunNow(name string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	s := k.table.find(name)
	if s == nil {
		return fmt.Errorf("the schedule has no job %s", name)
	} else if k.running[name] >= s.job.maxRunning {
		return fmt.Errorf("%s is running already, and its maxrunning is %d", name, s.job.maxRunning)
	}
	s.forced = true
	k.nudge()
	return nil
}

// Keep calls do for each run, in a goroutine of its own, until ctx ends and those have returned.
func (k *Keeper) Keep(ctx context.Context, do func(Run)) {
	var runs sync.WaitGroup
	defer runs.Wait()
	for ctx.Err() == nil {
		admitted, next := k.admit()
		for _, run := range admitted {
			runs.Go(func() {
				defer k.release(run.Name)
				do(run)
			})
		}
		select {
		case <-ctx.Done():
		case <-k.wake:
		case <-next:
		}
	}
}

// admit returns the runs that are due and within their maxrunning, and when to ask again.
func (k *Keeper) admit() (admitted []Run, next <-chan time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	now := k.now()
	for _, run := range k.table.due(now) {
		if k.running[run.Name] >= run.maxRunning {
			k.log.Info("skipped a scheduled job that is still running", zap.String("name", run.Name))
			continue
		}
		k.running[run.Name]++
		admitted = append(admitted, run)
	}
	if wait, ever := k.table.wait(now); ever {
		next = time.After(wait)
	}
	return admitted, next
}

func (k *Keeper) release(name string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.running[name]--; k.running[name] == 0 {
		delete(k.running, name)
	}
}
