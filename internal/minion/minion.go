// Package minion is the agent: it stays connected to a master and runs the jobs that it is sent.
//
// It never gives up on its master, whatever the error. Jobs run side by side and go on when the
// link breaks. No job runs twice, however often it is sent. A result is sent until a master confirms
// that it is stored, by the next process if need be. That holds for a job that restarts or upgrades
// the minion too.
package minion

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nkeys"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/fileserver"
	"github.com/natron-fleet/natron/internal/install"
	"github.com/natron-fleet/natron/internal/settings"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Config is who a minion is and where its masters are.
type Config struct {
	Settings settings.Minion
	Key      nkeys.KeyPair
	// CA is the pinned certificate, as PEM.
	CA    []byte
	Table *execution.Table
	// ReadGrains, if set, returns the custom grains that the minion's files hold now.
	ReadGrains func() (*value.Map, error)
	// Grains, if set, stands in for this host's grains in what the master is told, as in a simulated fleet.
	Grains *value.Map
	// Idle, if set, is called once no job has ended for a while.
	Idle func()
	// Busy, if set, is told whether any job but a ping is running, whenever that may have changed.
	Busy func(bool)
	// Retire removes the minion from its host. Once the master has been told, the minion ends and
	// calls stop.
	Retire func() (stop func(), err error)
	// Stopping, once closed, has the minion drain and end.
	Stopping <-chan struct{}
	// Self is nil unless the minion has a process to itself, which it can then replace.
	Self *install.Self
	Log  *zap.Logger
}

const idleAfter = 5 * time.Second

type minion struct {
	link  *link
	cache *fileserver.Cache
	idle  *time.Timer
	// finish ends Run.
	finish context.CancelFunc

	mu sync.Mutex
	// running holds each job from its arrival until its result is confirmed.
	running map[string]*runningJob
	seen    *ledger
	// working counts the jobs that run, pings aside.
	working int
	// unreported counts the results of its own jobs that wait for a master.
	unreported int
	// keptBytes is the size of the results that wait for a master.
	keptBytes int
	// replacing is the job that restarts or upgrades the minion, if one does.
	replacing string
	jobs      sync.WaitGroup
	// last is what Run ends with.
	last func() error
}

// Run serves until it has drained. If ctx ends or the master retires the minion, jobs are killed at once,
// and have no result.
func Run(ctx context.Context, config Config) error {
	link, err := newLink(config)
	if err != nil {
		return err
	}
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	m := &minion{link: link, cache: fileserver.NewCache(config.Settings.DataDir()), finish: finish, running: map[string]*runningJob{}, last: func() error { return nil }}
	m.idle = time.AfterFunc(idleAfter, func() {
		if config.Idle != nil {
			config.Idle()
		}
	})
	defer m.idle.Stop()
	m.link.obey = func(command *pb.Command) { m.obey(ctx, command) }
	m.seen = openLedger(config.Settings.DataDir(), config.Log)
	m.deliverSpooled(ctx)
	m.concludeUpgrade(ctx)
	m.jobs.Go(func() { m.drainOnStop(ctx) })
	m.jobs.Go(func() { m.keepSchedule(ctx) })
	m.link.keep(ctx)
	m.mu.Lock()
	// From here on obey starts nothing.
	m.link.leaving.Store(true)
	m.mu.Unlock()
	m.jobs.Wait()
	return m.last()
}

func (m *minion) obey(ctx context.Context, command *pb.Command) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	answer := &pb.Answer{Ticket: command.GetTicket()}
	switch kind := command.GetKind().(type) {
	case *pb.Command_Job:
		m.start(ctx, kind.Job)
		return
	case *pb.Command_Probe:
		answer.Running, answer.Seen = m.running[kind.Probe.GetJid()] != nil, m.seen.has(kind.Probe.GetJid())
	case *pb.Command_Retire:
		if stop, err := m.link.config.Retire(); err != nil {
			answer.Error = err.Error()
		} else {
			m.last = func() error {
				stop()
				return nil
			}
			defer m.finish()
		}
	default:
		answer.Error = "this minion is too old for that command"
	}
	m.link.send(bus.UpAnswer, answer)
}
