package client

import (
	"context"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Keys lists the accepted keys whose ids match a glob, by id. An empty glob means all.
func (c *Client) Keys(ctx context.Context, match string) ([]*pb.MinionKey, error) {
	list, err := call[pb.KeyListing](ctx, c, quickCall, bus.OpKeyList, &pb.KeyQuery{Match: match})
	return list.GetKeys(), err
}

// AllKeys is Keys for every state, with the master's own identity. Commas separate several globs.
func (c *Client) AllKeys(ctx context.Context, match string) (*pb.KeyListing, error) {
	return call[pb.KeyListing](ctx, c, quickCall, bus.OpKeyList, &pb.KeyQuery{Match: match, AllStates: true})
}

// AcceptKeys accepts keys that AllKeys returned. One that has changed since is left alone. A denied
// key takes the place of the one that holds its id.
func (c *Client) AcceptKeys(ctx context.Context, keys []*pb.MinionKey) (*pb.KeyChanges, error) {
	return call[pb.KeyChanges](ctx, c, rpc.MaxCallTime, bus.OpKeyAccept, &pb.KeyList{Keys: keys})
}

// RejectKeys rejects keys that AllKeys returned, and cuts their minions off. One that has changed
// since is left alone.
func (c *Client) RejectKeys(ctx context.Context, keys []*pb.MinionKey) (*pb.KeyChanges, error) {
	return call[pb.KeyChanges](ctx, c, rpc.MaxCallTime, bus.OpKeyReject, &pb.KeyList{Keys: keys})
}

// SeedKey accepts a public key ahead of its minion's first start.
func (c *Client) SeedKey(ctx context.Context, request *pb.SeedRequest) (*pb.KeyChanges, error) {
	return call[pb.KeyChanges](ctx, c, quickCall, bus.OpKeySeed, request)
}

// DeleteKeys deletes keys that Keys or AllKeys returned, and cuts their minions off. A key that has been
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

// ClaimedGrains returns the keys whose minions report grains that pillar does not trust, each with
// those grains.
func (c *Client) ClaimedGrains(ctx context.Context, match string) ([]*pb.MinionKey, error) {
	list, err := call[pb.KeyList](ctx, c, quickCall, bus.OpKeyClaims, &pb.KeyQuery{Match: match})
	return list.GetKeys(), err
}

// ApproveGrains assigns exactly the grains that ClaimedGrains returned, or a part of them. It returns
// the keys, each with all of its assigned grains.
func (c *Client) ApproveGrains(ctx context.Context, claims []*pb.MinionKey) ([]*pb.MinionKey, error) {
	list, err := call[pb.KeyList](ctx, c, rpc.MaxCallTime, bus.OpKeyApprove, &pb.KeyList{Keys: claims})
	return list.GetKeys(), err
}
