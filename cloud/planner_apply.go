package cloud

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	// defaultPoolSize is how many operations of one request run at once, unless pool_size says otherwise.
	defaultPoolSize = 100
	// largestWave bounds the operations that are recorded side by side.
	largestWave = 100
)

var errCancelled = codeCancelled.Mark(errors.New("cancelled by a destroy"))

// Apply plans a request and starts its operations, which then go on whatever becomes of the caller.
func (p *Planner) Apply(ctx context.Context, user bus.Principal, request *pb.CloudRequest) (*pb.CloudPlan, error) {
	work, err := p.plan(ctx, request)
	if err != nil {
		return nil, err
	}
	origin := bus.OriginOf(ctx)
	if origin != nil {
		work.confine(origin)
	}
	a := &applying{
		planning: work, agreed: map[string]*pb.Step{}, started: map[string]string{}, places: map[int]*pb.Predecessor{},
		common: &pb.Operation{User: string(user), Pool: newID(), PoolSize: cmp.Or(max(work.global.PoolSize, 0), defaultPoolSize), Depth: origin.GetDepth()},
	}
	for _, step := range request.GetAgreed().GetSteps() {
		a.agreed[step.GetName()] = step
	}
	for _, step := range work.steps {
		switch step.GetKind() {
		case pb.StepKind_STEP_KIND_JOIN:
			a.started[step.GetName()] = step.GetOperation()
		case pb.StepKind_STEP_KIND_CREATE, pb.StepKind_STEP_KIND_ADOPT, pb.StepKind_STEP_KIND_DESTROY:
			if !a.fitsWave(step) {
				a.startWave(ctx)
			}
			a.addToWave(step)
		default:
		}
	}
	a.startWave(ctx)
	return work.result(), nil
}

// applying starts a plan's steps in waves, whose records share writes. No step waits for one of its own
// wave, since a worker takes an operation that is not on record for one that has ended.
type applying struct {
	*planning
	// common is what all of the operations share.
	common *pb.Operation
	// agreed is by name, and so is started, which has the ids of operations.
	agreed  map[string]*pb.Step
	started map[string]string
	// previous is the last create, where they run one at a time.
	previous *pb.Predecessor
	// places has the last operation in each place of the pool. Steps get them in turn.
	places    map[int]*pb.Predecessor
	nextPlace int
	wave      []*start
}

type start struct {
	*plannedStep
	operation *pb.Operation
	place     int
	err       error
}

func (a *applying) runsInTurn(step *plannedStep) bool {
	return step.GetKind() != pb.StepKind_STEP_KIND_DESTROY && !a.request.GetParallel() && !a.global.Parallel
}

func (a *applying) fitsWave(step *plannedStep) bool {
	required := func(other *start) bool { return slices.Contains(step.machine.Requires, other.GetName()) }
	return len(a.wave) < min(int(a.common.GetPoolSize()), largestWave) && !a.runsInTurn(step) && !slices.ContainsFunc(a.wave, required)
}

func (a *applying) addToWave(step *plannedStep) {
	operation, place := proto.CloneOf(a.common), a.nextPlace
	operation.Id, a.nextPlace = newID(), (place+1)%int(operation.GetPoolSize())
	// A worker counts only its own share of a pool, so among several each place in it is handed on.
	if holder := a.places[place]; holder != nil && a.Worker.Sharing != nil {
		operation.After = append(operation.GetAfter(), holder)
	}
	if a.previous != nil && a.runsInTurn(step) {
		operation.After = append(operation.GetAfter(), a.previous)
	}
	for _, name := range step.machine.Requires {
		if required, ok := a.started[name]; ok && step.GetKind() == pb.StepKind_STEP_KIND_CREATE {
			operation.After = append(operation.GetAfter(), &pb.Predecessor{Name: name, Operation: required, Required: true})
		}
	}
	a.wave = append(a.wave, &start{plannedStep: step, operation: operation, place: place})
}

func (a *applying) startWave(ctx context.Context) {
	var starting sync.WaitGroup
	for _, s := range a.wave {
		starting.Go(func() { s.err = a.start(ctx, s.plannedStep, s.operation) })
	}
	starting.Wait()
	for _, s := range a.wave {
		// Even a step that did not start is waited for, so that what requires it is skipped.
		if a.started[s.GetName()] = s.operation.GetId(); s.err != nil {
			s.refuse("%v", s.err)
			continue
		}
		s.Operation = s.operation.GetId()
		a.places[s.place] = &pb.Predecessor{Name: s.GetName(), Operation: s.GetOperation()}
		if a.runsInTurn(s.plannedStep) {
			a.previous = a.places[s.place]
		}
	}
	a.wave = nil
}

