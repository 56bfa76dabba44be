package streams

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"
)

// singleReads is how many messages are read one by one before a page is. Mostly that is all there are,
// and for a page the server counts the matches in up to 8 MiB of the stream.
const singleReads = 4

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
	for {
		page, more, err := t.look(ctx)
		for _, message := range page {
			t.passed = message.Sequence
			if err := visit(message); err != nil {
				return err
			}
		}
		if err != nil || !more {
			return err
		}
	}
}

// look returns the next messages, and whether more follow.
func (t *tail) look(ctx context.Context) (few []*jetstream.RawStreamMsg, more bool, err error) {
	from := t.passed + 1
	for range singleReads {
		message, err := next(ctx, t.js, t.stream, t.subject, from)
		if message == nil {
			return few, false, err
		}
		few, from = append(few, message), message.Sequence+1
	}
	page, more, err := readPage(ctx, t.js, t.stream.CachedInfo().Config.Name, t.subject, from)
	return append(few, page...), more, err
}
