package fleet

import (
	"context"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/grains"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Assign sets or removes grains that the master holds, and returns the keys with all of theirs.
func (f *Fleet) Assign(ctx context.Context, _ bus.Principal, request *pb.AssignRequest) (*pb.KeyList, error) {
	list := &pb.KeyList{}
	for _, key := range f.config.Keys.Matching(keyMatcher(request.GetMatch())) {
		if err := f.assign(ctx, key, request.GetGrains(), list); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// assign lays grains over those of a key, and adds the outcome to a list.
func (f *Fleet) assign(ctx context.Context, key *keys.Key, changes *pb.Map, outcomes *pb.KeyList) error {
	var outcome *value.Map
	err := f.editAssigned(ctx, key, func(assigned *value.Map) *value.Map {
		for grain := range value.MapFromProto(changes).All() {
			if assigned.SetEntry(grain); grain.Value == (value.None{}) {
				assigned.Delete(grain.KeyText())
			}
		}
		outcome = assigned
		return assigned
	})
	if outcome != nil {
		outcomes.Keys = append(outcomes.Keys, &pb.MinionKey{Id: key.GetId(), Grains: value.MapToProto(outcome)})
	}
	return err
}

// Claims returns the keys whose minions report grains that pillar does not trust, each with those grains.
func (f *Fleet) Claims(_ context.Context, _ bus.Principal, query *pb.KeyQuery) (*pb.KeyList, error) {
	list := &pb.KeyList{}
	for _, key := range f.config.Keys.Matching(keyMatcher(query.GetMatch())) {
		trusted, claims := value.MapFromProto(key.GetHostNames()), value.NewMap()
		for grain := range value.MapFromProto(key.GetGrains()).All() {
			trusted.SetEntry(grain)
		}
		for grain := range f.reportedGrains(key).All() {
			name := grain.KeyText()
			held, isHeld := trusted.Lookup(grain.Key)
			// None cannot be assigned: it removes a grain.
			if name != "id" && !grains.IsFact(name) && grain.Value != (value.None{}) && (!isHeld || !value.Equal(held, grain.Value)) {
				claims.SetEntry(grain)
			}
		}
		if claims.Len() > 0 {
			list.Keys = append(list.Keys, &pb.MinionKey{Id: key.GetId(), PublicKey: key.GetPublicKey(), Grains: value.MapToProto(claims)})
		}
	}
	return list, nil
}

// Approve assigns the grains that Claims returned, whatever the minions have reported since. A key
// that has been replaced gets none. It returns the keys with all of their grains.
func (f *Fleet) Approve(ctx context.Context, _ bus.Principal, shown *pb.KeyList) (*pb.KeyList, error) {
	list := &pb.KeyList{}
	for _, claim := range shown.GetKeys() {
		if key := f.config.Keys.Get(claim.GetId()); key != nil && key.GetPublicKey() == claim.GetPublicKey() {
			if err := f.assign(ctx, key, claim.GetGrains(), list); err != nil {
				return nil, err
			}
		}
	}
	return list, nil
}

// assignAsAsked applies an operator's change of grains to those that the master holds, with the
// function that the minions will run. It goes by the request, so no minion has a say in it.
func (f *Fleet) assignAsAsked(ctx context.Context, targets []*keys.Key, call execution.Invocation) error {
	name, ofGrains := strings.CutPrefix(call.Function, "grains.")
	if !ofGrains || !slices.Contains([]string{"set", "setval", "setvals", "delval", "delkey", "append", "remove"}, name) {
		return nil
	}
	for _, key := range targets {
		err := f.editAssigned(ctx, key, func(assigned *value.Map) *value.Map {
			edited := assigned.Clone()
			host := &execution.Host{Table: f.config.Table, Grains: func() *value.Map { return edited }}
			// What the function refuses here changes nothing here. The minion gives its own verdict.
			if _, err := host.Call(ctx, call.Function, value.Clone(call.Args).(*value.List), call.Kwargs.Clone()); err != nil {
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
