package keys

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	stateAccepted = pb.KeyState_KEY_STATE_ACCEPTED
	statePending  = pb.KeyState_KEY_STATE_PENDING
	stateRejected = pb.KeyState_KEY_STATE_REJECTED
	stateDenied   = pb.KeyState_KEY_STATE_DENIED
)

// MaxUnaccepted is how many keys strangers can leave in each state: pending, denied, and rejected by
// autoreject_file.
const MaxUnaccepted = 10_000

func (s *Store) countWaiting(_ string, old, fresh *pb.MinionKey) {
	s.counts[old.GetState()]--
	s.counts[fresh.GetState()]++
}

// CheckRoom fails if no stranger's key can be added in a state.
func (s *Store) CheckRoom(state pb.KeyState) error {
	count, word := 0, "pending"
	s.waiting.View(func() {
		if count = s.counts[statePending]; state == stateRejected {
			count, word = s.counts[stateRejected], "rejected"
		}
	})
	if state == stateDenied {
		count, word = s.denied.Len(), "denied"
	}
	if count >= MaxUnaccepted {
		return fmt.Errorf("%d keys are %s, which is the limit, so no more are recorded: delete some with `natron key -d`", MaxUnaccepted, word)
	}
	return nil
}

// holder returns the key that is accepted, pending or rejected under an id, or nil.
func (s *Store) holder(id string) *pb.MinionKey {
	return cmp.Or(s.Get(id).record(), s.waiting.Get(id))
}

// Unaccepted returns the pending, rejected and denied keys whose ids match, sorted by id.
func (s *Store) Unaccepted(match func(id string) bool) []*pb.MinionKey {
	// A key that asked while another was being accepted for its id is not waiting for anything.
	found := slices.DeleteFunc(s.waiting.Matching(match), func(key *pb.MinionKey) bool { return s.Get(key.GetId()) != nil })
	found = append(found, s.denied.Matching(match)...)
	slices.SortStableFunc(found, func(a, b *pb.MinionKey) int { return strings.Compare(a.GetId(), b.GetId()) })
	return found
}

// Current returns the whole records of those listed keys that are still in the same state.
func (s *Store) Current(listed []*pb.MinionKey) (records []*pb.MinionKey) {
	for _, key := range listed {
		held := s.holder(key.GetId())
		if key.GetState() == stateDenied {
			held = s.denied.Get(key.GetId())
		}
		if same(held, key) {
			records = append(records, held)
		}
	}
	return records
}

// same takes a listed key with no state for an accepted one.
func same(held, listed *pb.MinionKey) bool {
	return held != nil && held.GetPublicKey() == listed.GetPublicKey() && held.GetState() == cmp.Or(listed.GetState(), stateAccepted)
}

func inState(key *pb.MinionKey, state pb.KeyState) *pb.MinionKey {
	return &pb.MinionKey{Id: key.GetId(), PublicKey: key.GetPublicKey(), State: state}
}

// CausedDenial reports whether a key held its id when the key of an origin was denied that id. It is
// then no later holder, though it is another key.
func (s *Store) CausedDenial(key *pb.MinionKey, origin *pb.Origin) bool {
	denied := s.denied.Get(key.GetId())
	return denied.GetDeniedFor() == key.GetPublicKey() && !bus.IsSuccessor(denied, origin)
}

// Remove deletes this very key, if it is still in its state, and returns it. Otherwise it returns nil.
func (s *Store) Remove(ctx context.Context, key *pb.MinionKey) (*pb.MinionKey, error) {
	var (
		removed bool
		err     error
	)
	switch key.GetState() {
	case stateAccepted:
		removed, err = s.Delete(ctx, newKey(key))
	case stateDenied:
		removed, err = s.denied.Change(ctx, key.GetId(), replacing(key, nil))
	default:
		removed, err = s.waiting.Change(ctx, key.GetId(), replacing(key, nil))
	}
	if !removed {
		return nil, err
	}
	return key, nil
}

// replacing changes a record only if it is still old.
func replacing(old, fresh *pb.MinionKey) func(*pb.MinionKey) (*pb.MinionKey, error) {
	return func(held *pb.MinionKey) (*pb.MinionKey, error) {
		if same(held, old) {
			return fresh, nil
		}
		return held, nil
	}
}

// forgetDenial drops the denial of a key that now holds its id.
func (s *Store) forgetDenial(ctx context.Context, key *pb.MinionKey) error {
	_, err := s.Remove(ctx, inState(key, stateDenied))
	return err
}

// Promote accepts this very key, if it is still pending, rejected or denied, and returns it as it
// then is. Otherwise it returns nil. No accepted key is replaced.
func (s *Store) Promote(ctx context.Context, key *pb.MinionKey) (*pb.MinionKey, error) {
	if key.GetState() == stateAccepted {
		return nil, nil
	}
	if err := cmp.Or(checkFree(s.Get(key.GetId()), ""), s.CheckUnused(key)); err != nil {
		return nil, err
	}
	// Of two who decide on a key at once, the one who takes it out wins. After a crash here, its
	// minion asks again.
	if removed, err := s.Remove(ctx, key); removed == nil {
		return nil, err
	}
	accepted := inState(key, stateAccepted)
	if _, err := s.Accept(ctx, accepted); err != nil {
		return nil, err
	}
	return accepted, nil
}

// Reject rejects this very key, if it is still in its state, and returns it as it then is. Otherwise
// it returns nil.
func (s *Store) Reject(ctx context.Context, key *pb.MinionKey) (*pb.MinionKey, error) {
	id, rejected := key.GetId(), inState(key, stateRejected)
	if len(s.Current([]*pb.MinionKey{key})) == 0 || key.GetState() == stateRejected {
		return nil, nil
	}
	if key.GetState() == statePending {
		if changed, err := s.waiting.Change(ctx, id, replacing(key, rejected)); !changed {
			return nil, err
		}
		return rejected, nil
	}
	// The rejection comes first, or auto_accept could let the minion back in between the two writes.
	_, err := s.waiting.Change(ctx, id, func(*pb.MinionKey) (*pb.MinionKey, error) {
		if key.GetState() == stateDenied && s.holder(id) != nil {
			return nil, refuse("the denied key of %s stays denied, since rejecting it would shut out the key that holds that name", id)
		}
		return rejected, nil
	})
	if err == nil {
		_, err = s.Remove(ctx, key)
	}
	if err != nil {
		return nil, err
	}
	return rejected, nil
}
