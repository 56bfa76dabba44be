package keys

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/streams"
	pb "github.com/natron-fleet/natron/proto"
)

// Key is a minion's accepted key. It is shared, and must not be changed.
type Key struct {
	*pb.MinionKey
	Address bus.Minion
}

func newKey(record *pb.MinionKey) *Key {
	return &Key{MinionKey: record, Address: bus.MinionWithKey(record.GetId(), record.GetPublicKey())}
}

func (k *Key) record() *pb.MinionKey {
	if k == nil {
		return nil
	}
	return k.MinionKey
}

// Refusal is a change that the state of the keys does not allow, as opposed to one that failed.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// Store holds the minions' keys and the join tokens. An id has at most one key that is accepted,
// pending or rejected, and one that is denied.
//
// Several masters can share the bucket: each write is a compare-and-set. Reads come from a copy in
// memory, which sees this Store's writes at once and others' as soon as the bucket tells of them.
type Store struct {
	accepted streams.Mirror[string, *Key]
	// byKey holds the accepted keys by public key, under accepted's lock.
	byKey map[string]*Key
	// waiting holds pending and rejected keys, so that one write turns one into the other.
	waiting streams.Mirror[string, *pb.MinionKey]
	// counts has how many there are of each, under waiting's lock.
	counts map[pb.KeyState]int
	denied streams.Mirror[string, *pb.MinionKey]
	tokens streams.Mirror[string, *pb.JoinToken]
}

// OpenStore loads every key, and follows changes until ctx ends.
func OpenStore(ctx context.Context, bucket *streams.Bucket) (*Store, error) {
	s := &Store{byKey: map[string]*Key{}, counts: map[pb.KeyState]int{}}
	s.accepted.Index, s.waiting.Index = s.indexAccepted, s.countWaiting
	return s, errors.Join(
		s.accepted.Open(ctx, bucket, streams.ByText(""), func(data []byte) (*Key, error) {
			record, err := streams.DecodeAs[pb.MinionKey](data)
			return newKey(record), err
		}),
		s.waiting.Open(ctx, bucket, streams.ByText("waiting."), streams.DecodeAs[pb.MinionKey]),
		s.denied.Open(ctx, bucket, streams.ByText("denied."), streams.DecodeAs[pb.MinionKey]),
		s.tokens.Open(ctx, bucket, streams.ByText("token."), streams.DecodeAs[pb.JoinToken]),
	)
}

func (s *Store) indexAccepted(_ string, old, fresh *Key) {
	if old != nil && s.byKey[old.GetPublicKey()] == old {
		delete(s.byKey, old.GetPublicKey())
	}
	if fresh != nil {
		s.byKey[fresh.GetPublicKey()] = fresh
	}
}

// Sync returns once the copy in memory has what other masters had written by the call.
func (s *Store) Sync(ctx context.Context) error { return s.accepted.Bucket.Sync(ctx) }

// confirmTime is the longest that a login or a message waits to learn of another master's change.
const confirmTime = 300 * time.Millisecond

// Confirm reports whether something holds of the keys or credentials. Before it says no, it syncs, since
// another master may have let a key in a moment ago.
func (s *Store) Confirm(ctx context.Context, holds func() bool) bool {
	if holds() {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, confirmTime)
	defer cancel()
	return s.Sync(ctx) == nil && holds()
}

// Get returns the accepted key of an id, or nil.
func (s *Store) Get(id string) *Key { return s.accepted.Get(id) }

// Accepted reports whether a minion's address belongs to the key that its id has now.
func (s *Store) Accepted(minion bus.Minion) bool { return s.At(minion) != nil }

// At returns the accepted key with an address, or nil.
func (s *Store) At(minion bus.Minion) *Key {
	if key := s.Get(minion.ID); key != nil && key.Address == minion {
		return key
	}
	return nil
}

// WithPublicKey returns the accepted key record that holds a public key, or nil.
func (s *Store) WithPublicKey(publicKey string) (key *Key) {
	s.accepted.View(func() { key = s.byKey[publicKey] })
	return key
}

