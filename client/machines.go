package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// MachineError says why one machine was not created or destroyed.
type MachineError struct {
	Name string
	// Failure has no phase if the request was refused, and then nothing was done.
	Failure *pb.Failure
}

func (e *MachineError) Error() string {
	if e.Failure.GetPhase() == "" {
		return fmt.Sprintf("%s: %s", e.Name, e.Failure.GetCause())
	}
	return fmt.Sprintf("%s failed in %s: %s", e.Name, e.Failure.GetPhase(), e.Failure.GetCause())
}

// Create makes machines from a profile, side by side, and waits for them all. Overrides may be nil.
// It returns the `created` event of each that was made, and a MachineError for each other, joined.
func (c *Client) Create(ctx context.Context, profile string, overrides *value.Map, names ...string) ([]*pb.CloudEvent, error) {
	return c.carryOut(ctx, &pb.CloudRequest{
		Goal: pb.Goal_GOAL_CREATE, Profile: profile, Names: names, Overrides: value.SettingsToProto(overrides), Parallel: true,
	})
}

// Destroy destroys machines without asking, and waits for them all. A name that no machine has is no
// error. It returns the `destroyed` event of each that has gone, and a MachineError for each other, joined.
func (c *Client) Destroy(ctx context.Context, names ...string) ([]*pb.CloudEvent, error) {
	return c.carryOut(ctx, &pb.CloudRequest{Goal: pb.Goal_GOAL_DESTROY, Names: names})
}

func (c *Client) carryOut(ctx context.Context, request *pb.CloudRequest) (done []*pb.CloudEvent, failures error) {
	plan, err := c.Apply(ctx, request)
	if err != nil {
		return nil, err
	}
	for _, step := range plan.GetSteps() {
		if step.GetKind() == pb.StepKind_STEP_KIND_REFUSED {
			failures = errors.Join(failures, &MachineError{step.GetName(), &pb.Failure{Cause: step.GetReason()}})
		}
	}
	for progress, err := range c.Follow(ctx, plan) {
		switch {
		case err != nil:
			return done, errors.Join(failures, err)
		case progress.CleanUp || !bus.Final(progress.Phase):
		case progress.Phase == pb.Phase_PHASE_FAILED:
			failures = errors.Join(failures, &MachineError{progress.Step.GetName(), progress.GetFailure()})
		default:
			done = append(done, progress.CloudEvent)
		}
	}
	return done, failures
}
