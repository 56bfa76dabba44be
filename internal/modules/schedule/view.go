package schedule

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/execution/bell"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/internal/schedule"
	"github.com/natron-fleet/natron/value"
)

const lockPatience = 30 * time.Second

// view is the three sources of a minion's schedule.
type view struct {
	pillar, configured *value.Map
	schedule.Edits
}

// look leaves out the edits, which the caller may need to read under a lock.
func look(ctx context.Context, host *execution.Host) (v view, err error) {
	pillar, err := host.Pillar(ctx)
	if err != nil {
		return v, err
	}
	if v.pillar, err = schedule.In(pillar); err != nil {
		return v, fmt.Errorf("in the pillar: %w", err)
	}
	v.configured, err = schedule.In(host.Options)
	return v, err
}

var errNoMinion = errors.New("only a minion has a schedule that can be asked for")

func current(ctx context.Context, host *execution.Host) (view, error) {
	if host.DataDir == "" {
		return view{}, errNoMinion
	}
	v, err := look(ctx, host)
	if err == nil {
		v.Edits, err = schedule.LoadEdits(host.DataDir)
	}
	return v, err
}

func (v view) whole() *value.Map { return v.Over(v.pillar, v.configured) }

func (v view) job(name string) (value.Entry, bool) {
	job, ok := v.whole().Entry(name)
	return job, ok && schedule.IsJob(name)
}

// edit lets change work on the stored edits, and keeps the result if it has changes and dry is not set.
func (v view) edit(ctx context.Context, host *execution.Host, dry bool, change func(view) (execution.Outcome, error)) (outcome execution.Outcome, err error) {
	if host.DataDir == "" {
		return outcome, errNoMinion
	}
	if !dry {
		// The daemon's jobs and `call` may edit at once.
		held, err := safefile.Lock(ctx, filepath.Join(host.DataDir, "schedule.lock"), lockPatience, nil)
		if err != nil {
			return outcome, err
		}
		defer held.Close()
	}
	if v.Edits, err = schedule.LoadEdits(host.DataDir); err != nil {
		return outcome, err
	}
	if outcome, err = change(v); err != nil || dry || outcome.Changes.Len() == 0 {
		return outcome, err
	}
	if err := v.Save(host.DataDir); err != nil {
		return outcome, err
	}
	if host.Routines != nil {
		return outcome, host.Routines.Reschedule()
	}
	bell.Ring(host.DataDir)
	return outcome, nil
}
