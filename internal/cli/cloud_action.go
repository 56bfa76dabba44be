package cli

import (
	"context"
	"strings"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/saltcloud"
	pb "github.com/natron-fleet/natron/proto"
)

func (a *app) actionTask(f cloudFlags, request *pb.CloudRequest) (cloudTask, error) {
	power, err := saltcloud.PowerOf(f.action)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, master *client.Client) error {
		plan, err := master.Plan(ctx, request)
		if err != nil {
			return err
		}
		a.warn(plan.GetWarnings())
		machines, document := saltcloud.Found(plan)
		if power != pb.Power_POWER_UNSPECIFIED && len(machines) > 0 && (f.plan || !f.yes) {
			var names []string
			for _, step := range plan.GetSteps() {
				if step.GetKind() == pb.StepKind_STEP_KIND_FOUND {
					names = append(names, step.GetName())
				}
			}
			a.say("%s %s", f.action, strings.Join(names, ", "))
			if f.plan {
				return failures(document.Failures, document.Parts)
			}
			if agreed, err := a.confirm(ctx); !agreed {
				return err
			}
		}
		document.Act(ctx, master, machines, power, f.parallel)
		return a.showDocument(document)
	}, nil
}
