package cloud

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/cloud/config"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Planner is the master's part: it turns requests into steps, and steps into operations. Whatever
// needs a provider's credentials, it asks of a worker.
type Planner struct {
	// Worker is the master's own. It reads the cloud files, and asks others about providers that it does not take.
	Worker  *Worker
	Records *Records
	Sealer  Sealer
	// Key returns the accepted key of a minion, or nil.
	Key func(id string) *pb.MinionKey
}

// planning is one request being worked out.
type planning struct {
	*Planner
	request *pb.CloudRequest
	files   *config.Files
	global  globalOptions
	survey  *pb.Survey
	// The survey's machines, by name and by their provider's id.
	named, numbered map[string][]*pb.Listed
	steps           []*plannedStep
	warnings        []string
}

type globalOptions struct {
	PoolSize int32 `salt:"pool_size"`
	Parallel bool  `salt:"parallel"`
	HardMaps bool  `salt:"enable_hard_maps"`
}

// plannedStep is a step with what it takes to apply it.
type plannedStep struct {
	*pb.Step
	machine config.Machine
}

func (s *plannedStep) refuse(format string, args ...any) {
	s.Kind, s.Reason = pb.StepKind_STEP_KIND_REFUSED, wireText(fmt.Sprintf(format, args...))
}

func usage(format string, args ...any) error {
	return rpc.Errorf(pb.ErrorCode_ERROR_CODE_USAGE, format, args...)
}

// Plan says what a request would do, and changes nothing.
func (p *Planner) Plan(ctx context.Context, _ bus.Principal, request *pb.CloudRequest) (*pb.CloudPlan, error) {
	work, err := p.plan(ctx, request)
	if err != nil {
		return nil, err
	}
	if request.GetResolve() {
		work.resolve(ctx)
	}
	return work.result(), nil
}

func (p *Planner) plan(ctx context.Context, request *pb.CloudRequest) (*planning, error) {
	files, err := p.Worker.loadFiles()
	if err != nil {
		return nil, err
	}
	work := &planning{Planner: p, request: request, files: files, warnings: files.Warnings()}
	if err := value.Decode(files.Global(), &work.global); err != nil {
		return nil, err
	}
	if err := work.checkRequest(); err != nil {
		return nil, err
	}
	chosen, err := work.machines()
	if err != nil {
		return nil, err
	}
	if err := work.takeSurvey(ctx); err != nil {
		return nil, err
	}
	switch request.GetGoal() {
	case pb.Goal_GOAL_CREATE:
		err = work.planCreates(chosen)
	case pb.Goal_GOAL_ADOPT:
		err = work.planAdoptions(chosen)
	case pb.Goal_GOAL_DESTROY, pb.Goal_GOAL_FIND:
		work.planDestroys(chosen)
	default:
		err = usage("the request has no goal")
	}
	if err == nil && !forAdmin(ctx) {
		err = work.checkOperator(chosen)
	}
	return work, err
}

// checkRequest refuses a request with a part that would be passed over, since what was then done
// might be more than was meant.
func (p *planning) checkRequest() error {
	r := p.request
	overrides := len(r.GetOverrides().GetEntries()) > 0
	switch {
	case r.GetHard() && r.GetGoal() != pb.Goal_GOAL_CREATE:
		return usage("--hard belongs to a map that creates; leave it out here")
	case r.GetHard() && (!p.global.HardMaps || r.GetMap() == nil):
		return errors.New("--hard destroys every machine that a map leaves out, so it needs a map, and enable_hard_maps: True in the cloud file")
	case r.GetHard() && len(r.GetNames()) > 0:
		return usage("--hard applies to a whole map, so give no names beside it")
	case r.GetMap() != nil && (r.GetProfile() != "" || r.GetProvider() != "" || overrides):
		return usage("a map names its own profiles, providers and settings, so give no -p, --provider or SETTING=VALUE beside it")
	case overrides && r.GetGoal() == pb.Goal_GOAL_DESTROY:
		return usage("a destroy takes no settings; narrow a name with --provider, or give the machine's id")
	case overrides && r.GetGoal() == pb.Goal_GOAL_FIND:
		p.warnings = append(p.warnings, "no action takes arguments, so those given are not used")
	}
	return nil
}

