package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	maxTagLength   = 1000
	maxTagSegments = 32
)

func (f *Fleet) takeEvent(ctx context.Context, up uplink, request *pb.EventRequest) error {
	topic, err := minionsTopic(request.GetTag(), up.from.ID)
	if err != nil {
		return err
	}
	if !f.roster.member(up.from).events.Allow() {
		return fmt.Errorf("the event was refused: a minion may send %d a second", eventsPerSecond)
	}
	if err := f.storeMinionEvent(ctx, topic, up.from.ID, cmp.Or(request.GetData(), &pb.Value{})); err != nil {
		return err
	}
	up.confirm()
	return nil
}

// minionsTopic refuses the tags that would let a minion pose as the master or as another minion.
func minionsTopic(tag, id string) (bus.Topic, error) {
	topic := bus.Topic(strings.Split(tag, "/"))
	if tag == "" || len(tag) > maxTagLength || len(topic) > maxTagSegments || strings.ContainsFunc(tag, unicode.IsControl) {
		return nil, fmt.Errorf("a tag has 1 to %d bytes, up to %d segments, and no control character", maxTagLength, maxTagSegments)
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

func (f *Fleet) storeMinionEvent(ctx context.Context, topic bus.Topic, id string, data *pb.Value) error {
	return f.config.Journal.Store(ctx, topic, &pb.Event{Body: &pb.Event_Minion{Minion: &pb.MinionEvent{
		Id: id, Tag: topic.Tag(), Cmd: "_minion_event", Pretag: &pb.Value{}, Data: data,
	}}})
}
