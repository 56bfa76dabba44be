package fleet

import (
	"context"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Assign sets or removes grains that the master holds, and returns the keys with all of theirs.
func (f *Fleet) Assign(ctx context.Context, _ bus.Principal, request *pb.AssignRequest) (*pb.KeyList, error) {
	list := &pb.KeyList{}
	for _, key := range f.matching(request.GetMatch()) {
		err := f.editAssigned(ctx, key, func(assigned *value.Map) *value.Map {
			for grain := range value.MapFromProto(request.GetGrains()).All() {
				if assigned.SetEntry(grain); grain.Value == (value.None{}) {
					assigned.Delete(grain.KeyText())
				}
			}
			list.Keys = append(list.Keys, &pb.MinionKey{Id: key.GetId(), Grains: value.MapToProto(assigned)})
			return assigned
		})
		if err != nil {
			return nil, err
		}
	}
	return list, nil
}

// assignAsAsked applies an operator's change of grains to those that the master holds, with the
// function that the minions will run. It goes by the request, so no minion has a say in it.
func (f *Fleet) assignAsAsked(ctx context.Context, targets []*keys.Key, request *pb.RunRequest) error {
	name, ofGrains := strings.CutPrefix(request.GetFun(), "grains.")
	if !ofGrains || !slices.Contains([]string{"set", "setval", "setvals", "delval", "delkey", "append", "remove"}, name) {
		return nil
	}
	for _, key := range targets {
		err := f.editAssigned(ctx, key, func(assigned *value.Map) *value.Map {
			edited := assigned.Clone()
			host := &execution.Host{Table: f.config.Table, Grains: func() *value.Map { return edited }}
			// What the function refuses here changes nothing here. The minion gives its own verdict.
			if _, err := host.Call(ctx, request.GetFun(), value.ListFromProto(request.GetArgs()), value.MapFromProto(request.GetKwargs())); err != nil {
				return assigned
			}
			return edited
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *Fleet) editAssigned(ctx context.Context, key *keys.Key, edit func(*value.Map) *value.Map) error {
	return f.config.Keys.Amend(ctx, key, func(record *pb.MinionKey) {
		record.Grains = value.MapToProto(edit(value.MapFromProto(record.GetGrains())))
	})
}
