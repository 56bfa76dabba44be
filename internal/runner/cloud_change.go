package runner

import (
	"cmp"
	"context"
	"fmt"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/saltcloud"
	pb "github.com/natron-fleet/natron/proto"
)

// change creates or destroys, and waits for the end.
func (r *run) change(ctx context.Context, request *pb.CloudRequest) (execution.Result, error) {
	plan, _, err := once(ctx, r, func() (*pb.CloudPlan, error) { return r.apply(ctx, request) })
	if err != nil {
		return execution.Result{}, err
	}
	r.warn(plan.GetWarnings())
	endings, err := saltcloud.Follow(ctx, r.master, plan, func(progress client.Progress) {
		r.note("%s: %s", progress.Step.GetName(), progress.GetEvent())
		origin := bus.OriginOf(ctx)
		if isAbout := progress.GetName() == origin.GetMachine() || origin.GetMinion() != "" && progress.GetMinionId() == origin.GetMinion(); isAbout &&
			progress.Phase == pb.Phase_PHASE_CREATED && progress.Step.GetKind() == pb.StepKind_STEP_KIND_CREATE {
			r.rebind(ctx, &pb.Origin{Depth: origin.GetDepth(), Machine: progress.GetName(), Minion: progress.GetMinionId(), CreateId: progress.GetCreateId()})
		}
	})
	if err == nil {
		err = endings.AwaitStartActions(ctx, r.master, r.note)
	}
	if err != nil {
		return execution.Result{}, fmt.Errorf("%w. What had started goes on: see `natron cloud -Q`", err)
	}
	document := endings.Document(plan, request.GetGoal(), true)
	return execution.Result{Value: document.Value, Retcode: codeFor(len(document.Failures) > 0)}, nil
}

// apply starts a request's operations. A run that can be resumed first stores what it means to do.
// It then does no more than that, and knows the creates that it has started from other machines.
func (r *run) apply(ctx context.Context, request *pb.CloudRequest) (*pb.CloudPlan, error) {
	if !r.resumable() {
		return r.master.Apply(ctx, request)
	}
	intent, resumed, err := once(ctx, r, func() (*pb.CloudPlan, error) {
		cursor, err := r.Feed.Now(ctx)
		if err != nil {
			return nil, err
		}
		plan, err := r.master.Plan(ctx, request)
		if err == nil {
			plan.Cursor = cursor
		}
		return plan, err
	})
	if err != nil {
		return nil, err
	}
	request.Agreed = intent
	plan, err := r.master.Apply(ctx, request)
	if err != nil || !resumed {
		return plan, err
	}
	plan.Cursor = intent.GetCursor()
	meant := map[string]*pb.Step{}
	for _, step := range intent.GetSteps() {
		meant[step.GetName()] = step
	}
	for _, step := range plan.GetSteps() {
		before, now := meant[step.GetName()], step.GetExisting()
		if before.GetKind() == pb.StepKind_STEP_KIND_CREATE && now.GetPhase() != pb.Phase_PHASE_DESTROYING && now.GetOperation() != "" &&
			now.GetOperation() != before.GetExisting().GetOperation() {
			step.Kind, step.Operation = pb.StepKind_STEP_KIND_CREATE, cmp.Or(step.GetOperation(), now.GetOperation())
		}
	}
	return plan, nil
}
