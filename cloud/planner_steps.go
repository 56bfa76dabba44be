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
	step.Existing = holders[0] // The recorded one comes first.
	p.planOverHolder(step, step.GetExisting())
}

// planOverHolder plans a create whose name is in use.
func (p *planning) planOverHolder(step *plannedStep, holder *pb.Listed) {
	name, fromMap := step.GetName(), p.request.GetMap() != nil
	underWay := isRecorded(holder) && !bus.Final(holder.GetPhase())
	switch {
	case bus.Held(holder.GetFailure()):
		step.refuse("%s", holder.GetFailure().GetCause())
	case holder.GetPhase() == pb.Phase_PHASE_DESTROYING:
		step.refuse("%s is being destroyed: try again when that has ended", name)
	case underWay && fromMap:
		step.Kind, step.Operation = pb.StepKind_STEP_KIND_JOIN, holder.GetOperation()
	case underWay:
		step.refuse("%[1]s is being created already: follow it with `natron events 'salt/cloud/%[1]s/*'`, or cancel it with `natron cloud -d %[1]s`", name)
	case failedIn(holder, pb.Phase_PHASE_DESTROYING), holder.GetGone() && !unfinished(holder):
		step.refuse("part of an earlier %[1]s remains: remove it with `natron cloud -d %[1]s`", name)
	case unfinished(holder) && (holder.GetProvider() != step.GetProvider() || holder.GetDriver() != step.GetDriver()):
		step.refuse("an earlier create of %[1]s used provider %[2]s: finish it there, or remove it with `natron cloud -d %[1]s`", name, holder.GetProvider())
	case unfinished(holder):
		step.Kind = pb.StepKind_STEP_KIND_CREATE
	case fromMap:
		step.Reason = alreadyRunning
	default:
		step.refuse("%s already exists under %s:%s", name, holder.GetProvider(), holder.GetDriver())
	}
}

func failedIn(machine *pb.Listed, phase pb.Phase) bool {
	return machine.GetFailure().GetPhase() == bus.PhaseName(phase)
}

// unfinished reports whether a create would take up a record: its own failed, or its server has gone or been replaced.
func unfinished(machine *pb.Listed) bool {
	if machine.GetPhase() == pb.Phase_PHASE_FAILED {
		return !failedIn(machine, pb.Phase_PHASE_ADOPTING)
	}
	return machine.GetPhase() == pb.Phase_PHASE_CREATED && (machine.GetGone() || isReplaced(machine))
}

func (p *planning) planAdoptions(chosen []config.Machine) (err error) {
	var machines []config.Machine
	for _, machine := range chosen {
		step := p.addStep(machine)
		if p.planAdoption(step); step.GetKind() != pb.StepKind_STEP_KIND_ADOPT {
			continue
		}
		// Only now is it known which name and provider the settings are for.
		if p.request.GetMap() == nil {
			profile := cmp.Or(p.request.GetProfile(), step.GetExisting().GetSeenThrough())
			if step.machine, err = p.machine(step.GetName(), profile, step.GetProvider()+":"+step.GetDriver()); err != nil {
				return err
			}
		}
		machines = append(machines, step.machine)
	}
	return checkNames(machines)
}

func (p *planning) planAdoption(step *plannedStep) {
	if holders := p.named[step.GetName()]; len(holders) > 0 && isRecorded(holders[0]) {
		step.Existing = holders[0]
	} else if p.surveyed(step.machine).GetExisting() {
		step.Kind = pb.StepKind_STEP_KIND_ADOPT
		return
	} else {
		step.Existing = p.findOne(step)
	}
	switch found := step.GetExisting(); {
	case found == nil:
		step.Kind = pb.StepKind_STEP_KIND_REFUSED
	case !isRecorded(found) && isRecorded(p.named[found.GetName()][0]):
		step.refuse("its name, %s, is that of a machine which Natron manages: rename it at the provider", found.GetName())
	case !isRecorded(found), failedIn(found, pb.Phase_PHASE_ADOPTING):
		step.Kind, step.Name = pb.StepKind_STEP_KIND_ADOPT, found.GetName()
		step.Provider, step.Driver = cmp.Or(step.GetProvider(), found.GetProvider()), found.GetDriver()
	case found.GetPhase() == pb.Phase_PHASE_FAILED:
		step.refuse("the last operation on %s failed: %s", found.GetName(), found.GetFailure().GetCause())
	case bus.Held(found.GetFailure()):
		step.refuse("%s", found.GetFailure().GetCause())
	case found.GetPhase() == pb.Phase_PHASE_ADOPTING:
		step.Kind, step.Operation = pb.StepKind_STEP_KIND_JOIN, found.GetOperation()
	default:
		step.Reason = "Already managed."
	}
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
			if key := p.strangersKey(found.GetName()); key != nil && !isRecorded(found) {
				found.MinionId = key.GetId()
			}
		}
	}
}