// machines returns those that the request is about. One that is only named has no settings.
func (p *planning) machines() (chosen []config.Machine, err error) {
	request := p.request
	names := map[string]bool{}
	for _, name := range request.GetNames() {
		if names[name] {
			continue
		}
		names[name] = true
		machine := config.Machine{Name: name}
		if request.GetMap() == nil && (request.GetGoal() == pb.Goal_GOAL_CREATE || request.GetProfile() != "") {
			machine, err = p.machine(name, request.GetProfile(), request.GetProvider())
		} else if request.GetProvider() != "" {
			var provider config.Provider
			provider, err = p.files.Provider(request.GetProvider())
			machine.Provider, machine.Driver = provider.Alias, provider.Driver
		}
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, machine)
	}
	if request.GetMap() == nil {
		if len(chosen) == 0 {
			return nil, usage("name at least one machine")
		}
		return chosen, nil
	}
	if chosen, err = readMap(p.files, request.GetMap(), value.MapFromProto(request.GetDefaults())); err != nil || len(names) == 0 {
		return chosen, err
	}
	chosen = slices.DeleteFunc(chosen, func(m config.Machine) bool { return !names[m.Name] })
	for _, machine := range chosen {
		delete(names, machine.Name)
	}
	for name := range names {
		return nil, usage("%s lists no machine %q", request.GetMap().GetName(), name)
	}
	return chosen, nil
}

func (p *planning) machine(name, profile, provider string) (config.Machine, error) {
	return p.files.Machine(config.Request{
		Name: name, Profile: profile, Provider: provider,
		Defaults: value.MapFromProto(p.request.GetDefaults()), Overrides: value.MapFromProto(p.request.GetOverrides()),
	})
}

func readMap(files *config.Files, file *pb.MapFile, defaults *value.Map) ([]config.Machine, error) {
	machines, err := files.Map(file.GetName(), file.GetText(), defaults)
	if errors.Is(err, config.ErrRequires) {
		return nil, usage("%v", err)
	}
	return machines, err
}

func (p *planning) takeSurvey(ctx context.Context) (err error) {
	if p.survey, err = p.Worker.survey(ctx, p.files, &pb.SurveyRequest{Details: p.request.GetGoal() == pb.Goal_GOAL_FIND}); err != nil {
		return err
	}
	p.index()
	for _, provider := range p.survey.GetProviders() {
		if provider.GetError() != "" && !provider.GetUnsupported() {
			p.warnings = append(p.warnings, unlisted(provider))
		}
	}
	return nil
}

// index leaves out strangers that are on their way out, which neither block nor hide a name.
func (p *planning) index() {
	p.named, p.numbered = map[string][]*pb.Listed{}, map[string][]*pb.Listed{}
	for _, machine := range p.survey.GetMachines() {
		if instance := machine.GetInstance(); isRecorded(machine) || instance.GetState() != pb.InstanceState_INSTANCE_STATE_TERMINATING {
			p.named[machine.GetName()] = append(p.named[machine.GetName()], machine)
			p.numbered[instance.GetId()] = append(p.numbered[instance.GetId()], machine)
		}
	}
	delete(p.numbered, "")
}

// find returns the machines that have a name, or else that id, on its provider if it has one.
func (p *planning) find(wanted config.Machine) []*pb.Listed {
	found := p.named[wanted.Name]
	if len(found) == 0 && p.request.GetMap() == nil {
		found = p.numbered[wanted.Name]
	}
	return slices.DeleteFunc(slices.Clone(found), func(machine *pb.Listed) bool {
		return wanted.Provider != "" && (!reachedBy(machine, wanted.Provider) || machine.GetDriver() != wanted.Driver)
	})
}

func unlisted(provider *pb.SurveyedProvider) string {
	return fmt.Sprintf("the machines of provider %s could not be listed: %s", provider.GetAlias(), provider.GetError())
}

func isRecorded(machine *pb.Listed) bool { return machine.GetCreateId() != "" }

// surveyed returns what the survey says of the account that a machine goes to, or nil.
func (p *planning) surveyed(machine config.Machine) (found *pb.SurveyedProvider) {
	for _, provider := range p.survey.GetProviders() {
		if provider.GetAlias() == machine.Provider && provider.GetDriver() == machine.Driver &&
			(found == nil || slices.Contains(provider.GetProfiles(), machine.Profile)) {
			found = provider
		}
	}
	return found
}

func (p *planning) addStep(machine config.Machine) *plannedStep {
	step := &plannedStep{&pb.Step{Name: machine.Name, Profile: machine.Profile, Provider: machine.Provider, Driver: machine.Driver}, machine}
	p.steps = append(p.steps, step)
	return step
}

// resolve has a worker check each create, and shows the settings that it would use.
func (p *planning) resolve(ctx context.Context) {
	sideBySide(p.steps, func(step *plannedStep) {
		if step.GetKind() != pb.StepKind_STEP_KIND_CREATE {
			return
		}
		spec, err := specOf(step.machine, p.Sealer)
		if err == nil {
			step.Settings = value.SettingsToProto(plannedSettings(step.machine.Settings))
			step.Plan, err = p.Worker.resolve(ctx, p.files, spec)
		}
		if err != nil {
			step.refuse("%v", err)
		}
	})
}

func (p *planning) result() *pb.CloudPlan {
	plan := &pb.CloudPlan{Warnings: p.warnings}
	for _, step := range p.steps {
		plan.Steps = append(plan.Steps, step.Step)
	}
	return plan
}