// Len returns the number of accepted keys.
func (s *Store) Len() int { return s.accepted.Len() }

// Matching returns the accepted keys whose ids match, sorted by id.
func (s *Store) Matching(match func(id string) bool) []*Key {
	found := s.accepted.Matching(match)
	slices.SortFunc(found, func(a, b *Key) int { return strings.Compare(a.Address.ID, b.Address.ID) })
	return found
}

// CheckFree fails if an id is rejected, or has an accepted key that this create did not seed.
func (s *Store) CheckFree(id, createID string) error {
	if s.holder(id).GetState() == stateRejected {
		return refuse("the name %[1]s is rejected: choose another name, or run `natron key -d %[1]s`", id)
	}
	return checkFree(s.Get(id), createID)
}

func checkFree(held *Key, createID string) error {
	if held != nil && (createID == "" || held.GetCreateId() != createID) {
		return refuse("a minion named %[1]s already has an accepted key: choose another name, or run `natron key -d %[1]s`", held.GetId())
	}
	return nil
}

// Accept stores a key, in place of any that is pending or rejected under its id. Of accepted keys it
// replaces only one that the same create seeded, and returns that one. A create replaces no rejection.
func (s *Store) Accept(ctx context.Context, record *pb.MinionKey) (replaced *Key, err error) {
	id := record.GetId()
	if err := errors.Join(CheckID(id), s.CheckUnused(record)); err != nil {
		return nil, err
	}
	if createID := record.GetCreateId(); createID != "" {
		if err := s.CheckFree(id, createID); err != nil {
			return nil, err
		}
	}
	record.State, record.Accepted = pb.KeyState_KEY_STATE_ACCEPTED, timestamppb.Now()
	replaced = s.Get(id)
	_, err = s.accepted.Change(ctx, id, func(held *Key) (*Key, error) {
		err := checkFree(held, record.GetCreateId())
		// A worker that has stalled must not undo what its successor has done since.
		if err == nil && held != nil && (replaced == nil || held.Address != replaced.Address) {
			err = rpc.Errorf(pb.ErrorCode_ERROR_CODE_BUSY, "another key has just been accepted for %s", id)
		}
		replaced = held
		return newKey(record), err
	})
	if err != nil {
		return nil, err
	}
	// The key is in. What these leave behind gives nobody any right.
	_, _ = s.waiting.Change(ctx, id, func(*pb.MinionKey) (*pb.MinionKey, error) { return nil, nil })
	_ = s.forgetDenial(ctx, record)
	return replaced, nil
}

// CheckUnused keeps one public key from standing for two minions.
func (s *Store) CheckUnused(record *pb.MinionKey) error {
	if other := s.WithPublicKey(record.GetPublicKey()); other != nil && other.GetId() != record.GetId() {
		return refuse("the key offered for %s is already that of %s: give that host a key of its own", record.GetId(), other.GetId())
	}
	return nil
}

// Amend lets edit change a copy of a key's record, and stores that. It does nothing if the key has
// been deleted or replaced. If another write comes first, edit runs again.
func (s *Store) Amend(ctx context.Context, key *Key, edit func(*pb.MinionKey)) error {
	_, err := s.accepted.Change(ctx, key.GetId(), func(held *Key) (*Key, error) {
		if held == nil || held.Address != key.Address {
			return held, nil
		}
		record := proto.CloneOf(held.MinionKey)
		if edit(record); proto.Equal(record, held.MinionKey) {
			return held, nil
		}
		return newKey(record), nil
	})
	return err
}

// Delete removes this very key, and reports whether it was still there.
func (s *Store) Delete(ctx context.Context, key *Key) (bool, error) {
	return s.accepted.Change(ctx, key.GetId(), func(held *Key) (*Key, error) {
		if held == nil || held.Address != key.Address {
			return held, nil
		}
		return nil, nil
	})
}
