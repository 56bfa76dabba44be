package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/natron-fleet/natron/client"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// parallelActions bounds -a with -P. Without -P, machines take turns, so a reboot rolls through them.
const parallelActions = 50

func (a *app) actionTask(f cloudFlags, request *pb.CloudRequest) (cloudTask, error) {
	power := pb.Power(pb.Power_value["POWER_"+strings.ToUpper(f.action)])
	if power == pb.Power_POWER_UNSPECIFIED && f.action != "show_instance" {
		return nil, fmt.Errorf("there is no action %q; there are start, stop, reboot, destroy and show_instance", f.action)
	}
	return func(ctx context.Context, master *client.Client) error {
		plan, err := master.Plan(ctx, request)
		if err != nil {
			return err
		}
		a.warn(plan.GetWarnings())
		var (
			machines      []*pb.Listed
			names, failed []string
		)
		for _, step := range plan.GetSteps() {
			if step.GetKind() == pb.StepKind_STEP_KIND_FOUND {
				machines, names = append(machines, step.GetExisting()), append(names, step.GetName())
			} else {
				failed = append(failed, step.GetName()+": "+step.GetReason())
			}
		}
		problems := make([]error, len(machines))
		if power != pb.Power_POWER_UNSPECIFIED && len(machines) > 0 {
			if f.plan || !f.yes {
				a.say("%s %s", f.action, strings.Join(names, ", "))
				if f.plan {
					return failures(failed, len(plan.GetSteps()))
				}
				if agreed, err := a.confirm(ctx); !agreed {
					return err
				}
			}
			problems = switchPower(ctx, master, machines, power, f.parallel)
		}
		document := value.NewMap()
		for i, machine := range machines {
			if problems[i] != nil {
				failed = append(failed, fmt.Sprintf("%s: %s: %v", machine.GetName(), f.action, problems[i]))
			} else {
				place(document, machine, machineDocument(machine))
			}
		}
		return cmp.Or(a.printing.print(document), failures(failed, len(plan.GetSteps())))
	}, nil
}

// switchPower brings each machine's instance up to date, and returns each one's error.
func switchPower(ctx context.Context, master *client.Client, machines []*pb.Listed, power pb.Power, parallel bool) []error {
	var switching errgroup.Group
	if switching.SetLimit(1); parallel {
		switching.SetLimit(parallelActions)
	}
	problems := make([]error, len(machines))
	for i, machine := range machines {
		switching.Go(func() error {
			if machine.Instance, problems[i] = master.Power(ctx, machine, power); problems[i] == nil {
				machine.Instance.Details = nil
			}
			return nil
		})
	}
	_ = switching.Wait()
	return problems
}
