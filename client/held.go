package client

import (
	"context"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	pb "github.com/natron-fleet/natron/proto"
)

// DecideHeld confirms or drops operations that a restore has held. It does not wait for them to end.
func (c *Client) DecideHeld(ctx context.Context, decision *pb.HeldDecision) ([]*pb.HeldOutcome, error) {
	reply, err := call[pb.HeldOutcomes](ctx, c, rpc.MaxCallTime, bus.OpHeldDecide, decision)
	return reply.GetOutcomes(), err
}
