package master

import (
	"context"
	"fmt"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/schedule"
	"github.com/natron-fleet/natron/keys"
)

// startSchedule runs the runners of the master's schedule. Every master asks for each run under the
// same key, which makes it one.
func (s *services) startSchedule(ctx context.Context) error {
	jobs, err := schedule.In(s.Settings.Options)
	if err != nil || jobs.Len() == 0 {
		return err
	}
	keeper := schedule.NewKeeper(true, s.Log)
	keeper.Set(jobs)
	go keeper.Keep(ctx, func(run schedule.Run) {
		call := client.MasterCall{Function: run.Function, Args: run.Args, Kwargs: run.Kwargs}
		if !run.For.IsZero() {
			call.Once = fmt.Sprintf("schedule/%s/%d", run.Name, run.For.Unix())
		}
		result, err := s.as(keys.Schedule).Runner(ctx, call)
		if ctx.Err() == nil && (err != nil || result.Retcode != 0) {
			s.Log.Error("a scheduled job failed", zap.String("name", run.Name), zap.String("jid", result.JID), zap.Error(err))
		}
	})
	return nil
}
