package cloud

import (
	"cmp"
	"context"
	"errors"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/cloud/config"
	pb "github.com/natron-fleet/natron/proto"
)

// defaultPoolSize is how many operations of one request run at once, unless pool_size says otherwise.
const defaultPoolSize = 100

const cancelledCause = "cancelled by a destroy"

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
	agreed := map[string]*pb.Step{}
	for _, step := range request.GetAgreed().GetSteps() {
		agreed[step.GetName()] = step
	}
	var (
		pool     = newID()
		started  = map[string]string{}
		previous *pb.Predecessor
		pooled   []*pb.Predecessor
	)
	for _, step := range work.steps {
		operation := &pb.Operation{Id: newID(), User: string(user), Pool: pool, PoolSize: cmp.Or(max(work.global.PoolSize, 0), defaultPoolSize)}
		operation.Depth = origin.GetDepth()
		// A worker counts only its own share of a pool, so among several each place in it is handed on.
		if place := len(pooled) - int(operation.GetPoolSize()); place >= 0 && p.Worker.Sharing != nil {
			operation.After = pooled[place : place+1 : place+1]
		}
		switch kind := step.GetKind(); {
		case kind == pb.StepKind_STEP_KIND_JOIN:
			started[step.GetName()] = step.GetOperation()
			continue
		case kind != pb.StepKind_STEP_KIND_CREATE && kind != pb.StepKind_STEP_KIND_ADOPT && kind != pb.StepKind_STEP_KIND_DESTROY:
			continue
		case request.GetAgreed() != nil && !sameStep(step.Step, agreed[step.GetName()]):
			err = errChanged
		case kind == pb.StepKind_STEP_KIND_DESTROY:
			err = p.startDestroy(ctx, step, operation)
		default:
			operation.After = append(operation.GetAfter(), predecessors(step, started, previous)...)
			if err = p.startCreate(ctx, step, operation); err == nil && !request.GetParallel() && !work.global.Parallel {
				previous = &pb.Predecessor{Name: step.GetName(), Operation: operation.GetId()}
			}
		}
		// Even a step that did not start is waited for, so that what requires it is skipped.
		started[step.GetName()] = operation.GetId()
		if err != nil {
			step.refuse("%v", err)
		} else {
			step.Operation = operation.GetId()
			pooled = append(pooled, &pb.Predecessor{Name: step.GetName(), Operation: operation.GetId()})
		}
	}
	return work.result(), nil
}

var errChanged = errors.New("another request has just changed this machine, so nothing was done: look with `natron cloud -Q`, and try again")

// sameStep reports whether a step does to the same machine what the user agreed to.
func sameStep(step, agreed *pb.Step) bool {
	now, then := step.GetExisting(), agreed.GetExisting()
	return step.GetKind() == agreed.GetKind() && step.GetProvider() == agreed.GetProvider() && now.GetCreateId() == then.GetCreateId() &&
		(isRecorded(now) || now.GetInstance().GetId() == then.GetInstance().GetId())
}

func predecessors(step *plannedStep, started map[string]string, previous *pb.Predecessor) []*pb.Predecessor {
	var after []*pb.Predecessor
	if previous != nil {
		after = append(after, previous)
	}
	for _, name := range step.machine.Requires {
		if operation, ok := started[name]; ok && step.GetKind() == pb.StepKind_STEP_KIND_CREATE {
			after = append(after, &pb.Predecessor{Name: name, Operation: operation, Required: true})
		}
	}
	return after
}

// startCreate starts a create, the rerun of one, or an adoption.
func (p *Planner) startCreate(ctx context.Context, step *plannedStep, operation *pb.Operation) error {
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
func (p *Planner) startDestroy(ctx context.Context, step *plannedStep, operation *pb.Operation) error {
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
			record.Failure = failureOf(record.Machine, cancelledCause)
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
func (p *Planner) recordToDestroy(ctx context.Context, machine *pb.Listed) (*Record, error) {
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
	files, err := config.Load(p.ConfigDir)
	if err != nil {
		return nil, err
	}
	configured, err := files.Machine(strangerRequest(name, machine))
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
