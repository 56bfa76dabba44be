package fleet

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Pillar renders a minion's pillar as if it had asked with the grains that it last reported.
func (f *Fleet) Pillar(ctx context.Context, id, env string) (*value.Map, error) {
	key := f.config.Keys.Get(id)
	if key == nil {
		return nil, fmt.Errorf("no accepted minion is named %.300q: `natron key` lists them", id)
	}
	return f.pillarOf(ctx, key, env, f.reportedGrains(key))
}

// MineOf returns all that a minion has stored in the mine, by name.
func (f *Fleet) MineOf(id string) (*value.Map, error) {
	stored, key := value.NewMap(), f.config.Keys.Get(id)
	if key == nil {
		return stored, nil
	}
	for _, item := range f.mine.record(key.Address).GetItems() {
		data := &pb.Value{}
		if err := proto.Unmarshal(item.GetValue(), data); err != nil {
			return nil, err
		}
		stored.Set(item.GetName(), value.FromProto(data))
	}
	return stored, nil
}
