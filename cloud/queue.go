package cloud

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	pb "github.com/natron-fleet/natron/proto"
)

// recheck is how often a waiting operation looks for itself, in case it missed an event.
const recheck = 30 * time.Second

// queue holds operations back until it is their turn.
type queue struct {
	mu sync.Mutex
	// endings has a channel for each operation that another waits for.
	endings map[string]chan struct{}
	pools   map[string]*pool
}

type pool struct {
	slots   *semaphore.Weighted
	members int
}

func (q *queue) ending(operation string) <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.endings == nil {
		q.endings = map[string]chan struct{}{}
	}
	if q.endings[operation] == nil {
		q.endings[operation] = make(chan struct{})
	}
	return q.endings[operation]
}

func (q *queue) ended(operation string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if waiters := q.endings[operation]; waiters != nil {
		close(waiters)
		delete(q.endings, operation)
	}
}

// enter waits for a place in the operation's pool.
func (q *queue) enter(ctx context.Context, operation *pb.Operation) (leave func(), err error) {
	q.mu.Lock()
	if q.pools == nil {
		q.pools = map[string]*pool{}
	}
	joined := q.pools[operation.GetPool()]
	if joined == nil {
		joined = &pool{slots: semaphore.NewWeighted(int64(max(operation.GetPoolSize(), 1)))}
		q.pools[operation.GetPool()] = joined
	}
	joined.members++
	q.mu.Unlock()
	err = joined.slots.Acquire(ctx, 1)
	return func() {
		if err == nil {
			joined.slots.Release(1)
		}
		q.mu.Lock()
		defer q.mu.Unlock()
		if joined.members--; joined.members == 0 {
			delete(q.pools, operation.GetPool())
		}
	}, err
}

// awaitTurn returns once the operation may run. Call leave in the end, also after an error.
func (o *operation) awaitTurn(ctx context.Context) (leave func(), err error) {
	defer o.tasks.holds.queue(o.record)()
	if err := o.awaitPredecessors(ctx); err != nil {
		return func() {}, err
	}
	return o.tasks.queue.enter(ctx, o.record.GetOperation())
}

// awaitPredecessors waits for the operations that come first. Their deadlines bound the wait.
func (o *operation) awaitPredecessors(ctx context.Context) error {
	for _, predecessor := range o.record.GetOperation().GetAfter() {
		record, err := o.awaitEnd(ctx, predecessor)
		if err != nil {
			return err
		}
		if phase := record.GetPhase(); predecessor.GetRequired() && phase != pb.Phase_PHASE_CREATED && phase != pb.Phase_PHASE_ADOPTED {
			return codeRequirement.Mark(fmt.Errorf("skipped, because it requires %s, which was not created: mend that and run the map again", predecessor.GetName()))
		}
	}
	return nil
}

func (o *operation) awaitEnd(ctx context.Context, predecessor *pb.Predecessor) (*Record, error) {
	for {
		ending := o.tasks.queue.ending(predecessor.GetOperation())
		record, err := o.Records.Load(ctx, predecessor.GetName())
		if err != nil {
			return nil, interruption{err}
		}
		if !record.UnderWay() || record.GetOperation().GetId() != predecessor.GetOperation() {
			o.tasks.queue.ended(predecessor.GetOperation())
			return record, nil
		}
		select {
		case <-ending:
		case <-time.After(recheck):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
