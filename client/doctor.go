package client

import (
	"context"
	"time"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

// doctorCall leaves room for the master's own limit on its checks.
const doctorCall = 5 * time.Minute

// Doctor has the master try each provider's credentials, resolve each profile and look for itself at
// the address that minions dial. It changes nothing, and is for admins.
func (c *Client) Doctor(ctx context.Context, request *pb.DoctorRequest) (*pb.DoctorReport, error) {
	return call[pb.DoctorReport](ctx, c, doctorCall, bus.OpDoctor, request)
}
