package streams

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"
)

const (
	// changedPrefix is where the server tells of each write to a bucket, by the bucket's name.
	changedPrefix = "changed."
	// bucketRecheck makes up for word that was lost while a cluster's connection was broken.
	bucketRecheck = time.Second
	// markerLife is how long followers have to learn that an entry was erased.
	markerLife = time.Hour
)

// Bucket is a key-value bucket of which masters keep copies in memory.
type Bucket struct {
	jetstream.KeyValue
	prefix string

	// reading guards the rest.
	reading   *semaphore.Weighted
	tail      tail
	followers []follower
}

// Change is one write to a bucket.
type Change struct {
	Key      string
	Value    []byte
	Deleted  bool
	Revision uint64
}

type follower struct {
	prefix string
	tokens int
	take   func(Change) error
}

// OpenBucket keeps the bucket's followers up to date until ctx ends.
func OpenBucket(ctx context.Context, js jetstream.JetStream, name string) (*Bucket, error) {
	entries, err := js.KeyValue(ctx, name)
	if err != nil {
		return nil, passing(err)
	}
	changes := make(chan struct{}, 1)
	told, err := js.Conn().Subscribe(changedPrefix+name+".>", func(*nats.Msg) {
		select {
		case changes <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = told.Unsubscribe() })
	stream, err := js.Stream(ctx, "KV_"+name)
	if err != nil {
		return nil, err
	}
	b := &Bucket{KeyValue: entries, prefix: "$KV." + name + ".", reading: semaphore.NewWeighted(1)}
	// With any narrower subject, the server would count its matches in a whole block for each page.
	b.tail = tail{js: js, stream: stream, subject: ">", passed: stream.CachedInfo().State.LastSeq}
	go func() {
		var recheck <-chan time.Time
		if Clustered(js) {
			recheck = time.Tick(bucketRecheck)
		}
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-changes:
			case <-recheck:
			}
			_ = b.CatchUp(ctx) // The next round tries again.
		}
	}()
	return b, nil
}

// Follow calls take with each entry whose key is a prefix and so many more tokens, and from then on
// with each change of one. An entry may come twice, and a later change's error is dropped.
func (b *Bucket) Follow(ctx context.Context, prefix string, tokens int, take func(Change) error) error {
	if err := b.reading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer b.reading.Release(1)
	b.followers = append(b.followers, follower{prefix, tokens, take})
	return Each(ctx, b.tail.js, "KV_"+b.Bucket(), b.prefix+prefix+strings.Repeat("*.", tokens-1)+"*", func(message *jetstream.RawStreamMsg) error {
		return take(b.change(message))
	})
}

func (b *Bucket) change(message *jetstream.RawStreamMsg) Change {
	return Change{
		Key: strings.TrimPrefix(message.Subject, b.prefix), Value: message.Data, Revision: message.Sequence,
		Deleted: message.Header.Get("KV-Operation") != "" || message.Header.Get(jetstream.MarkerReasonHeader) != "",
	}
}

// CatchUp returns once the followers have every change made before the call.
func (b *Bucket) CatchUp(ctx context.Context) error {
	if err := b.reading.Acquire(ctx, 1); err != nil {
		return passing(err)
	}
	defer b.reading.Release(1)
	return b.tail.catchUp(ctx, func(message *jetstream.RawStreamMsg) error {
		change := b.change(message)
		for _, f := range b.followers {
			if rest, ok := strings.CutPrefix(change.Key, f.prefix); ok && strings.Count(rest, ".")+1 == f.tokens {
				_ = f.take(change)
			}
		}
		return nil
	})
}

// Sync is CatchUp on a cluster. A master that is alone has made every change itself.
func (b *Bucket) Sync(ctx context.Context) error {
	if !Clustered(b.tail.js) {
		return nil
	}
	return b.CatchUp(ctx)
}

// Read returns an entry as it is now. One that is not there reads as deleted.
func (b *Bucket) Read(ctx context.Context, key string) (Change, error) {
	message, err := Last(ctx, b.tail.js, b.tail.stream, b.prefix+key)
	if errors.Is(err, ErrNotStored) {
		return Change{Key: key, Deleted: true}, nil
	}
	if err != nil {
		return Change{}, err
	}
	return b.change(message), nil
}

// Swap writes over the entry that has a revision, or over none with zero, and returns the new revision.
// A nil value deletes. If another write came first, IsConflict holds for the error.
func (b *Bucket) Swap(ctx context.Context, key string, over uint64, value []byte) (uint64, error) {
	message := &nats.Msg{Subject: b.prefix + key, Header: Expecting(over), Data: value}
	if value == nil {
		message.Header.Set("KV-Operation", "DEL")
	}
	return Write(ctx, b.tail.js, []*nats.Msg{message})
}

// Erase deletes an entry, and after a while the note that it was deleted. It is for names that do not recur.
func (b *Bucket) Erase(ctx context.Context, key string) error {
	ctx, cancel := bounded(ctx, b.tail.js)
	defer cancel()
	return passing(b.Purge(ctx, key, jetstream.PurgeTTL(markerLife)))
}
