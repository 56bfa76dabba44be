package streams

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"
)

// tail reads what has been added under a subject. It needs no consumer, so nothing has to be made
// again when a server dies. One goroutine uses it at a time.
type tail struct {
	js      jetstream.JetStream
	stream  jetstream.Stream
	subject string
	passed  uint64
}

// catchUp visits every message that was stored before the call and has not been visited.
func (t *tail) catchUp(ctx context.Context, visit func(*jetstream.RawStreamMsg) error) error {
	take := func(message *jetstream.RawStreamMsg) error {
		t.passed = message.Sequence
		return visit(message)
	}
	// Mostly there is one message or none, which single reads find at a fraction of a page's cost.
	for range 2 {
		message, err := next(ctx, t.js, t.stream, t.subject, t.passed+1)
		if message == nil {
			return err
		}
		if err := take(message); err != nil {
			return err
		}
	}
	return eachFrom(ctx, t.js, t.stream.CachedInfo().Config.Name, t.subject, t.passed+1, take)
}
