package minion

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/execution/bell"
	"github.com/natron-fleet/natron/internal/schedule"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// scheduleUser is who asked for a job that the schedule began.
const scheduleUser = "schedule"

// firstLinkWait is how long the schedule gives the first connection. A job that starts before it
// knows neither the master's settings nor the grains that it has assigned.
const firstLinkWait = 10 * time.Second

// keepSchedule runs the minion's routines until ctx ends.
func (m *minion) keepSchedule(ctx context.Context) {
	r, log := m.link.routines(), m.link.config.Log
	m.jobs.Go(func() { r.answerBell(ctx) })
	m.jobs.Go(func() {
		if m.link.awaitWelcome(ctx) {
			r.keepMine(ctx, func() { m.idle.Reset(idleAfter) })
		}
	})
	if err := r.Reschedule(); err != nil {
		log.Error("the schedule is incomplete", zap.Error(err))
	}
	briefly, cancel := context.WithTimeout(ctx, firstLinkWait)
	m.link.awaitWelcome(briefly)
	cancel()
	r.Keep(ctx, func(run schedule.Run) {
		job := &pb.Job{Fun: run.Function, Args: value.ListToProto(run.Args), Kwargs: value.MapToProto(run.Kwargs)}
		if result := m.runOwn(ctx, job, scheduleUser, run.Report); result.Retcode != 0 && ctx.Err() == nil {
			log.Warn("a scheduled job failed", zap.String("name", run.Name), zap.Int("retcode", result.Retcode))
		}
	})
}

// awaitWelcome waits until a master has been reached once. It is false if ctx ends first.
func (l *link) awaitWelcome(ctx context.Context) bool {
	if linked := l.nextLink(); l.welcome.Load() == nil {
		select {
		case <-linked:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// answerBell reads everything again each time that `call` has changed something.
func (r *routines) answerBell(ctx context.Context) {
	log := r.link.config.Log
	rung, err := bell.Listen(ctx, r.link.config.Settings.DataDir())
	if err != nil {
		log.Warn("what `natron-minion call` does to the schedule will take a restart", zap.Error(err))
		return
	}
	for rung() {
		if err := errors.Join(r.Reload(), r.Reschedule()); err != nil {
			log.Error("the schedule is incomplete", zap.Error(err))
		}
		nudge(r.pillarStale)
	}
}
