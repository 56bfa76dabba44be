package master

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
)

const (
	// drainTime is how long operators' requests and runs get to finish.
	drainTime = 10 * time.Second
	// lastWords is how much longer minions' requests get, and then again the last writes.
	lastWords = 2 * time.Second
)

// door is what comes in to a master, and can be closed in order.
type door struct {
	// operators is closed first, since their requests need the others: minions, workers and logins.
	operators, others rpc.Intake
	// stopActing ends what the master starts by itself: reactions, the schedule and presence.
	stopActing context.CancelFunc
	// endWaits ends the requests that only wait for events.
	endWaits context.CancelFunc

	mu      sync.Mutex
	closing bool
	// runs counts those under way for each caller.
	runs map[bus.Principal]int
}

// guardAll returns the operations with the door in front of each.
func (d *door) guardAll(operations map[string]rpc.Handler) map[string]rpc.Handler {
	d.runs = map[bus.Principal]int{}
	guarded := map[string]rpc.Handler{}
	for operation, handler := range operations {
		guarded[operation] = d.guard(handler, operation == bus.OpRunner || operation == bus.OpWheel)
	}
	return guarded
}

func onlyDuring(open context.Context, handler rpc.Handler) rpc.Handler {
	return func(ctx context.Context, call *rpc.Call, request []byte) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(open, cancel)()
		err := handler(ctx, call, request)
		if err != nil && open.Err() != nil {
			return rpc.Stopping()
		}
		return err
	}
}

// guard refuses requests at a closing door, except those that may be steps of a run under way.
func (d *door) guard(handler rpc.Handler, isRun bool) rpc.Handler {
	return func(ctx context.Context, call *rpc.Call, request []byte) error {
		d.mu.Lock()
		refused := d.closing && (isRun || d.runs[call.Principal] == 0)
		if isRun && !refused {
			d.runs[call.Principal]++
			defer d.endRun(call.Principal)
		}
		if d.mu.Unlock(); refused {
			return rpc.Stopping()
		}
		return handler(ctx, call, request)
	}
}

func (d *door) endRun(caller bus.Principal) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.runs[caller]--; d.runs[caller] == 0 {
		delete(d.runs, caller)
	}
}

func (d *door) closeAndAwaitRuns(ctx context.Context) {
	rpc.Await(ctx, func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.closing = true
		return len(d.runs) == 0
	})
}

// drain takes no more requests, answers those that it has, and stores and confirms what it has been sent.
func (s *services) drain() {
	s.Log.Info("stopping: finishing the requests under way; a second signal stops at once", zap.Duration("limit", drainTime))
	unfinished := 0
	if !s.WorkerOnly {
		unfinished = s.drainOperators()
	}
	patience := lastWords
	if s.WorkerOnly {
		patience = drainTime
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	s.door.others.Close(ctx)
	unfinished += s.door.others.Finish(ctx)
	s.Log.Info("stopped", zap.Int("unfinished", unfinished), zap.Error(s.flush()))
}

func (s *services) drainOperators() (unfinished int) {
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	s.door.stopActing()
	// On a cluster, the other masters take a run's steps.
	if !s.clustered() {
		s.door.closeAndAwaitRuns(ctx)
	}
	s.door.operators.Close(ctx)
	s.door.endWaits()
	return s.door.operators.Finish(ctx)
}

func (s *services) flush() error {
	ctx, cancel := context.WithTimeout(context.Background(), lastWords)
	defer cancel()
	err := s.journal.Flush(ctx)
	for _, conn := range s.conns {
		// One that is broken has nobody to tell.
		_ = conn.FlushWithContext(ctx)
	}
	return err
}
