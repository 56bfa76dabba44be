package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/client"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const startActionPoll = 250 * time.Millisecond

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
	if errors.Is(err, rpc.ErrDisconnected) {
		return fmt.Errorf("%w. Part of the work may have started, and resumes when the master is back: run the command again then, or see `natron cloud -Q`", err)
	}
	if err != nil {
		return err
	}
	a.warn(slices.DeleteFunc(plan.GetWarnings(), func(warning string) bool { return slices.Contains(request.GetAgreed().GetWarnings(), warning) }))
	endings, err := a.follow(ctx, master, plan)
	if err == nil {
		err = a.awaitStartActions(ctx, master, endings)
	}
	if err != nil {
		advice := fmt.Sprintf("Follow it with:\n  natron events 'salt/cloud/*' --since %s", plan.GetCursor())
		if ctx.Err() != nil {
			return exit(exitInterrupted, "Interrupted. The work goes on in the master, and `natron cloud -d NAME` cancels a create. %s", advice)
		}
		return fmt.Errorf("%w. The work resumes when the master is back. %s", err, advice)
	}
	return a.showResults(plan, request.GetGoal(), endings)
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

// ending is how a step's operation ended, with all that it had to say.
type ending struct {
	client.Progress
	notices []string
	// startAction is the outcome of the machine's start_action, if it has one.
	startAction *client.Outcome
}

func (a *app) awaitStartActions(ctx context.Context, master *client.Client, endings map[*pb.Step]*ending) error {
	var waiting errgroup.Group
	for step, end := range endings {
		if jid := end.GetStartJob(); jid != "" {
			a.say("%s: start_action runs as job %s", step.GetName(), jid)
			waiting.Go(func() error {
				for outcome, err := range master.Attach(jid, end.GetMinionId()).Outcomes(ctx, startActionPoll) {
					if end.startAction = &outcome; err != nil {
						return err
					}
				}
				return nil
			})
		}
	}
	return waiting.Wait()
}

func (a *app) follow(ctx context.Context, master *client.Client, plan *pb.CloudPlan) (map[*pb.Step]*ending, error) {
	display := a.newDisplay(plan)
	defer display.close()
	endings := map[*pb.Step]*ending{}
	for progress, err := range master.Follow(ctx, plan) {
		if err != nil {
			return nil, err
		}
		display.show(progress)
		end := endings[progress.Step]
		if end == nil {
			end = &ending{}
			endings[progress.Step] = end
		}
		end.notices = append(end.notices, progress.GetNotices()...)
		switch {
		case !bus.Final(progress.Phase):
		case progress.CleanUp:
			// What remains is what the clean-up left.
			end.Failure.Remaining = progress.GetFailure().GetRemaining()
			end.Failure.CleanupOperation = nil
			if progress.Phase == pb.Phase_PHASE_DESTROYED {
				end.Failure.CleanupOperation = &progress.Operation
			}
		default:
			end.Progress = progress
		}
	}
	return endings, nil
}

// showResults prints what salt-cloud would: a create by name, and a destroy by alias, driver and name.
func (a *app) showResults(plan *pb.CloudPlan, goal pb.Goal, endings map[*pb.Step]*ending) error {
	document := value.NewMap()
	var failed []string
	for _, step := range plan.GetSteps() {
		result, end := value.NewMap(), endings[step]
		switch {
		case step.GetKind() == pb.StepKind_STEP_KIND_REFUSED:
			result.Set("Error", value.String(step.GetReason()))
			failed = append(failed, step.GetName()+": "+step.GetReason())
		case end == nil:
			result.Set("Message", value.String(step.GetReason()))
		case end.Phase == pb.Phase_PHASE_FAILED:
			text := describeFailure(step.GetName(), end.GetFailure())
			result.Set("Error", value.String(text))
			failed = append(failed, step.GetName()+": "+text)
		case end.Phase == pb.Phase_PHASE_DESTROYED:
			result.Set("destroyed", value.Bool(true))
		default:
			result = value.FromMessage(end.GetInstance())
			result.Set("name", value.String(step.GetName()))
			result.Set("provider", value.String(end.GetProvider()))
			result.Set("deployed", value.Bool(end.GetMinionId() != ""))
			if outcome := end.startAction; outcome != nil {
				if result.Branch("ret").Set(outcome.ID, outcome.Result()); !outcome.Succeeded() {
					failed = append(failed, step.GetName()+": created, but its start_action failed")
				}
			}
		}
		if end != nil && len(end.notices) > 0 && !a.printing.forPeople() {
			result.Set("notices", value.Strings(end.notices))
		}
		if goal == pb.Goal_GOAL_DESTROY && step.GetExisting() != nil {
			document.Branch(step.GetProvider()).Branch(step.GetDriver()).Set(step.GetName(), result)
		} else {
			document.Set(step.GetName(), result)
		}
	}
	if err := a.printing.print(document); err != nil {
		return err
	}
	return failures(failed, len(plan.GetSteps()))
}

// failures ends a command in which some machines failed, with their causes last on the screen.
func failures(causes []string, of int) error {
	if len(causes) == 0 {
		return nil
	}
	return exit(exitFailed, "natron: %d of %d failed\n%s", len(causes), of, strings.Join(causes, "\n"))
}

func describeFailure(name string, failure *pb.Failure) string {
	text := fmt.Sprintf("failed while %s: %s", strings.ReplaceAll(failure.GetPhase(), "_", " "), failure.GetCause())
	if remaining := failure.GetRemaining(); len(remaining) > 0 {
		next := "Run the create again to finish it, or remove it with"
		if failure.GetPhase() == bus.PhaseName(pb.Phase_PHASE_DESTROYING) {
			next = "Remove it with"
		}
		text += fmt.Sprintf("\nStill there, and billed if the provider charges for it: %s. %s `natron cloud -d %s`.", strings.Join(remaining, "; "), next, name)
	} else if failure.GetCleanupOperation() != "" {
		text += "\nThe machine has been destroyed."
	}
	return text
}
