package master

import (
	"context"
	"fmt"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/cloud"
	pb "github.com/natron-fleet/natron/proto"
)

func (s *services) offerCloud(context.Context) error {
	s.planner = &cloud.Planner{Worker: s.Worker, Records: s.records, Sealer: s.secrets, Key: s.fleet.Key}
	s.operations[bus.OpCloudPlan] = s.markingAdmins(rpc.Unary(s.planner.Plan))
	s.operations[bus.OpCloudApply] = s.markingAdmins(rpc.Unary(s.apply))
	s.operations[bus.OpCloudSurvey] = rpc.Unary(s.planner.Survey)
	s.operations[bus.OpCloudPower] = s.markingAdmins(rpc.Unary(s.planner.Power))
	s.operations[bus.OpCloudCatalogue] = s.markingAdmins(rpc.Unary(s.planner.Catalogue))
	return nil
}

// apply takes the cursor first, so that no event of the operations can come before it.
func (s *services) apply(ctx context.Context, user bus.Principal, request *pb.CloudRequest) (*pb.CloudPlan, error) {
	if request.GetGoal() != pb.Goal_GOAL_DESTROY {
		if err := s.roomForMachines(ctx); err != nil {
			return nil, fmt.Errorf("nothing was done, and only destroys are taken: %w", err)
		}
	}
	cursor, err := s.feed.Now(ctx)
	if err != nil {
		return nil, err
	}
	plan, err := s.planner.Apply(ctx, user, request)
	if err != nil {
		return nil, err
	}
	plan.Cursor = cursor
	return plan, nil
}
