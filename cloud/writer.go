package cloud

import (
	"context"
	"errors"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/natron-fleet/natron/bus/streams"
)

// These bound a batch that writes share. Each record in it still costs one sync, and on a slow disk
// all of those must fit in the time that the client waits.
const (
	batchMessages = 128
	batchBytes    = 512 << 10
)

// writer stores the writes that arrive together in one atomic batch. The server takes batches one at a
// time and syncs several files for each, whatever its size, so a large map would otherwise wait on the disk.
// A write is still whole, synced before it is confirmed, and refused only for a fault of its own.
type writer struct {
	js jetstream.JetStream

	mu      sync.Mutex
	waiting []*write
	sending bool
}

type write struct {
	messages []*nats.Msg
	// abandoned is closed once nobody waits, and done once the fields below are set.
	abandoned <-chan struct{}
	done      chan struct{}
	first     uint64
	err       error
}

// store stores all of the messages or none, and returns the sequence of the first. If ctx ends, they may have been stored.
func (w *writer) store(ctx context.Context, messages ...*nats.Msg) (uint64, error) {
	mine := &write{messages: messages, abandoned: ctx.Done(), done: make(chan struct{})}
	w.mu.Lock()
	if w.waiting = append(w.waiting, mine); !w.sending {
		w.sending = true
		go w.sendAll(context.WithoutCancel(ctx))
	}
	w.mu.Unlock()
	select {
	case <-mine.done:
		return mine.first, mine.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (w *writer) sendAll(ctx context.Context) {
	for batch := w.nextBatch(); len(batch) > 0; batch = w.nextBatch() {
		w.send(ctx, batch)
	}
}

// nextBatch takes the writes that have waited longest. With none, the sender's turn is over.
func (w *writer) nextBatch() (batch []*write) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for messages, bytes := 0, 0; len(w.waiting) > 0; w.waiting = w.waiting[1:] {
		next := w.waiting[0]
		select {
		case <-next.abandoned:
			continue
		default:
		}
		for _, message := range next.messages {
			messages, bytes = messages+1, bytes+message.Size()
		}
		if len(batch) > 0 && (messages > batchMessages || bytes > batchBytes) {
			return batch
		}
		batch = append(batch, next)
	}
	w.waiting, w.sending = nil, len(batch) > 0
	return batch
}

// send halves a batch that the server refuses, until the write that is at fault stands alone.
func (w *writer) send(ctx context.Context, batch []*write) {
	var messages []*nats.Msg
	for _, one := range batch {
		messages = append(messages, one.messages...)
	}
	first, err := streams.Write(ctx, w.js, messages)
	if _, refused := errors.AsType[*jetstream.APIError](err); refused && !streams.IsPassing(err) && len(batch) > 1 {
		w.send(ctx, batch[:len(batch)/2])
		w.send(ctx, batch[len(batch)/2:])
		return
	}
	for _, one := range batch {
		one.first, one.err = first, err
		first += uint64(len(one.messages))
		close(one.done)
	}
}
