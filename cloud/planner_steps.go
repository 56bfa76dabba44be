package cloud

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/cloud/config"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
)

// alreadyRunning is Salt's text, which scripts look for.
const alreadyRunning = "Already running."

func (p *planning) planCreates(chosen []config.Machine) error {
	if err := checkNames(chosen); err != nil {
		return err
	}
	planned := map[string]*plannedStep{}
	for _, machine := range chosen {
		step := p.addStep(machine)
		planned[machine.Name] = step
		p.planCreate(step)
		for _, name := range machine.Requires {
			required := planned[name]
			missing := required == nil && len(p.named[name]) == 0 && p.request.GetMap() != nil
			if step.GetKind() == pb.StepKind_STEP_KIND_CREATE && (missing || required != nil && required.GetKind() == pb.StepKind_STEP_KIND_REFUSED) {
				step.refuse("skipped, because it requires %s, which does not exist", name)
			}
		}
	}
	if !p.request.GetHard() {
		return nil
	}
	for _, machine := range p.survey.GetMachines() {
		if isRecorded(machine) && planned[machine.GetName()] == nil {
			p.addStep(config.Machine{Name: machine.GetName()}).destroy(machine)
		}
	}
	return nil
}

// checkNames refuses names that cannot be, and minion ids that two machines would share.
func checkNames(machines []config.Machine) error {
	owners := map[string]string{}
	for _, machine := range machines {
		minion, err := config.MinionOf(machine)
		if err := cmp.Or(keys.CheckID(machine.Name), err); err != nil {
			return err
		}
		if other, taken := owners[minion.ID]; taken && !strings.HasPrefix(minion.ID, "sdb://") {
			return fmt.Errorf("%s and %s would both be the minion %s: give each its own minion.id", other, machine.Name, minion.ID)
		}
		owners[minion.ID] = machine.Name
	}
	return nil
}

// planCreate treats a name as taken if any provider has it.
func (p *planning) planCreate(step *plannedStep) {
	if provider := p.surveyed(step.machine); provider.GetError() != "" {
		step.refuse("provider %s: %s", provider.GetAlias(), provider.GetError())
		return
	}
	holders := p.named[step.GetName()]
	if len(holders) == 0 {
		step.Kind = pb.StepKind_STEP_KIND_CREATE
		return
	}
	holder := holders[0] // The recorded one comes first.
	step.Existing = holder
	name, phase, fromMap := step.GetName(), holder.GetPhase(), p.request.GetMap() != nil
	unfinished := phase == pb.Phase_PHASE_FAILED && holder.GetFailure().GetPhase() != bus.PhaseName(pb.Phase_PHASE_ADOPTING) ||
		phase == pb.Phase_PHASE_CREATED && holder.GetGone()
	switch {
	case phase == pb.Phase_PHASE_DESTROYING:
		step.refuse("%s is being destroyed: try again when that has ended", name)
	case isRecorded(holder) && !bus.Final(phase) && fromMap:
		step.Kind, step.Operation = pb.StepKind_STEP_KIND_JOIN, holder.GetOperation()
	case isRecorded(holder) && !bus.Final(phase):
		step.refuse("%[1]s is being created already: follow it with `natron events 'salt/cloud/%[1]s/*'`, or cancel it with `natron cloud -d %[1]s`", name)
	case holder.GetFailure().GetPhase() == bus.PhaseName(pb.Phase_PHASE_DESTROYING), holder.GetGone() && !unfinished:
		step.refuse("part of an earlier %[1]s remains: remove it with `natron cloud -d %[1]s`", name)
	case unfinished && (holder.GetProvider() != step.GetProvider() || holder.GetDriver() != step.GetDriver()):
		step.refuse("an earlier create of %[1]s used provider %[2]s: finish it there, or remove it with `natron cloud -d %[1]s`", name, holder.GetProvider())
	case unfinished:
		step.Kind = pb.StepKind_STEP_KIND_CREATE
	case fromMap:
		step.Reason = alreadyRunning
	default:
		step.refuse("%s already exists under %s:%s", name, holder.GetProvider(), holder.GetDriver())
	}
}

