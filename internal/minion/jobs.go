package minion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sort"
	"time"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/execution"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

var errKilled = errors.New("the job was killed")

// runningJob is a job from its arrival until its result is confirmed.
type runningJob struct {
	*pb.Job
	started time.Time
	// kill is nil once there is a result.
	kill context.CancelCauseFunc
	// verdict ends the wait for the job's own result.
	verdict chan execution.Result
	// afterwards and successor are what the job has put off until its end.
	afterwards []func() error
	successor  *successor
	// handedOver says that the next process delivers the result.
	handedOver bool
}

// start runs a job in the background, unless it has come before. The caller holds m.mu.
func (m *minion) start(ctx context.Context, job *pb.Job) {
	if m.running[job.GetJid()] != nil || m.seen.has(job.GetJid()) {
		return
	}
	admit := m.admitOnce
	if m.isPlainPing(job) {
		admit = m.admitPing
	}
	running, run := admit(ctx, job)
	m.jobs.Go(func() {
		defer m.release(job.GetJid())
		if err := m.link.checkFresh(ctx, job); err != nil {
			m.logOf(job).Warn("did not run a job", zap.Error(err))
			return
		}
		// What a job says when the minion's own end cuts it short is no result. The caller hears that it was lost.
		if result := run(); ctx.Err() == nil {
			m.conclude(ctx, running, result)
		}
	})
}

// admitOnce is admit for a job that may be sent again, even to the next process.
func (m *minion) admitOnce(ctx context.Context, job *pb.Job) (*runningJob, func() execution.Result) {
	running, run := m.admit(ctx, job)
	return running, func() execution.Result {
		m.seen.add(job.GetJid())
		return run(job.GetJid())
	}
}

func (m *minion) isPlainPing(job *pb.Job) bool {
	return job.GetFun() == "test.ping" && len(job.GetArgs().GetItems())+len(job.GetKwargs().GetEntries()) == 0 &&
		!m.link.leaving.Load() && m.link.checkProtocol() == nil
}

// admitPing spares a ping what costs many times as much as it does: it needs no host, nothing to kill it,
// and no note on disk, since a second does no harm.
func (m *minion) admitPing(_ context.Context, job *pb.Job) (*runningJob, func() execution.Result) {
	running := &runningJob{Job: job}
	m.running[job.GetJid()] = running
	return running, func() execution.Result { return execution.Result{Value: value.Bool(true)} }
}

// conclude delivers a job's result, and does what the job has put off.
func (m *minion) conclude(ctx context.Context, job *runningJob, result execution.Result) {
	m.mu.Lock()
	next := job.successor
	m.mu.Unlock()
	if next != nil {
		err := m.handOver(ctx, job, next, newReturn(job.GetJid(), result))
		if err == nil {
			return
		}
		result = failure(err)
	}
	m.deliver(ctx, newReturn(job.GetJid(), result), func() { m.runAfterwards(job) })
}

func (m *minion) runAfterwards(job *runningJob) {
	m.mu.Lock()
	steps := job.afterwards
	m.mu.Unlock()
	for _, step := range steps {
		if err := step(); err != nil {
			m.logOf(job.Job).Error("what the job had put off has failed", zap.Error(err))
		}
	}
}

// checkFresh refuses a job that has been long on its way, as to a host that was frozen. It goes by the
// master's clock, and reads that again before it refuses, since this host's may have been set.
func (l *link) checkFresh(ctx context.Context, job *pb.Job) error {
	expired := func() bool {
		return job.GetExpires() != nil && time.Until(job.GetExpires().AsTime()) < time.Duration(l.clockLead.Load())
	}
	if !expired() {
		return nil
	}
	if err := l.hello(ctx, &pb.Hello{}); err != nil || expired() {
		return errors.Join(errors.New("it had expired when it arrived"), err)
	}
	return nil
}

