package client

import (
	"context"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Keys lists the minions' keys whose ids match a glob, by id. An empty glob means all.
func (c *Client) Keys(ctx context.Context, match string) ([]*pb.MinionKey, error) {
	list, err := call[pb.KeyList](ctx, c, quickCall, bus.OpKeyList, &pb.KeyListRequest{Match: match})
	return list.GetKeys(), err
}

// DeleteKeys deletes keys that Keys returned, and cuts their minions off. A key that has been
// replaced since is left alone. It returns those that it deleted.
func (c *Client) DeleteKeys(ctx context.Context, keys []*pb.MinionKey) ([]*pb.MinionKey, error) {
	list, err := call[pb.KeyList](ctx, c, rpc.MaxCallTime, bus.OpKeyDelete, &pb.KeyList{Keys: keys})
	return list.GetKeys(), err
}

// AssignGrains sets grains on the master for the minions whose ids match a glob. These are what
// pillar trusts. None removes a grain. It returns the keys, each with all of its assigned grains.
func (c *Client) AssignGrains(ctx context.Context, match string, grains *value.Map) ([]*pb.MinionKey, error) {
	list, err := call[pb.KeyList](ctx, c, rpc.MaxCallTime, bus.OpKeyAssign, &pb.AssignRequest{Match: match, Grains: value.MapToProto(grains)})
	return list.GetKeys(), err
}
