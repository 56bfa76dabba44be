package minion

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/fileserver"
	"github.com/natron-fleet/natron/internal/modules/mine"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// mineRetry is how soon an update that reached no master is made again.
const mineRetry = time.Minute

func unanswered(err error) bool { return err != nil && !rpc.IsRefusal(err) }

// withHost runs a piece of the daemon's own work, which a crash in a function does not end.
func (r *routines) withHost(ctx context.Context, work func(*execution.Host) error) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("a function crashed: %v", fault)
		}
	}()
	master := &master{link: r.link, routine: true}
	defer master.close(ctx)
	host, err := master.host(fileserver.NewCache(r.link.config.Settings.DataDir()), r.link.config.Log)
	if err != nil {
		return err
	}
	return work(host)
}

// readPillar returns once a master has given the pillar or refused it. After a refusal the old one
// stays, until a job has read a good one.
func (r *routines) readPillar(ctx context.Context) {
	err := r.withHost(ctx, func(host *execution.Host) error {
		for {
			pillar, err := host.PillarOf(ctx, "")
			if err == nil {
				r.takePillar(pillar)
			}
			if !unanswered(err) || ctx.Err() != nil {
				return err
			}
		}
	})
	if err != nil && ctx.Err() == nil {
		r.link.config.Log.Warn("the pillar's schedule and mine functions were not read; mend it and run saltutil.refresh_pillar", zap.Error(err))
	}
}

// keepMine reads the pillar and then updates the mine: now, whenever its settings change, and at their interval.
func (r *routines) keepMine(ctx context.Context, updated func()) {
	r.readPillar(ctx)
	for ctx.Err() == nil {
		select {
		case <-r.mineChanged:
		default:
		}
		interval, err := r.updateMine(ctx)
		if err != nil && ctx.Err() == nil {
			r.link.config.Log.Error("the mine was not wholly updated", zap.Error(err))
		}
		updated()
		var next <-chan time.Time
		if interval > 0 {
			next = time.After(interval)
		}
		select {
		case <-ctx.Done():
		case <-r.mineChanged:
		case <-r.pillarStale:
			r.readPillar(ctx)
		case <-next:
		}
	}
}

func (r *routines) UpdateMine(ctx context.Context) error {
	_, err := r.updateMine(ctx)
	return err
}

// updateMine returns when to update again, or zero for never. It tells the master even if there is
// nothing to store, since readers wait for a new minion's first word.
func (r *routines) updateMine(ctx context.Context) (next time.Duration, err error) {
	select {
	case r.mining <- struct{}{}:
		defer func() { <-r.mining }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	functions, next, mistake := r.mineSettings()
	err = r.withHost(ctx, func(host *execution.Host) error {
		ask := host.Mine
		host.Mine = func(ctx context.Context, request *pb.MineRequest) (*value.Map, error) {
			found, err := ask(ctx, request)
			if unanswered(err) {
				next = mineRetry
			}
			return found, err
		}
		return functions.Update(ctx, host, false)
	})
	return next, errors.Join(mistake, err)
}

// mineSettings returns no functions and no interval if the mine is off, or its settings are wrong.
func (r *routines) mineSettings() (mine.Functions, time.Duration, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	all, wanted := value.Merge(r.pillar, r.configured), struct {
		Enabled bool    `salt:"mine_enabled"`
		Minutes float64 `salt:"mine_interval"`
	}{true, 60}
	if err := value.Decode(all, &wanted); err != nil || !wanted.Enabled {
		return mine.Functions{}, 0, err
	}
	if seconds := wanted.Minutes * 60; !(1 <= seconds && seconds <= 1e9) {
		return mine.Functions{}, 0, value.Errorf(all.Pos("mine_interval"), "mine_interval must be a number of minutes above zero")
	}
	functions, err := mine.Configured(r.configured, r.pillar)
	if functions.Definitions.Len() == 0 {
		return functions, 0, err
	}
	// The functions get copies of their arguments, which they may change.
	functions.Definitions = functions.Definitions.Clone()
	return functions, time.Duration(wanted.Minutes * float64(time.Minute)), nil
}