func (s *plannedStep) destroy(machine *pb.Listed) {
	s.Kind, s.Existing = pb.StepKind_STEP_KIND_DESTROY, machine
	s.Profile, s.Provider, s.Driver = machine.GetProfile(), machine.GetProvider(), machine.GetDriver()
	if machine.GetPhase() == pb.Phase_PHASE_DESTROYING {
		s.Kind, s.Operation = pb.StepKind_STEP_KIND_JOIN, machine.GetOperation()
		if bus.Held(machine.GetFailure()) {
			s.Operation = ""
			s.refuse("%s", machine.GetFailure().GetCause())
		}
	}
}

// confine keeps a reaction's destroys to what this installation made or adopted, and away from a later
// machine with the name that its event was about.
func (p *planning) confine(origin *pb.Origin) {
	for _, step := range p.steps {
		switch machine := step.GetExisting(); {
		case step.GetKind() != pb.StepKind_STEP_KIND_DESTROY:
		case !isRecorded(machine):
			step.refuse("a reaction destroys only what Natron made or adopted: adopt %[1]s, or run `natron cloud -d %[1]s`", step.GetName())
		case p.isSuccessor(machine, origin):
			step.refuse("%s was left alone: the event was about an earlier machine of that name", step.GetName())
		}
	}
}

func (p *planning) isSuccessor(machine *pb.Listed, origin *pb.Origin) bool {
	switch about := []string{origin.GetMachine(), origin.GetMinion()}; {
	case !slices.Contains(about, machine.GetName()) && !slices.Contains(about, cmp.Or(machine.GetMinionId(), machine.GetName())):
		return false
	case origin.GetCreateId() != "":
		return origin.GetCreateId() != machine.GetCreateId()
	}
	key := p.Key(machine.GetMinionId())
	return key == nil || bus.OriginAt(key, 0).GetFingerprint() != origin.GetFingerprint()
}

// strangersKey returns the key of a name, unless that belongs to a machine on record.
func (p *Planner) strangersKey(name string) *pb.MinionKey {
	if key := p.Key(name); key.GetCreateId() == "" {
		return key
	}
	return nil
}

// findOne returns the one machine that a step names. Otherwise it gives the step its reason.
func (p *planning) findOne(step *plannedStep) *pb.Listed {
	found, others := p.find(step.machine), p.named[step.GetName()]
	switch unseen := p.unlistedFor(step); {
	case len(found) > 1:
		var choices []string
		for _, machine := range found {
			choices = append(choices, fmt.Sprintf("%s on %s", cmp.Or(machine.GetInstance().GetId(), "one"), machine.GetProvider()))
		}
		step.refuse("the name fits %d machines (%s): give the id of one in its place, or narrow it with --provider", len(found), strings.Join(choices, ", "))
	case len(found) == 1 && (unseen == nil || isRecorded(found[0]) || step.GetProvider() != ""):
		return found[0]
	case len(found) == 1:
		step.refuse("the name may fit a second machine, since %s; to mean the one that was found, add --provider %s", unlisted(unseen), found[0].GetProvider())
	case unseen != nil:
		step.refuse("%s", unlisted(unseen))
	case len(others) > 0:
		step.Reason = fmt.Sprintf("No such machine on %s; the one on %s was left alone.", step.GetProvider(), others[0].GetProvider())
	default:
		step.Reason = "No such machine."
	}
	return nil
}

// unlistedFor returns a provider that may hold a step's machine and could not be listed, or nil.
func (p *planning) unlistedFor(step *plannedStep) *pb.SurveyedProvider {
	for _, provider := range p.survey.GetProviders() {
		if provider.GetError() != "" && (provider.GetAlias() == step.GetProvider() || step.GetProvider() == "" && !provider.GetUnsupported()) {
			return provider
		}
	}
	return nil
}