func (a *applying) start(ctx context.Context, step *plannedStep, operation *pb.Operation) error {
	switch {
	case a.request.GetAgreed() != nil && !sameStep(step.Step, a.agreed[step.GetName()]):
		return errChanged
	case step.GetKind() == pb.StepKind_STEP_KIND_DESTROY:
		return a.startDestroy(ctx, step, operation)
	}
	return a.startCreate(ctx, step, operation)
}

var errChanged = errors.New("another request has just changed this machine, so nothing was done: look with `natron cloud -Q`, and try again")

// sameStep reports whether a step does to the same machine what the user agreed to.
func sameStep(step, agreed *pb.Step) bool {
	now, then := step.GetExisting(), agreed.GetExisting()
	return step.GetKind() == agreed.GetKind() && step.GetProvider() == agreed.GetProvider() && now.GetCreateId() == then.GetCreateId() &&
		(isRecorded(now) || now.GetInstance().GetId() == then.GetInstance().GetId())
}

// startCreate starts a create, the rerun of one, or an adoption.
func (p *planning) startCreate(ctx context.Context, step *plannedStep, operation *pb.Operation) error {
	record, err := p.Records.Load(ctx, step.GetName())
	if err != nil {
		return err
	}
	if record.GetOperation().GetId() != step.GetExisting().GetOperation() {
		return errChanged
	}
	if record.Spec, err = specOf(step.machine, p.Sealer); err != nil {
		return err
	}
	phase := pb.Phase_PHASE_CREATING
	if step.GetKind() == pb.StepKind_STEP_KIND_ADOPT {
		if phase = pb.Phase_PHASE_ADOPTING; !record.Exists() {
			record.takeOn(step.GetExisting())
		}
	}
	record.CreateId = cmp.Or(record.GetCreateId(), newID())
	if err = p.Records.open(ctx, record, record.begin(phase, operation)); errors.Is(err, errSuperseded) {
		return errChanged
	}
	return err
}

// takeOn records a machine that Natron did not make. An existing host has no listing.
func (r *Record) takeOn(stranger *pb.Listed) {
	r.CreateId, r.Adopted, r.Resources = newID(), true, stranger.GetResources()
	r.Plan = &pb.Plan{Zone: stranger.GetInstance().GetZone(), Resources: stranger.GetResources()}
	r.Instance = stranger.GetInstance()
}

// startDestroy takes the record over, from a create under way if need be.
func (p *planning) startDestroy(ctx context.Context, step *plannedStep, operation *pb.Operation) error {
	for {
		record, err := p.recordToDestroy(ctx, step.GetExisting())
		if err != nil {
			return err
		}
		if record.GetPhase() == pb.Phase_PHASE_DESTROYING {
			operation.Id = record.GetOperation().GetId()
			return nil
		}
		var events []announcement
		if record.GetOperation() != nil && record.UnderWay() {
			record.Failure = failureOf(record.Machine, errCancelled)
			record.Phase, record.Failure.CleanupOperation = pb.Phase_PHASE_FAILED, &operation.Id
			events = append(events, announce(record.Machine))
		}
		events = append(events, record.begin(pb.Phase_PHASE_DESTROYING, operation))
		// A worker's next step may get in first. Each create has only so many.
		if err := p.Records.open(ctx, record, events...); !errors.Is(err, errSuperseded) {
			return err
		}
	}
}

// recordToDestroy returns a machine's record, or makes one for a stranger.
func (p *planning) recordToDestroy(ctx context.Context, machine *pb.Listed) (*Record, error) {
	name := machine.GetName()
	record, err := p.Records.Load(ctx, name)
	if err != nil || isRecorded(machine) && record.GetCreateId() == machine.GetCreateId() {
		return record, err
	}
	if isRecorded(machine) {
		return nil, errChanged
	}
	server := serverOf(machine.GetResources())
	if record.Exists() && !holds(record.GetResources(), server) {
		// The name, with its events and its key, is another machine's.
		name = server.GetId()
		if record, err = p.Records.Load(ctx, name); err != nil {
			return nil, err
		}
	}
	if record.Exists() {
		return record, nil
	}
	configured, err := p.files.Machine(strangerRequest(name, machine))
	if err != nil {
		return nil, err
	}
	record.takeOn(machine)
	if key := p.strangersKey(name); key != nil {
		record.MinionId, record.MinionKey = name, key.GetPublicKey()
	}
	record.Spec, err = specOf(configured, p.Sealer)
	return record, err
}
