package report

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	// leftoversName holds what belongs to no machine. No machine of Natron's can have a space in its name.
	leftoversName = "(left over, still billed)"
	// parallelActions bounds an action with -P. Without it, machines take turns, so a reboot rolls through them.
	parallelActions = 50
)

// Listing is salt-cloud's list of machines, narrowed to some names and fields unless those are empty.
// The warnings name the providers whose drivers Natron lacks.
func Listing(survey *pb.Survey, names, fields []string) (document Document, warnings []string) {
	document = Document{Value: value.NewMap(), Parts: len(survey.GetProviders())}
	for _, machine := range survey.GetMachines() {
		if len(names) > 0 && !slices.Contains(names, machine.GetName()) {
			continue
		}
		described := describeMachine(machine)
		for _, field := range described.Entries() {
			if len(fields) > 0 && !slices.Contains(fields, field.KeyText()) {
				described.Delete(field.KeyText())
			}
		}
		if machine.GetAbsent() {
			document.place(machine, value.String("Absent"))
		} else {
			document.place(machine, described)
		}
	}
	for _, leftover := range survey.GetLeftovers() {
		resource := leftover.GetResource()
		document.Value.Branch(leftover.GetProvider()).Branch(leftover.GetDriver()).Branch(leftoversName).Set(resource.GetId(), value.String(resource.Describe()))
	}
	for _, provider := range survey.GetProviders() {
		if text := provider.GetAlias() + ": " + provider.GetError(); provider.GetUnsupported() {
			warnings = append(warnings, text)
		} else if provider.GetError() != "" {
			document.Failures = append(document.Failures, text)
		}
	}
	return document, warnings
}

// place files a machine under alias, driver and name. A second of the same name gets its id beside it.
func (d Document) place(machine *pb.Listed, fields value.Value) {
	names, name := d.Value.Branch(machine.GetProvider()).Branch(machine.GetDriver()), machine.GetName()
	if _, taken := names.Get(name); taken {
		name = fmt.Sprintf("%s (%s)", name, machine.GetInstance().GetId())
	}
	names.Set(name, fields)
}

// describeMachine is Salt's short listing over the provider's details, with what Natron knows besides.
func describeMachine(machine *pb.Listed) *value.Map {
	fields := value.Merge(value.MapFromProto(machine.GetInstance().GetDetails()), value.FromMessage(machine.GetInstance().Summary()))
	fields.Set("name", value.String(machine.GetName()))
	if machine.GetProfile() != "" {
		fields.Set("profile", value.String(machine.GetProfile()))
	}
	standing := bus.PhaseName(machine.GetPhase())
	switch {
	case machine.GetCreateId() == "":
		standing = "unmanaged"
	case bus.Held(machine.GetFailure()):
		standing = "held"
		fields.Set("error", value.String("was "+strings.ReplaceAll(machine.GetFailure().GetPhase(), "_", " ")+", and is "+machine.GetFailure().GetCause()))
	case machine.GetFailure() != nil:
		fields.Set("error", value.String(describeFailure(machine.GetName(), machine.GetFailure())))
	}
	if machine.GetGone() {
		fields.Set("state", value.String("gone"))
	} else if machine.GetInstance().GetId() == "" && machine.GetPhase() != pb.Phase_PHASE_CREATED && machine.GetPhase() != pb.Phase_PHASE_ADOPTED {
		// No provider says what state it is in.
		fields.Set("state", value.String(standing))
	}
	fields.Set("natron", value.String(standing))
	return fields
}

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
