package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/saltcloud"
	pb "github.com/natron-fleet/natron/proto"
)

// change creates, adopts or destroys. As in Salt, only a create by name goes ahead unasked.
func (a *app) change(ctx context.Context, master *client.Client, request *pb.CloudRequest, f cloudFlags) error {
	if f.plan || !f.yes && (request.GetMap() != nil || request.GetGoal() != pb.Goal_GOAL_CREATE) {
		plan, err := master.Plan(ctx, request)
		if err != nil {
			return err
		}
		if f.plan {
			return a.showPlan(plan)
		}
		a.warn(plan.GetWarnings())
		if slices.ContainsFunc(plan.GetSteps(), changes) {
			a.say("%s", describePlan(plan))
			if agreed, err := a.confirm(ctx); !agreed {
				return err
			}
		}
		request.Agreed = plan
	}
	plan, err := master.Apply(ctx, request)
	if ctx.Err() != nil {
		return exit(exitInterrupted, "Interrupted. What the master had started goes on: see `natron cloud -Q`.")
	}
	if errors.Is(err, rpc.ErrDisconnected) || errors.Is(err, rpc.ErrSilent) {
		return fmt.Errorf("%w. Part of the work may have started, and resumes when the master is back: run the command again then, or see `natron cloud -Q`", err)
	}
	if err != nil {
		return err
	}
	a.warn(slices.DeleteFunc(plan.GetWarnings(), func(warning string) bool { return slices.Contains(request.GetAgreed().GetWarnings(), warning) }))
	display := a.newDisplay(plan)
	endings, err := saltcloud.Follow(ctx, master, plan, display.show)
	if display.close(); err == nil {
		err = endings.AwaitStartActions(ctx, master, a.say)
	}
	if err != nil {
		advice := fmt.Sprintf("Follow it with:\n  natron events 'salt/cloud/*' --since %s", plan.GetCursor())
		if ctx.Err() != nil {
			return exit(exitInterrupted, "Interrupted. The work goes on in the master, and `natron cloud -d NAME` cancels a create. %s", advice)
		}
		return fmt.Errorf("%w. The work resumes when the master is back. %s", err, advice)
	}
	return a.showDocument(endings.Document(plan, request.GetGoal(), !a.printing.forPeople()))
}

func changes(step *pb.Step) bool {
	kind := step.GetKind()
	return kind == pb.StepKind_STEP_KIND_CREATE || kind == pb.StepKind_STEP_KIND_DESTROY || kind == pb.StepKind_STEP_KIND_ADOPT
}

func (a *app) warn(warnings []string) {
	for _, warning := range warnings {
		a.say("warning: %s", warning)
	}
}

func (a *app) showDocument(document saltcloud.Document) error {
	return cmp.Or(a.printing.print(document.Value), failures(document.Failures, document.Parts))
}

// failures ends a command in which some machines failed, with their causes last on the screen.
func failures(causes []string, of int) error {
	if len(causes) == 0 {
		return nil
	}
	return exit(exitFailed, "natron: %d of %d failed\n%s", len(causes), of, strings.Join(causes, "\n"))
}
