package client

import (
	"context"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

// ReactorStatus returns the reactor's rules and its backlog.
func (c *Client) ReactorStatus(ctx context.Context) (*pb.ReactorStatus, error) {
	return call[pb.ReactorStatus](ctx, c, quickCall, bus.OpReactorStatus, &emptypb.Empty{})
}
