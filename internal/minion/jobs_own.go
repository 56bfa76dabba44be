package minion

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/execution"
	pb "github.com/natron-fleet/natron/proto"
)

// mostUnreported bounds the results of the minion's own jobs that wait for a master.
const mostUnreported = 100

// runOwn runs a job that the minion has begun by itself. With report, a master then gets to store it.
func (m *minion) runOwn(ctx context.Context, job *pb.Job, user string, report bool) execution.Result {
	if m.link.leaving.Load() {
		return failure(errNotStarted)
	}
	job = &pb.Job{Fun: job.GetFun(), Args: job.GetArgs(), Kwargs: job.GetKwargs(), User: user}
	m.mu.Lock()
	for at := time.Now(); job.GetJid() == "" || m.running[job.GetJid()] != nil; at = at.Add(time.Microsecond) {
		job.Jid = bus.JID(at)
	}
	running, run := m.admit(ctx, job)
	m.mu.Unlock()
	result := run("")
	m.release(job.GetJid())
	if report && ctx.Err() == nil {
		m.report(ctx, job, result)
	}
	m.runAfterwards(running)
	return result
}

func (m *minion) report(ctx context.Context, job *pb.Job, result execution.Result) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.unreported == mostUnreported {
		m.logOf(job).Warn("dropped a result, since too many wait for the master already")
		return
	}
	m.unreported++
	final := newReturn("", result)
	m.jobs.Go(func() {
		request := &pb.RunRequest{Fun: job.GetFun(), Args: job.GetArgs(), Kwargs: job.GetKwargs(), Once: m.link.instance + job.GetJid()}
		var stored pb.JobStart
		if err := m.link.insist(ctx, requestTimeout, bus.UpOwnJob, request, &stored); err != nil {
			m.logOf(job).Warn("the result was not delivered", zap.Error(err))
		} else {
			final.Jid = stored.GetJid()
			m.deliver(ctx, final, func() {})
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.unreported--
	})
}
