package master

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/process"
)

const (
	// firstSweep leaves the start to the minions that are coming back.
	firstSweep = 10 * time.Minute
	sweepEvery = 24 * time.Hour
)

// startSweep forgets the names of deleted keys and tokens as their machines' events expire.
func (s *services) startSweep(ctx context.Context) error {
	go func() {
		for pause := firstSweep; process.Sleep(ctx, pause) == nil; pause = sweepEvery {
			if err := s.keysBucket.Sweep(ctx, time.Now().Add(-streams.LifecycleRetention)); err != nil && ctx.Err() == nil {
				s.Log.Warn("could not forget the names of deleted keys", zap.Error(err))
			}
		}
	}()
	return nil
}
