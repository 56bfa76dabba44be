package saltcloud

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const startActionPoll = 250 * time.Millisecond

// Ending is how a step's operation ended, with all that it had to say.
type Ending struct {
	client.Progress
	notices []string
	// startAction is the outcome of the machine's start_action, if it has one.
	startAction *client.Outcome
}

// Endings has an Ending for each step that had an operation.
type Endings map[*pb.Step]*Ending

// Follow waits for the operations of an applied plan, and shows each of their events.
func Follow(ctx context.Context, master *client.Client, plan *pb.CloudPlan, show func(client.Progress)) (Endings, error) {
	endings := Endings{}
	for progress, err := range master.Follow(ctx, plan) {
		if err != nil {
			return nil, err
		}
		show(progress)
		end := endings[progress.Step]
		if end == nil {
			end = &Ending{}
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

// AwaitStartActions waits for the jobs that the creates began.
func (endings Endings) AwaitStartActions(ctx context.Context, master *client.Client, say func(format string, args ...any)) error {
	var waiting errgroup.Group
	for step, end := range endings {
		if jid := end.GetStartJob(); jid != "" {
			say("%s: start_action runs as job %s", step.GetName(), jid)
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

// Document is what salt-cloud would print: a create by name, and a destroy by alias, driver and name.
func (endings Endings) Document(plan *pb.CloudPlan, goal pb.Goal, withNotices bool) Document {
	document := Document{Value: value.NewMap(), Parts: len(plan.GetSteps())}
	for _, step := range plan.GetSteps() {
		end := endings[step]
		result, failure := resultOf(step, end)
		if failure != "" {
			document.Failures = append(document.Failures, step.GetName()+": "+failure)
		}
		if end != nil && len(end.notices) > 0 && withNotices {
			result.Set("notices", value.Strings(end.notices))
		}
		if goal == pb.Goal_GOAL_DESTROY && step.GetExisting() != nil {
			document.Value.Branch(step.GetProvider()).Branch(step.GetDriver()).Set(step.GetName(), result)
		} else {
			document.Value.Set(step.GetName(), result)
		}
	}
	return document
}

func resultOf(step *pb.Step, end *Ending) (result *value.Map, failure string) {
	switch result = value.NewMap(); {
	case step.GetKind() == pb.StepKind_STEP_KIND_REFUSED:
		failure = step.GetReason()
		result.Set("Error", value.String(failure))
	case end == nil:
		result.Set("Message", value.String(step.GetReason()))
	case end.Phase == pb.Phase_PHASE_FAILED:
		failure = describeFailure(step.GetName(), end.GetFailure())
		result.Set("Error", value.String(failure))
	case end.Phase == pb.Phase_PHASE_DESTROYED:
		result.Set("destroyed", value.Bool(true))
	default:
		result = value.FromMessage(end.GetInstance())
		result.Set("name", value.String(step.GetName()))
		result.Set("provider", value.String(end.GetProvider()))
		result.Set("deployed", value.Bool(end.GetMinionId() != ""))
		if outcome := end.startAction; outcome != nil {
			if result.Branch("ret").Set(outcome.ID, outcome.Result()); !outcome.Succeeded() {
				failure = "created, but its start_action failed"
			}
		}
	}
	return result, failure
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
