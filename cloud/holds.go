package cloud

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// takeover is how long a worker may be silent before its work goes to another, or to its restart.
	takeover = 3 * time.Second
	// renewal is how often a worker says that it is still there.
	renewal = takeover / 3
	// placeTime is how long an operation that waits is left alone for each that waits before it in its pool.
	// Were all renewed alike, a map would cost the square of its length. As it is, the queue of a silent worker
	// comes back from the front, at 100 operations a second or faster.
	placeTime = 10 * time.Millisecond
)

// holder keeps the bus from giving a worker's unfinished operations to another.
type holder struct {
	conn *nats.Conn

	mu          sync.Mutex
	byOperation map[string]*hold
}

type hold struct {
	// message is the latest delivery of the operation's first event.
	message jetstream.Msg
	// pool is set while the operation waits for its turn. Those of a pool get theirs in about the order of revision.
	pool     string
	revision uint64
	// restsUntil is when a hold that has been given extra time is due again.
	restsUntil time.Time
}

// take reports whether an operation is new here.
func (h *holder) take(operation string, message jetstream.Msg) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	held, known := h.byOperation[operation]
	if !known {
		held = &hold{}
		h.byOperation[operation] = held
	}
	held.message, held.restsUntil = message, time.Time{}
	return !known
}

// queue notes that a record's operation waits for its turn, until the function that it returns is called.
func (h *holder) queue(record *Record) (leave func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	held := h.byOperation[record.GetOperation().GetId()]
	held.pool, held.revision = record.GetOperation().GetPool(), record.revision
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if held.pool = ""; !held.restsUntil.IsZero() {
			held.renew()
		}
	}
}

// renew tells the bus of each hold that is due. What it fails to hear of, it delivers again.
func (h *holder) renew(now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	queues := map[string][]*hold{}
	for _, held := range h.byOperation {
		if held.pool == "" {
			held.renew()
		} else {
			queues[held.pool] = append(queues[held.pool], held)
		}
	}
	for _, waiting := range queues {
		slices.SortFunc(waiting, func(a, b *hold) int { return cmp.Compare(a.revision, b.revision) })
		for place, held := range waiting {
			switch extra := time.Duration(place) * placeTime; {
			case now.Before(held.restsUntil):
			case extra < renewal:
				held.renew()
			default:
				// This is NakWithDelay, after which nats.go would refuse to renew or acknowledge the message.
				_ = h.conn.Publish(held.message.Reply(), fmt.Appendf(nil, `-NAK {"delay": %d}`, takeover+extra))
				held.restsUntil = now.Add(extra)
			}
		}
	}
}

// renew also takes back any extra time.
func (h *hold) renew() {
	_ = h.message.InProgress()
	h.restsUntil = time.Time{}
}

// release lets go of an operation. One that is not done comes again.
func (h *holder) release(operation string, done bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if done {
		_ = h.byOperation[operation].message.Ack()
	}
	delete(h.byOperation, operation)
}
