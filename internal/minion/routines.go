package minion

import (
	"context"
	"errors"
	"sync"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/modules/mine"
	"github.com/natron-fleet/natron/internal/schedule"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
)

// routines is what the daemon does by itself: its schedule and its mine. It implements execution.Routines.
type routines struct {
	*schedule.Keeper
	made sync.Once
	link *link
	// pillarStale asks for the pillar to be read, mineChanged for an update of the mine, and mining is held during one.
	pillarStale, mineChanged, mining chan struct{}

	mu sync.Mutex
	// configured and pillar hold only routineSettings. The pillar is nil until it has been read.
	configured, pillar *value.Map
}

func routineSettings() []string {
	return []string{schedule.Setting, mine.Setting, "mine_interval", "mine_enabled"}
}

func pickRoutines(all *value.Map) *value.Map {
	picked := value.NewMap()
	for _, name := range routineSettings() {
		if setting, ok := all.Entry(name); ok {
			picked.SetEntry(setting)
		}
	}
	return picked.Clone()
}

// routines returns the daemon's, which last as long as its table.
func (l *link) routines() *routines {
	r := execution.Lasting[routines](l.config.Table)
	r.made.Do(func() {
		r.Keeper, r.link, r.configured = schedule.NewKeeper(false, l.config.Log), l, pickRoutines(l.config.Settings.Options)
		r.pillarStale, r.mineChanged, r.mining = make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{}, 1)
	})
	return r
}

// serve lets a job see the settings as they were last loaded, and takes up the pillar if the job reads it.
func (r *routines) serve(host *execution.Host) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range routineSettings() {
		host.Options.Delete(name)
	}
	host.Options.Update(r.configured, false)
	render := host.PillarOf
	host.Routines, host.PillarOf = r, func(ctx context.Context, env string) (*value.Map, error) {
		pillar, err := render(ctx, env)
		if err == nil && (env == "" || env == r.link.config.Settings.PillarEnv) {
			r.takePillar(pillar)
		}
		return pillar, err
	}
}

func (r *routines) takePillar(pillar *value.Map) {
	picked := pickRoutines(pillar)
	value.Relocate(picked, func(value.Pos) value.Pos { return value.Pos{File: "pillar"} })
	if err := r.replace(&r.pillar, picked); err != nil {
		r.link.config.Log.Error("the schedule is incomplete", zap.Error(err))
	}
}

// replace sets one source of settings, and acts on what that changes.
func (r *routines) replace(source **value.Map, fresh *value.Map) error {
	r.mu.Lock()
	old := *source
	*source = fresh
	r.mu.Unlock()
	differs := func(name string) bool {
		before, was := old.Get(name)
		after, is := fresh.Get(name)
		return was != is || is && !value.Equal(before, after)
	}
	if old == nil || differs(mine.Setting) || differs("mine_interval") || differs("mine_enabled") {
		nudge(r.mineChanged)
	}
	if differs(schedule.Setting) {
		return r.Reschedule()
	}
	return nil
}

func nudge(wanted chan<- struct{}) {
	select {
	case wanted <- struct{}{}:
	default:
	}
}

// Reload reads the minion's files again.
func (r *routines) Reload() error {
	configured, err := settings.LoadMinion(r.link.config.Settings.Dir)
	if err != nil {
		return err
	}
	return r.replace(&r.configured, pickRoutines(configured.Options))
}

// Reschedule leaves the schedule as it is if the edits cannot be read, since they may turn jobs off.
func (r *routines) Reschedule() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	edits, err := schedule.LoadEdits(r.link.config.Settings.DataDir())
	if err != nil {
		return err
	}
	inPillar, pillarErr := schedule.In(r.pillar)
	configured, err := schedule.In(r.configured)
	r.Set(edits.Over(inPillar, configured))
	return errors.Join(pillarErr, err)
}
