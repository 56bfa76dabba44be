package client

import (
	"context"
	"strings"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Mine returns what the minions that a call's target means have stored under the name of its
// function, by id. With several names, separated by commas, it returns such a mapping for each.
// No minion is asked, and allow_tgt does not bind an operator.
func (c *Client) Mine(ctx context.Context, wanted Call) (*value.Map, error) {
	names := strings.Split(wanted.Function, ",")
	found, err := call[pb.Map](ctx, c, quickCall, bus.OpMine, &pb.MineQuery{
		Target: wanted.Target, TargetType: wanted.TargetType, Delimiter: wanted.Delimiter, Names: names, ByName: len(names) > 1,
	})
	if err != nil {
		return nil, err
	}
	return value.MapFromProto(found), nil
}
