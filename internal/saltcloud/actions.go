package saltcloud

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/natron-fleet/natron/client"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// parallelActions bounds an action with -P. Without it, machines take turns, so a reboot rolls through them.
const parallelActions = 50

// PowerOf returns what an action does to a machine, which for show_instance is unspecified.
func PowerOf(action string) (pb.Power, error) {
	power := pb.Power(pb.Power_value["POWER_"+strings.ToUpper(action)])
	if power == pb.Power_POWER_UNSPECIFIED && action != "show_instance" {
		return power, fmt.Errorf("there is no action %q; there are start, stop, reboot, destroy and show_instance", action)
	}
	return power, nil
}

// Found returns the machines that a plan has found, and a document that so far has only those that it has not.
func Found(plan *pb.CloudPlan) (machines []*pb.Listed, document Document) {
	document = Document{Value: value.NewMap(), Parts: len(plan.GetSteps())}
	for _, step := range plan.GetSteps() {
		if step.GetKind() == pb.StepKind_STEP_KIND_FOUND {
			machines = append(machines, step.GetExisting())
		} else {
			document.Failures = append(document.Failures, step.GetName()+": "+step.GetReason())
		}
	}
	return machines, document
}

// Act switches machines' power, unless it is unspecified, and adds each as it then is.
func (d *Document) Act(ctx context.Context, master *client.Client, machines []*pb.Listed, power pb.Power, parallel bool) {
	var switching errgroup.Group
	if switching.SetLimit(1); parallel {
		switching.SetLimit(parallelActions)
	}
	problems := make([]error, len(machines))
	for i, machine := range machines {
		if power == pb.Power_POWER_UNSPECIFIED {
			break
		}
		switching.Go(func() error {
			if machine.Instance, problems[i] = master.Power(ctx, machine, power); problems[i] == nil {
				machine.Instance.Details = nil
			}
			return nil
		})
	}
	_ = switching.Wait()
	for i, machine := range machines {
		if problems[i] != nil {
			d.Failures = append(d.Failures, fmt.Sprintf("%s: %s: %v", machine.GetName(), strings.ToLower(strings.TrimPrefix(power.String(), "POWER_")), problems[i]))
		} else {
			d.place(machine, describeMachine(machine))
		}
	}
}
