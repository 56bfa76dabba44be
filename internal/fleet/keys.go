package fleet

import (
	"context"
	"errors"
	"slices"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
)

// Key returns the accepted key of an id, or nil.
func (f *Fleet) Key(id string) *pb.MinionKey {
	if key := f.config.Keys.Get(id); key != nil {
		return key.MinionKey
	}
	return nil
}

// CheckFree fails if an id is rejected, or has a key that this create did not seed.
func (f *Fleet) CheckFree(id, createID string) error { return f.config.Keys.CheckFree(id, createID) }

// Enrol accepts a key. It replaces only one that the same create seeded.
func (f *Fleet) Enrol(ctx context.Context, key *pb.MinionKey) error {
	replaced, err := f.config.Keys.Accept(ctx, key)
	if err != nil {
		return err
	}
	if replaced != nil {
		f.cutOff([]bus.Minion{replaced.Address})
	}
	f.announceKey(ctx, key, keys.ActAccept)
	return nil
}

// Revoke deletes this very key, if it is still accepted, and cuts its minion off.
func (f *Fleet) Revoke(ctx context.Context, key *pb.MinionKey) error {
	accepted := &pb.MinionKey{Id: key.GetId(), PublicKey: key.GetPublicKey(), State: pb.KeyState_KEY_STATE_ACCEPTED}
	_, err := f.changeKeys(ctx, f.config.Keys.Current([]*pb.MinionKey{accepted}), keys.ActDelete, f.config.Keys.Remove)
	return err
}

// DeleteKeys deletes keys as they were listed, and returns those that were still there.
func (f *Fleet) DeleteKeys(ctx context.Context, _ bus.Principal, request *pb.KeyList) (*pb.KeyList, error) {
	changes, err := f.changeKeys(ctx, f.removable(ctx, request), keys.ActDelete, f.config.Keys.Remove)
	return &pb.KeyList{Keys: changes.GetKeys()}, err
}

// RejectKeys rejects keys as they were listed.
func (f *Fleet) RejectKeys(ctx context.Context, _ bus.Principal, request *pb.KeyList) (*pb.KeyChanges, error) {
	return f.changeKeys(ctx, f.removable(ctx, request), keys.ActReject, f.config.Keys.Reject)
}

// removable leaves out the keys that have changed since they were listed, and those that came after
// the event that a reaction answers.
func (f *Fleet) removable(ctx context.Context, listed *pb.KeyList) []*pb.MinionKey {
	origin := bus.OriginOf(ctx)
	return slices.DeleteFunc(f.config.Keys.Current(listed.GetKeys()), func(key *pb.MinionKey) bool {
		return bus.IsSuccessor(key, origin) && !f.config.Keys.CausedDenial(key, origin)
	})
}

// changeKeys applies a change to each key, announces it, and cuts off the minions that lose by it.
// The change returns the key as it leaves it, or nil if it did nothing.
func (f *Fleet) changeKeys(ctx context.Context, held []*pb.MinionKey, act string, change func(context.Context, *pb.MinionKey) (*pb.MinionKey, error)) (*pb.KeyChanges, error) {
	var (
		changes pb.KeyChanges
		gone    []bus.Minion
	)
	defer func() { f.cutOff(gone) }()
	for _, key := range held {
		changed, err := change(ctx, key)
		if refusal, refused := errors.AsType[keys.Refusal](err); refused {
			changes.Refusals = append(changes.Refusals, refusal.Error())
		} else if err != nil {
			return nil, err
		} else if changed != nil {
			if key.GetState() == pb.KeyState_KEY_STATE_ACCEPTED {
				gone = append(gone, addressOf(key))
			}
			f.announceKey(ctx, key, act)
			changes.Keys = append(changes.Keys, outline(changed))
		}
	}
	return &changes, nil
}

// cutOff closes the connections of minions whose keys have gone, and forgets them. Each search goes through
// every connection, so one serves all. Meanwhile a minion without a key gets no job and is not heard.
func (f *Fleet) cutOff(minions []bus.Minion) {
	if len(minions) == 1 {
		f.config.Evict(minions[0].String())
	} else if len(minions) > 1 {
		f.config.Evict("")
	}
	for _, minion := range minions {
		f.roster.remove(minion)
	}
}

func (f *Fleet) announceKey(ctx context.Context, key *pb.MinionKey, act string) {
	topic, event := keys.KeyEvent(ctx, key, act)
	f.config.Journal.Append(topic, event, f.logUnstored)
}

// outline is what listings show of a key. Its grains are left out, since they choose secrets.
func outline(key *pb.MinionKey) *pb.MinionKey {
	return &pb.MinionKey{Id: key.GetId(), PublicKey: key.GetPublicKey(), State: key.GetState(), Accepted: key.GetAccepted()}
}

func (f *Fleet) matching(pattern string) []*keys.Key {
	if key := f.config.Keys.Get(pattern); key != nil {
		return []*keys.Key{key}
	}
	return f.config.Keys.Matching(func(id string) bool { return glob.Match(pattern, id) })
}
