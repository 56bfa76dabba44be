package streams

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Sweep drops the notes of deletes that were made before a time, so that names which have gone take no room.
// A later Swap of such a key goes over zero. The last message always stays, since Verify looks for it.
func (b *Bucket) Sweep(ctx context.Context, before time.Time) error {
	var old []*jetstream.RawStreamMsg
	last := uint64(0)
	if err := Each(ctx, b.tail.js, "KV_"+b.Bucket(), b.prefix+">", func(message *jetstream.RawStreamMsg) error {
		if last = message.Sequence; b.change(message).Deleted && message.Time.Before(before) {
			old = append(old, message)
		}
		return nil
	}); err != nil {
		return err
	}
	for _, note := range old {
		if note.Sequence == last {
			break
		}
		if err := makeRoom(b.tail.js, &nats.Msg{Subject: note.Subject}); err != nil {
			return err
		}
		// The sequence spares whatever has been written under the name since.
		if err := b.tail.stream.Purge(ctx, jetstream.WithPurgeSubject(note.Subject), jetstream.WithPurgeSequence(note.Sequence+1)); err != nil {
			return passing(err)
		}
	}
	return nil
}
