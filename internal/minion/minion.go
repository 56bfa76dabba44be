// Package minion is the agent: it stays connected to a master and runs the jobs that it is sent.
//
// It never gives up on its master, whatever the error. Jobs run side by side and go on when the
// link breaks. A result is sent until a master confirms that it is stored.
package minion

import (
	"context"
	"errors"
	"sync"

	"github.com/nats-io/nkeys"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/execution"
	pb "github.com/natron-fleet/natron/proto"
)

// Config is who a minion is and where its masters are.
type Config struct {
	ID string
	// Masters holds HOST:PORT addresses, tried in turn.
	Masters []string
	Key     nkeys.KeyPair
	// CA is the pinned certificate, as PEM.
	CA []byte
	// Host returns what one job works with.
	Host func() *execution.Host
	// Retire removes the minion from its host. Once the master has been told, the minion ends and
	// calls stop.
	Retire func() (stop func(), err error)
	Log    *zap.Logger
}

type minion struct {
	link *link
	// finish ends Run.
	finish context.CancelFunc

	mu sync.Mutex
	// running holds each job from its arrival until its result is confirmed.
	running map[string]bool
	jobs    sync.WaitGroup
	stop    func()
}

// Run serves until ctx ends or the master retires the minion. Jobs still running are then killed.
func Run(ctx context.Context, config Config) error {
	if len(config.Masters) == 0 {
		return errors.New("no master is set: add `master: HOST[:PORT]` to the minion's configuration")
	}
	publicKey, err := config.Key.PublicKey()
	if err != nil {
		return err
	}
	address := bus.MinionWithKey(config.ID, publicKey)
	options, err := bus.Identity{Key: config.Key, CA: config.CA, Inbox: address.Inbox()}.Options()
	if err != nil {
		return err
	}
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	m := &minion{finish: finish, running: map[string]bool{}, stop: func() {}}
	m.link = &link{config: config, address: address, options: options, linked: make(chan struct{})}
	m.link.obey = func(command *pb.Command) { m.obey(ctx, command) }
	m.link.keep(ctx)
	m.mu.Lock()
	stop := m.stop
	m.mu.Unlock()
	m.jobs.Wait()
	stop()
	return nil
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
		answer.Running = m.running[kind.Probe.GetJid()]
	case *pb.Command_Retire:
		if stop, err := m.link.config.Retire(); err != nil {
			answer.Error = err.Error()
		} else {
			m.stop = stop
			defer m.finish()
		}
	default:
		answer.Error = "this minion is too old for that command"
	}
	m.link.send(bus.UpAnswer, answer)
}
