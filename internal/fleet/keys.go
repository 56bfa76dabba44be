package fleet

import (
	"cmp"
	"context"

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

// CheckFree fails if an id has a key that this create did not seed.
func (f *Fleet) CheckFree(id, createID string) error { return f.config.Keys.CheckFree(id, createID) }

// Enrol accepts a key. It replaces only one that the same create seeded.
func (f *Fleet) Enrol(ctx context.Context, key *pb.MinionKey) error {
	replaced, err := f.config.Keys.Accept(ctx, key)
	if err != nil {
		return err
	}
	if replaced != nil {
		f.roster.remove(replaced.Address)
		f.config.Evict(replaced.Address.String())
	}
	f.announceKey(key, "accept")
	return nil
}

// Revoke deletes this very key, if it is still there, and cuts its minion off.
func (f *Fleet) Revoke(ctx context.Context, key *pb.MinionKey) error {
	_, err := f.DeleteKeys(ctx, "", &pb.KeyList{Keys: []*pb.MinionKey{key}})
	return err
}

func (f *Fleet) announceKey(key *pb.MinionKey, act string) {
	event := &pb.KeyEvent{Id: key.GetId(), Act: act, Result: true}
	f.config.Journal.Append(bus.Topic{"salt", "key"}, &pb.Event{Body: &pb.Event_Key{Key: event}}, f.logUnstored)
}

// ListKeys returns the keys whose ids match a glob.
func (f *Fleet) ListKeys(_ context.Context, _ bus.Principal, request *pb.KeyListRequest) (*pb.KeyList, error) {
	list := &pb.KeyList{}
	for _, key := range f.matching(cmp.Or(request.GetMatch(), "*")) {
		list.Keys = append(list.Keys, &pb.MinionKey{Id: key.GetId(), PublicKey: key.GetPublicKey(), State: key.GetState(), Accepted: key.GetAccepted()})
	}
	return list, nil
}

// DeleteKeys deletes keys as they were listed, and returns those that were still there.
func (f *Fleet) DeleteKeys(ctx context.Context, _ bus.Principal, request *pb.KeyList) (*pb.KeyList, error) {
	list := &pb.KeyList{}
	// Each search goes through every connection, so one serves all. A minion without a key gets no
	// job and is not heard meanwhile.
	defer func() {
		if len(list.GetKeys()) == 1 {
			f.config.Evict(addressOf(list.GetKeys()[0]).String())
		} else if len(list.GetKeys()) > 1 {
			f.config.Evict("")
		}
	}()
	for _, key := range request.GetKeys() {
		held := f.config.Keys.Get(key.GetId())
		if held == nil || held.GetPublicKey() != key.GetPublicKey() {
			continue
		}
		deleted, err := f.config.Keys.Delete(ctx, held)
		if err != nil {
			return nil, err
		}
		if deleted {
			f.roster.remove(held.Address)
			f.announceKey(key, "delete")
			list.Keys = append(list.Keys, key)
		}
	}
	return list, nil
}

func (f *Fleet) matching(pattern string) []*keys.Key {
	if key := f.config.Keys.Get(pattern); key != nil {
		return []*keys.Key{key}
	}
	return f.config.Keys.Matching(func(id string) bool { return glob.Match(pattern, id) })
}
