package reactor

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// place is where an event is stored.
type place struct {
	stream   string
	sequence uint64
}

// work is the events that this master has taken and not yet finished with.
type work struct {
	running sync.WaitGroup

	mu sync.Mutex
	// held has the latest delivery of each.
	held map[place]jetstream.Msg
	// lanes has what waits its turn, for each subject whose turn is being taken.
	lanes map[string][]func()
	// moved is when each lane last began a turn.
	moved map[string]time.Time
}

// A lane that has stood still for laneStall takes no more than longestLane events. Without that, one
// minion's could fill the consumer and hold back all others.
const (
	laneStall   = 10 * time.Second
	longestLane = 1000
)

// jammed reports whether a subject's lane should take no more.
func (w *work) jammed(subject string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.lanes[subject]) >= longestLane && time.Since(w.moved[subject]) > laneStall
}

// hold reports whether an event is new here.
func (w *work) hold(at place, message jetstream.Msg) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.held == nil {
		w.held, w.lanes, w.moved = map[place]jetstream.Msg{}, map[string][]func(){}, map[string]time.Time{}
	}
	_, known := w.held[at]
	w.held[at] = message
	return !known
}

func (w *work) keepHold() {
	w.mu.Lock()
	messages := slices.Collect(maps.Values(w.held))
	w.mu.Unlock()
	for _, message := range messages {
		_ = message.InProgress()
	}
}

// release lets go of an event. One that is not done comes again.
func (w *work) release(at place, done bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if done {
		_ = w.held[at].Ack()
	}
	delete(w.held, at)
}

// inTurn runs do in the background, after all that came earlier for the same subject.
func (w *work) inTurn(subject string, do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	waiting, busy := w.lanes[subject]
	if w.lanes[subject] = append(waiting, do); busy {
		return
	}
	w.moved[subject] = time.Now()
	w.running.Go(func() {
		for next := w.next(subject); next != nil; next = w.next(subject) {
			next()
		}
	})
}

func (w *work) next(subject string) func() {
	w.mu.Lock()
	defer w.mu.Unlock()
	waiting := w.lanes[subject]
	if len(waiting) == 0 {
		delete(w.lanes, subject)
		delete(w.moved, subject)
		return nil
	}
	next := waiting[0]
	w.moved[subject] = time.Now()
	waiting[0], w.lanes[subject] = nil, waiting[1:]
	return next
}
