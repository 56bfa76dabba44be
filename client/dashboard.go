package client

import (
	"context"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

// DashboardLink returns a link that signs one browser in with this client's credential and role.
func (c *Client) DashboardLink(ctx context.Context) (*pb.DashboardLink, error) {
	return call[pb.DashboardLink](ctx, c, quickCall, bus.OpDashboardLink, &emptypb.Empty{})
}
