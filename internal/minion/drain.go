package minion

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/execution"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Together these stay under the 15 seconds after which the minion's service is killed.
const (
	// drainTime is how long running jobs get to end.
	drainTime = 8 * time.Second
	// lastWords is how long a killed job gets to end, and the master to confirm each kind of last message.
	lastWords = 1500 * time.Millisecond
)

const (
	// restartTime is how long callers are asked to wait for a minion that is only starting again.
	restartTime = 30 * time.Second
	// lookInterval is how often a minion that is about to end looks at its jobs.
	lookInterval = 50 * time.Millisecond
)

var (
	errNotStarted = errors.New("the job was not started, since the minion is stopping or restarting; send it again")
	errCutShort   = fmt.Errorf("%w, since the minion was told to stop and the job had not ended %v later", errKilled, drainTime)
)

func (m *minion) drainOnStop(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-m.link.config.Stopping:
		if !m.link.leaving.Swap(true) {
			m.drain(ctx, restartTime)
		}
	}
}

// drain ends Run with every job's result delivered or on disk. The caller has set link.leaving.
func (m *minion) drain(ctx context.Context, backWithin time.Duration) {
	defer m.finish()
	if commands := m.link.commands.Load(); commands != nil {
		_ = commands.Unsubscribe() // It fails only if the connection has gone.
	}
	m.announceLeaving(ctx, backWithin)
	if !m.await(ctx, drainTime, func() bool { return m.releaseStoppers() == 0 }) {
		m.eachWorking(func(job *runningJob) {
			m.logOf(job.Job).Warn("killed a job in order to stop")
			job.kill(errCutShort)
		})
	}
	if !m.await(ctx, lastWords, func() bool { return m.eachWorking(func(*runningJob) {}) == 0 }) {
		m.eachWorking(func(job *runningJob) { job.giveUp(failure(errCutShort)) })
	}
	m.await(ctx, lastWords, m.allDelivered)
}

// announceLeaving has the callers of the jobs wait, since a minion that does not listen cannot say that they run.
func (m *minion) announceLeaving(ctx context.Context, backWithin time.Duration) {
	m.mu.Lock()
	leaving := &pb.Leaving{Jids: slices.Collect(maps.Keys(m.running)), BackWithin: durationpb.New(backWithin)}
	m.mu.Unlock()
	if len(leaving.GetJids()) > 0 {
		if err := m.link.request(ctx, lastWords, bus.UpLeaving, leaving, &pb.Confirmation{}); err != nil {
			m.link.config.Log.Debug("the master was not told of the restart", zap.Error(err))
		}
	}
}

func (m *minion) await(ctx context.Context, limit time.Duration, done func() bool) bool {
	for timeUp := time.After(limit); !done(); {
		select {
		case <-ctx.Done():
			return false
		case <-timeUp:
			return false
		case <-time.After(lookInterval):
		}
	}
	return true
}

// eachWorking visits the jobs that have no result yet, under m.mu, and counts them.
func (m *minion) eachWorking(visit func(*runningJob)) (count int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, job := range m.running {
		if job.kill != nil {
			visit(job)
			count++
		}
	}
	return count
}

func (m *minion) allDelivered() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, job := range m.running {
		if !job.handedOver {
			return false
		}
	}
	return m.unreported == 0
}

func (j *runningJob) giveUp(result execution.Result) {
	select {
	case j.verdict <- result:
	default:
	}
}

// releaseStoppers answers for the jobs whose own command waits for the minion to stop, and leaves that
// command running. It returns how many jobs were still at work.
func (m *minion) releaseStoppers() int {
	var working []*runningJob
	if m.eachWorking(func(job *runningJob) { working = append(working, job) }) == 0 {
		return 0
	}
	stoppers := findStoppers()
	for _, job := range working {
		found, ok := stoppers[jobVariable(job.GetJid())]
		if !ok {
			continue
		}
		found.discardOutput()
		said := fmt.Sprintf("The minion is stopping, as `%s` asked. The command goes on, and its output and exit status are not collected.", found.command)
		if function := job.GetFun(); strings.HasPrefix(function, "cmd.") && !strings.Contains(function, ",") {
			job.giveUp(execution.Result{Value: value.String(said)})
		} else {
			job.giveUp(failure(errors.New(said + " The rest of the job did not run: use service.restart or minion.restart, which wait for its end")))
		}
	}
	return len(working)
}
