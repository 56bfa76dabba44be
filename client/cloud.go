package client

import (
	"context"
	"errors"
	"iter"
	"strings"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	pb "github.com/natron-fleet/natron/proto"
)

// Plan says what a request would do, and changes nothing.
func (c *Client) Plan(ctx context.Context, request *pb.CloudRequest) (*pb.CloudPlan, error) {
	return call[pb.CloudPlan](ctx, c, rpc.MaxCallTime, bus.OpCloudPlan, request)
}

// Apply starts what a request asks for, and returns without waiting. Pass the result to Follow.
func (c *Client) Apply(ctx context.Context, request *pb.CloudRequest) (*pb.CloudPlan, error) {
	return call[pb.CloudPlan](ctx, c, rpc.MaxCallTime, bus.OpCloudApply, request)
}

// Progress is one event of an operation.
type Progress struct {
	Step *pb.Step
	// Phase is unspecified for a note on what the operation is waiting for.
	Phase pb.Phase
	*pb.CloudEvent
	// CleanUp marks the events of a destroy that follows the step's own failed operation.
	CleanUp bool
}

// Follow yields the events of an applied plan's operations, and ends when they all have.
func (c *Client) Follow(ctx context.Context, plan *pb.CloudPlan) iter.Seq2[Progress, error] {
	return func(yield func(Progress, error) bool) {
		open := map[string]*pb.Step{}
		for _, step := range plan.GetSteps() {
			if step.GetOperation() != "" {
				open[step.GetOperation()] = step
			}
		}
		if len(open) == 0 {
			return
		}
		for event, err := range c.events(ctx, &pb.EventsRequest{Cursor: plan.GetCursor(), LifecycleOnly: true}, false) {
			if err == nil && event.Event == nil {
				err = errors.New("the plan's events have expired")
			}
			if err != nil {
				yield(Progress{}, err)
				return
			}
			operation := event.GetCloud().GetOperation()
			step := open[operation]
			if step == nil || event.GetTag() == bus.CloudTopic(step.GetName(), bus.Deployed).Tag() {
				continue
			}
			progress := Progress{Step: step, CloudEvent: event.GetCloud(), CleanUp: operation != step.GetOperation()}
			if strings.HasPrefix(event.GetTag(), "salt/cloud/") {
				progress.Phase = bus.PhaseOf(event.Event)
			}
			if bus.Final(progress.Phase) {
				delete(open, operation)
				if next := progress.GetFailure().GetCleanupOperation(); next != "" {
					open[next] = step
				}
			}
			if !yield(progress, nil) || len(open) == 0 {
				return
			}
		}
	}
}

// Survey lists machines, as the providers and the master's records together tell of them.
func (c *Client) Survey(ctx context.Context, request *pb.SurveyRequest) (*pb.Survey, error) {
	return call[pb.Survey](ctx, c, rpc.MaxCallTime, bus.OpCloudSurvey, request)
}

// Power starts, stops or reboots a machine from a survey or a plan, and returns once that has happened.
func (c *Client) Power(ctx context.Context, machine *pb.Listed, power pb.Power) (*pb.Instance, error) {
	return call[pb.Instance](ctx, c, rpc.MaxCallTime, bus.OpCloudPower, &pb.PowerRequest{Machine: machine, Power: power})
}

// Catalogue lists providers, profiles, or the images, sizes or locations that providers offer.
func (c *Client) Catalogue(ctx context.Context, request *pb.CatalogueRequest) (*pb.CatalogueReply, error) {
	return call[pb.CatalogueReply](ctx, c, rpc.MaxCallTime, bus.OpCloudCatalogue, request)
}
