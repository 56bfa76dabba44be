package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func (f *Fleet) takeEvent(ctx context.Context, up uplink, request *pb.EventRequest) error {
	topic, err := minionsTopic(request.GetTag(), up.from.ID)
	if err != nil {
		return err
	}
	key, err := f.admitEvent(up)
	if err != nil {
		return err
	}
	if err := f.config.Journal.CheckRoom(); err != nil {
		// A refusal, since the job that waits for it may be the one that makes room.
		return errors.New(err.Error())
	}
	origin := bus.OriginAt(key.MinionKey, 0)
	if request.GetJid() != "" {
		if j, err := f.recall(ctx, request.GetJid()); err == nil {
			origin.Depth = j.depth
		}
	}
	event := minionEvent(topic, origin, cmp.Or(request.GetData(), &pb.Value{}))
	if _, err := f.config.Journal.StoreOnce(ctx, minionsKey(up.from, "event", request.GetOnce()), topic, event); err != nil {
		return err
	}
	up.confirm()
	return nil
}

// admitEvent returns the key of a minion that may cause one more event now.
func (f *Fleet) admitEvent(up uplink) (*keys.Key, error) {
	key, err := f.keyOf(up)
	if err != nil {
		return nil, err
	}
	return key, f.roster.member(up.from).allowEvent()
}

// minionsKey keeps one minion's keys for StoreOnce apart from another's. An empty key stays empty.
func minionsKey(from bus.Minion, purpose, once string) string {
	if once == "" {
		return ""
	}
	return purpose + "/" + from.String() + "/" + once
}

// minionsTopic refuses the tags that would let a minion pose as the master or as another minion.
func minionsTopic(tag, id string) (bus.Topic, error) {
	topic, err := bus.ParseTag(tag)
	if err != nil {
		return nil, err
	}
	padded := append(slices.Clone(topic), "", "", "")
	reserved := padded[0] == "natron" || tag == "minion_start"
	if padded[0] == "salt" {
		switch padded[1] {
		case "cloud", "job", "key", "auth", "run", "wheel", "presence", "netapi", "reactor", "reactors":
			reserved = true
		case "minion", "beacon", "state_result":
			reserved = padded[2] != id || padded[1] == "minion" && padded[3] == "start"
		}
	}
	if reserved {
		return nil, fmt.Errorf("the tag %s is the master's or another minion's; choose one such as myco/%s/done", tag, id)
	}
	return topic, nil
}

func minionEvent(topic bus.Topic, origin *pb.Origin, data *pb.Value) *pb.Event {
	return &pb.Event{Origin: origin, Body: &pb.Event_Minion{Minion: &pb.MinionEvent{
		Id: origin.GetMinion(), Tag: topic.Tag(), Cmd: "_minion_event", Pretag: &pb.Value{}, Data: data,
	}}}
}

// takeConflict announces that two processes hold one minion's key.
func (f *Fleet) takeConflict(ctx context.Context, up uplink, conflict *pb.Conflict) error {
	key, err := f.admitEvent(up)
	if err != nil {
		return err
	}
	serving, refused := fmt.Sprintf("%.400s", conflict.GetServing()), fmt.Sprintf("%.400s", conflict.GetRefused())
	f.config.Log.Warn("two processes hold one minion's key, and only one gets its jobs; give a cloned machine its own id and key",
		zap.String("id", key.GetId()), zap.String("serving", serving), zap.String("refused", refused))
	data := value.NewMap()
	data.Set("id", value.String(key.GetId()))
	data.Set("serving", value.String(serving))
	data.Set("refused", value.String(refused))
	event := &pb.Event{Origin: bus.OriginAt(key.MinionKey, 0), Body: &pb.Event_Data{Data: value.MapToProto(data)}}
	if err := f.config.Journal.Store(ctx, bus.Topic{"natron", "minion", key.GetId(), "conflict"}, event); err != nil {
		return err
	}
	up.confirm()
	return nil
}
