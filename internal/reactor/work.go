package reactor

import (
	"maps"
	"slices"
	"sync"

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
}

// hold reports whether an event is new here.
func (w *work) hold(at place, message jetstream.Msg) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.held == nil {
		w.held, w.lanes = map[place]jetstream.Msg{}, map[string][]func(){}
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
		return nil
	}
	next := waiting[0]
	waiting[0], w.lanes[subject] = nil, waiting[1:]
	return next
}
