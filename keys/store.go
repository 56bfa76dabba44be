package keys

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	pb "github.com/natron-fleet/natron/proto"
)

// Key is a minion's accepted key. It is shared, and must not be changed.
type Key struct {
	*pb.MinionKey
	Address  bus.Minion
	revision uint64
}

// Store holds the minions' keys. Reads come from a copy in memory, which sees this Store's writes
// at once and other masters' as soon as the bucket tells of them.
type Store struct {
	bucket jetstream.KeyValue

	// writing keeps a write and its copy in memory together, ahead of the bucket's echo of it.
	writing sync.Mutex
	mu      sync.RWMutex
	byID    map[string]*Key
	byKey   map[string]*Key
	// latest is each id's last known revision, deletes included, so that an echo undoes nothing.
	latest map[string]uint64
}

// OpenStore loads every key, and follows changes until ctx ends.
func OpenStore(ctx context.Context, js jetstream.JetStream) (*Store, error) {
	bucket, err := js.KeyValue(ctx, streams.KeysBucket)
	if err != nil {
		return nil, err
	}
	watcher, err := bucket.Watch(ctx, "*")
	if err != nil {
		return nil, err
	}
	store := &Store{bucket: bucket, byID: map[string]*Key{}, byKey: map[string]*Key{}, latest: map[string]uint64{}}
	// A nil entry marks the end of what was there at the start.
	for entry := <-watcher.Updates(); entry != nil; entry = <-watcher.Updates() {
		if err := store.follow(entry); err != nil {
			return nil, err
		}
	}
	go func() {
		for entry := range watcher.Updates() {
			// An entry that cannot be read admits nobody.
			_ = store.follow(entry)
		}
	}()
	return store, ctx.Err()
}

func (s *Store) follow(entry jetstream.KeyValueEntry) error {
	id, err := bus.Unescape(entry.Key())
	if err != nil {
		return err
	}
	var record *pb.MinionKey
	if entry.Operation() == jetstream.KeyValuePut {
		record = &pb.MinionKey{}
		if err = proto.Unmarshal(entry.Value(), record); err != nil {
			record, err = nil, fmt.Errorf("the key of %s cannot be read: %w", id, err)
		}
	}
	s.remember(id, record, entry.Revision())
	return err
}

// remember updates the copy in memory. A nil record is a delete.
func (s *Store) remember(id string, record *pb.MinionKey, revision uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if revision <= s.latest[id] {
		return
	}
	s.latest[id] = revision
	if old := s.byID[id]; old != nil {
		delete(s.byKey, old.GetPublicKey())
		delete(s.byID, id)
	}
	if record != nil {
		key := &Key{MinionKey: record, Address: bus.MinionWithKey(id, record.GetPublicKey()), revision: revision}
		s.byID[id], s.byKey[record.GetPublicKey()] = key, key
	}
}

// Get returns the key of an id, or nil.
func (s *Store) Get(id string) *Key {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byID[id]
}

// Accepted reports whether a minion's address belongs to the key that its id has now.
func (s *Store) Accepted(minion bus.Minion) bool {
	key := s.Get(minion.ID)
	return key != nil && key.Address == minion
}

// WithPublicKey returns the key record that holds a public key, or nil.
func (s *Store) WithPublicKey(publicKey string) *Key {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byKey[publicKey]
}

// Len returns the number of keys.
func (s *Store) Len() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.byID)
}

// Matching returns the keys whose ids match, sorted by id.
func (s *Store) Matching(match func(id string) bool) []*Key {
	var found []*Key
	s.mu.RLock()
	for id, key := range s.byID {
		if match(id) {
			found = append(found, key)
		}
	}
	s.mu.RUnlock()
	slices.SortFunc(found, func(a, b *Key) int { return strings.Compare(a.GetId(), b.GetId()) })
	return found
}

// CheckFree fails if an id has a key that this create did not seed.
func (s *Store) CheckFree(id, createID string) error { return checkFree(s.Get(id), createID) }

func checkFree(held *Key, createID string) error {
	if held != nil && (createID == "" || held.GetCreateId() != createID) {
		return fmt.Errorf("a minion named %[1]s already has an accepted key: choose another name, or run `natron key -d %[1]s`", held.GetId())
	}
	return nil
}

// Accept stores a key. It replaces only a key that the same create seeded, and returns that one.
func (s *Store) Accept(ctx context.Context, record *pb.MinionKey) (replaced *Key, err error) {
	if err := CheckID(record.GetId()); err != nil {
		return nil, err
	}
	record.State, record.Accepted = pb.KeyState_KEY_STATE_ACCEPTED, timestamppb.Now()
	s.writing.Lock()
	defer s.writing.Unlock()
	held := s.Get(record.GetId())
	if err := checkFree(held, record.GetCreateId()); err != nil {
		return nil, err
	}
	return held, s.write(ctx, record, held)
}

// Amend lets edit change a copy of a key's record, and stores that. It does nothing if the key has
// been deleted or replaced.
func (s *Store) Amend(ctx context.Context, key *Key, edit func(*pb.MinionKey)) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	held := s.Get(key.GetId())
	if held == nil || held.Address != key.Address {
		return nil
	}
	record := proto.CloneOf(held.MinionKey)
	if edit(record); proto.Equal(record, held.MinionKey) {
		return nil
	}
	return s.write(ctx, record, held)
}

// write stores a record over the one held, or over none. The caller holds s.writing.
func (s *Store) write(ctx context.Context, record *pb.MinionKey, held *Key) error {
	data, err := proto.Marshal(record)
	if err != nil {
		return err
	}
	var revision uint64
	if held == nil {
		revision, err = s.bucket.Create(ctx, bus.Escape(record.GetId()), data)
	} else {
		revision, err = s.bucket.Update(ctx, bus.Escape(record.GetId()), data, held.revision)
	}
	if err != nil {
		return fmt.Errorf("storing the key of %s: %w", record.GetId(), err)
	}
	s.remember(record.GetId(), record, revision)
	return nil
}

// Delete removes this very key, and reports whether it was still there.
func (s *Store) Delete(ctx context.Context, key *Key) (bool, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	// Its record may have been amended since the caller read it.
	if held := s.Get(key.GetId()); held != nil && held.Address == key.Address {
		key = held
	}
	err := s.bucket.Delete(ctx, bus.Escape(key.GetId()), jetstream.LastRevision(key.revision))
	if errors.Is(err, jetstream.ErrKeyExists) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("deleting the key of %s: %w", key.GetId(), err)
	}
	// The bucket does not say which revision the delete got, only that it is a later one.
	s.remember(key.GetId(), nil, key.revision+1)
	return true, nil
}
