package client

import (
	"context"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

// Presence returns the ids of the minions that are connected, sorted. One whose link has died
// silently stays among them for up to a minute.
func (c *Client) Presence(ctx context.Context) ([]string, error) {
	presence, err := call[pb.Presence](ctx, c, quickCall, bus.OpPresence, &emptypb.Empty{})
	return presence.GetIds(), err
}
