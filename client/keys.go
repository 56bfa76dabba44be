package client

import (
	"context"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	pb "github.com/natron-fleet/natron/proto"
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
