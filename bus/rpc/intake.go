package rpc

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	pb "github.com/natron-fleet/natron/proto"
)

const drainPoll = 2 * time.Millisecond

// Stopping returns the answer of a process that will not finish a request. Another may.
func Stopping() error {
	return Errorf(pb.ErrorCode_ERROR_CODE_BUSY, "the master is stopping; try again")
}

// Intake is some subscriptions and the requests that have come through them, so that a process can stop
// without leaving a caller to wait. Watch and Hold do nothing on a nil one.
type Intake struct {
	mu            sync.Mutex
	subscriptions []*nats.Subscription
	held          map[*Call]bool
}

// Watch adds a subscription. It takes and passes on the result of subscribing.
func (i *Intake) Watch(subscription *nats.Subscription, err error) error {
	if i != nil && err == nil {
		i.mu.Lock()
		defer i.mu.Unlock()
		i.subscriptions = append(i.subscriptions, subscription)
	}
	return err
}

// Hold counts a request as under way until it is released. It must be called from the subscription's handler.
func (i *Intake) Hold(call *Call) (release func()) {
	if i == nil {
		return func() {}
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.held == nil {
		i.held = map[*Call]bool{}
	}
	i.held[call] = true
	return func() {
		i.mu.Lock()
		defer i.mu.Unlock()
		delete(i.held, call)
	}
}

// Close ends the subscriptions, and returns once what had been sent to them has reached their handlers.
func (i *Intake) Close(ctx context.Context) {
	i.mu.Lock()
	subscriptions := i.subscriptions
	i.mu.Unlock()
	for _, subscription := range subscriptions {
		if subscription.Drain() == nil {
			Await(ctx, func() bool { return !subscription.IsValid() })
		}
	}
}

// Finish waits for the requests under way. When ctx ends, it answers the rest with Stopping and counts them.
func (i *Intake) Finish(ctx context.Context) (unfinished int) {
	Await(ctx, func() bool {
		i.mu.Lock()
		defer i.mu.Unlock()
		return len(i.held) == 0
	})
	i.mu.Lock()
	defer i.mu.Unlock()
	for call := range i.held {
		call.Fail(Stopping())
	}
	return len(i.held)
}

// Await returns once a condition holds, or ctx has ended. It is for the short waits of a process that stops.
func Await(ctx context.Context, holds func() bool) {
	for !holds() && ctx.Err() == nil {
		time.Sleep(drainPoll)
	}
}
