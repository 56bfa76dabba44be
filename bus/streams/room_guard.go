package streams

import (
	"context"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// bulk is the size from which a write gets none of the reserve.
const bulk = 256 << 10

// guardedClient is a JetStream client whose writes stop short of a full disk.
type guardedClient struct {
	jetstream.JetStream
	room *Room
}

// Guard returns a client for which Write, and writes to buckets, fail with ErrNoRoom before the disk is full.
func (r *Room) Guard(js jetstream.JetStream) jetstream.JetStream { return guardedClient{js, r} }

// makeRoom is for one write. Machines' records and events, and keys, are the last to be refused.
func makeRoom(js jetstream.JetStream, messages ...*nats.Msg) error {
	guarded, ok := js.(guardedClient)
	if !ok {
		return nil
	}
	size := 0
	for _, message := range messages {
		size += message.Size()
	}
	for _, vital := range []string{RecordPrefix, LifecyclePrefix, stampSubject, "$KV." + KeysBucket + "."} {
		if strings.HasPrefix(messages[0].Subject, vital) {
			return guarded.room.claim(size, leftByRecords)
		}
	}
	if size > bulk {
		return guarded.room.claim(size, leftByBulk)
	}
	return guarded.room.claim(size, leftByEvents)
}

// CheckRoom fails when what is left of the disk must be kept for work under way. It never does on a cluster.
func (j *Journal) CheckRoom() error {
	if guarded, ok := j.js.(guardedClient); ok {
		return guarded.room.claim(0, leftByNewWork)
	}
	return nil
}

// CheckLifecycleRoom fails when the lifecycle stream is three quarters full. The rest is for the operations
// that are under way, and for destroys.
func CheckLifecycleRoom(ctx context.Context, js jetstream.JetStream) error {
	stream, err := js.Stream(ctx, Lifecycle)
	if err != nil {
		return passing(err)
	}
	if info := stream.CachedInfo(); int64(info.State.Bytes) > info.Config.MaxBytes/4*3 {
		return fmt.Errorf("%w: machines' records and events take %d of %d MiB; wait for events to expire, which they do after 30 days",
			ErrNoRoom, info.State.Bytes>>20, info.Config.MaxBytes>>20)
	}
	return nil
}

func (c guardedClient) KeyValue(ctx context.Context, name string) (jetstream.KeyValue, error) {
	entries, err := c.JetStream.KeyValue(ctx, name)
	return guardedBucket{entries, c}, err
}

// guardedBucket covers the writes that do not go through Write.
type guardedBucket struct {
	jetstream.KeyValue
	js guardedClient
}

func (b guardedBucket) makeRoom(key string, value []byte) error {
	return makeRoom(b.js, &nats.Msg{Subject: "$KV." + b.Bucket() + "." + key, Data: value})
}

func (b guardedBucket) Put(ctx context.Context, key string, value []byte) (uint64, error) {
	if err := b.makeRoom(key, value); err != nil {
		return 0, err
	}
	return b.KeyValue.Put(ctx, key, value)
}

func (b guardedBucket) Create(ctx context.Context, key string, value []byte, options ...jetstream.KVCreateOpt) (uint64, error) {
	if err := b.makeRoom(key, value); err != nil {
		return 0, err
	}
	return b.KeyValue.Create(ctx, key, value, options...)
}

func (b guardedBucket) Update(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	if err := b.makeRoom(key, value); err != nil {
		return 0, err
	}
	return b.KeyValue.Update(ctx, key, value, revision)
}

func (b guardedBucket) Purge(ctx context.Context, key string, options ...jetstream.KVDeleteOpt) error {
	if err := b.makeRoom(key, nil); err != nil {
		return err
	}
	return b.KeyValue.Purge(ctx, key, options...)
}
