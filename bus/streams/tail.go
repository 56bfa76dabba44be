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
		page, more, err := look(ctx, t.js, t.stream, t.subject, t.passed)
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

// look returns the next messages of a subject after a sequence, and whether more follow.
func look(ctx context.Context, js jetstream.JetStream, stream jetstream.Stream, subject string, passed uint64) (few []*jetstream.RawStreamMsg, more bool, err error) {
	from := passed + 1
	for range singleReads {
		message, err := next(ctx, js, stream, subject, from)
		if message == nil {
			return few, false, err
		}
		few, from = append(few, message), message.Sequence+1
	}
	page, more, err := readPage(ctx, js, stream.CachedInfo().Config.Name, subject, from)
	return append(few, page...), more, err
}