// admit lists a job as running, and returns the function that runs it. That takes the id under which
// the master knows the job, if it does. The caller holds m.mu, and calls release in the end.
func (m *minion) admit(ctx context.Context, job *pb.Job) (running *runningJob, run func(jid string) execution.Result) {
	// The commands of a job that is given up on may have to outlive the minion.
	work, kill := context.WithCancelCause(context.WithoutCancel(ctx))
	running = &runningJob{Job: job, started: time.Now(), kill: kill, verdict: make(chan execution.Result, 1)}
	m.running[job.GetJid()] = running
	if m.link.leaving.Load() {
		running.kill = nil
		kill(nil)
		return running, func(string) execution.Result { return failure(errNotStarted) }
	}
	return running, func(jid string) (result execution.Result) {
		spare, done := context.AfterFunc(ctx, func() { kill(nil) }), make(chan execution.Result, 1)
		defer spare()
		go func() {
			defer m.noteWork()()
			done <- m.call(work, running, jid)
		}()
		select {
		case result = <-done:
			defer kill(nil)
		case result = <-running.verdict:
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		if cause := context.Cause(work); errors.Is(cause, errKilled) {
			result, running.successor = failure(cause), nil
		}
		running.kill = nil
		return result
	}
}

// noteWork counts a job as work until the function that it returns is called.
func (m *minion) noteWork() (ended func()) {
	count := func(change int) {
		if busy := m.link.config.Busy; busy != nil {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.working += change
			busy(m.working > 0)
		}
	}
	count(1)
	return func() { count(-1) }
}

func (m *minion) release(jid string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if running := m.running[jid]; running != nil && running.kill != nil {
		running.kill(nil)
	}
	if m.replacing == jid {
		m.replacing = ""
	}
	delete(m.running, jid)
	m.idle.Reset(idleAfter)
}

func (m *minion) logOf(job *pb.Job) *zap.Logger {
	return m.link.config.Log.With(zap.String("jid", job.GetJid()), zap.String("function", job.GetFun()))
}

func failure(cause error) execution.Result {
	return execution.Result{Value: value.String(fmt.Sprintf("ERROR: %v", cause)), Retcode: 1}
}

func (m *minion) call(ctx context.Context, running *runningJob, jid string) (result execution.Result) {
	job := running.Job
	defer func() {
		if fault := recover(); fault != nil {
			result = failure(fmt.Errorf("%s crashed: %v\n%s", job.GetFun(), fault, debug.Stack()))
		}
	}()
	if err := m.link.checkProtocol(); err != nil && job.GetFun() != "minion.upgrade" && job.GetFun() != "test.version" {
		return failure(err)
	}
	log := m.logOf(job)
	log.Debug("job started")
	master := &master{link: m.link, jid: jid}
	defer master.close(ctx)
	host, err := master.host(m.cache, log)
	if err != nil {
		return failure(err)
	}
	host.Jobs = jobsDaemon{otherJobs: otherJobs{minion: m, own: job.GetJid()}, job: running, master: master}
	calls, err := execution.Invocation{Function: job.GetFun(), Args: value.ListFromProto(job.GetArgs()), Kwargs: value.MapFromProto(job.GetKwargs())}.Parts()
	if err != nil {
		return failure(err)
	}
	if len(calls) == 1 {
		return invoke(ctx, host, calls[0])
	}
	results := value.NewMap()
	for _, call := range calls {
		if ctx.Err() == nil {
			one := invoke(ctx, host, call)
			results.Set(call.Function, one.Value)
			result.Retcode = cmp.Or(result.Retcode, one.Retcode)
		}
	}
	result.Value = results
	return result
}

func invoke(ctx context.Context, host *execution.Host, call execution.Invocation) execution.Result {
	if startsWithFreshGrains(call.Function) {
		if err := host.RefreshGrains(ctx); err != nil {
			return failure(err)
		}
	}
	result, err := host.Call(ctx, call.Function, call.Args, call.Kwargs)
	if err != nil {
		return failure(err)
	}
	return result
}

// otherJobs implements execution.Jobs for one job.
type otherJobs struct {
	*minion
	own string
}

func (o otherJobs) Running() (jobs []execution.RunningJob) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for jid, job := range o.running {
		if jid != o.own && job.kill != nil {
			jobs = append(jobs, execution.RunningJob{
				JID: jid, Function: job.GetFun(), Args: execution.JoinArguments(value.ListFromProto(job.GetArgs()), value.MapFromProto(job.GetKwargs())),
				Target: cmp.Or(job.GetTarget(), o.link.address.ID), TargetType: cmp.Or(job.GetTargetType(), "glob"), User: job.GetUser(), Started: job.started,
			})
		}
	}
	sort.Slice(jobs, func(i, j int) bool { return jobs[i].Started.Before(jobs[j].Started) })
	return jobs
}

func (o otherJobs) Kill(jid string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	job := o.running[jid]
	if job == nil || job.kill == nil || jid == o.own {
		return false
	}
	job.kill(errKilled)
	return true
}
