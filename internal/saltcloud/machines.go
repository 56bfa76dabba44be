package saltcloud

import (
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// leftoversName holds what belongs to no machine. No machine of Natron's can have a space in its name.
const leftoversName = "(left over, still billed)"

// listing is narrowed to some names and fields, unless those are empty.
func listing(survey *pb.Survey, names, fields []string) (document Document, warnings []string) {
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