func (p *planning) planAdoptions(chosen []config.Machine) error {
	var machines []config.Machine
	for _, machine := range chosen {
		step := p.addStep(machine)
		if holders := p.named[machine.Name]; len(holders) > 0 && isRecorded(holders[0]) {
			if step.Existing, step.Reason = holders[0], "Already managed."; holders[0].GetPhase() == pb.Phase_PHASE_FAILED {
				step.refuse("the last operation on %s failed: %s", machine.Name, holders[0].GetFailure().GetCause())
			}
			continue
		}
		if !p.surveyed(machine).GetExisting() {
			if step.Existing = p.findOne(step); step.GetExisting() == nil {
				step.Kind = pb.StepKind_STEP_KIND_REFUSED
				continue
			}
			step.Name = step.GetExisting().GetName()
			step.Provider, step.Driver = cmp.Or(machine.Provider, step.GetExisting().GetProvider()), step.GetExisting().GetDriver()
		}
		if p.request.GetMap() == nil {
			var err error
			if step.machine, err = p.machine(step.GetName(), step.GetProvider()+":"+step.GetDriver()); err != nil {
				return err
			}
		}
		step.Kind = pb.StepKind_STEP_KIND_ADOPT
		machines = append(machines, step.machine)
	}
	return checkNames(machines)
}

func (p *planning) planDestroys(chosen []config.Machine) {
	taken := map[*pb.Listed]bool{}
	for _, machine := range chosen {
		step := p.addStep(machine)
		switch found := p.findOne(step); {
		case found == nil:
		case taken[found]:
			step.Reason = "Named twice."
		case p.request.GetGoal() == pb.Goal_GOAL_FIND:
			step.Kind, step.Existing, taken[found] = pb.StepKind_STEP_KIND_FOUND, found, true
		default:
			taken[found] = true
			step.destroy(found)
		}
	}
}

func (s *plannedStep) destroy(machine *pb.Listed) {
	s.Kind, s.Existing = pb.StepKind_STEP_KIND_DESTROY, machine
	s.Profile, s.Provider, s.Driver = machine.GetProfile(), machine.GetProvider(), machine.GetDriver()
	if machine.GetPhase() == pb.Phase_PHASE_DESTROYING {
		s.Kind, s.Operation = pb.StepKind_STEP_KIND_JOIN, machine.GetOperation()
	}
}

// findOne returns the one machine that a step names. Otherwise it gives the step its reason.
func (p *planning) findOne(step *plannedStep) *pb.Listed {
	found := p.find(step.machine)
	if len(found) == 1 {
		return found[0]
	}
	if len(found) > 1 {
		var choices []string
		for _, machine := range found {
			choices = append(choices, fmt.Sprintf("%s on %s", cmp.Or(machine.GetInstance().GetId(), "one"), machine.GetProvider()))
		}
		step.refuse("the name fits %d machines (%s): give the id of one in its place, or narrow it with --provider", len(found), strings.Join(choices, ", "))
		return nil
	}
	// A listing that failed is no proof that the machine is not there.
	providers := p.survey.GetProviders()
	if i := slices.IndexFunc(providers, func(provider *pb.SurveyedProvider) bool {
		return provider.GetError() != "" && (provider.GetAlias() == step.GetProvider() || step.GetProvider() == "" && !provider.GetUnsupported())
	}); i >= 0 {
		step.refuse("%s", unlisted(providers[i]))
	} else if others := p.named[step.GetName()]; len(others) > 0 {
		step.Reason = fmt.Sprintf("No such machine on %s; the one on %s was left alone.", step.GetProvider(), others[0].GetProvider())
	} else {
		step.Reason = "No such machine."
	}
	return nil
}
