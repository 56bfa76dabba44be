package cloud

import (
	"context"
	"errors"

	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/cloud/config"
	pb "github.com/natron-fleet/natron/proto"
)

// operation is one create, adoption or destroy, as one worker carries it out. Everything that must
// survive a crash is in the record; the other fields are worked out again on a resume.
type operation struct {
	*Worker
	record *Record
	log    *zap.Logger

	files    *config.Files
	machine  config.Machine
	provider provider
	// address is where the machine is reached by SSH.
	address string
	// notices go out with the next event.
	notices []string
}

// interruption is a failure of Natron's own store. It is no verdict on the machine, so the
// operation is resumed and not failed.
type interruption struct{ error }

func (i interruption) Unwrap() error { return i.error }

func (o *operation) run(ctx context.Context) error {
	err := o.takeTurn(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if _, interrupted := errors.AsType[interruption](err); err == nil || interrupted || streams.IsPassing(err) || rpc.IsOutage(err) {
		return err
	}
	return o.fail(ctx, err)
}

func (o *operation) takeTurn(ctx context.Context) error {
	if err := o.barred(o.record.GetSpec()); err != nil {
		return err
	}
	leave, err := o.awaitTurn(ctx)
	defer leave()
	if err != nil {
		return err
	}
	if o.files, err = o.loadFiles(); err != nil {
		return err
	}
	if o.record.GetPhase() == pb.Phase_PHASE_DESTROYING {
		return o.destroy(ctx)
	}
	return (&creation{operation: o}).create(ctx)
}

// save stores the record. It is also how a worker claims one: an earlier holder's next save fails.
func (o *operation) save(ctx context.Context, events ...announcement) error {
	if err := o.Records.commit(ctx, o.record, events...); err != nil {
		return interruption{err}
	}
	return nil
}

// enter moves on to a phase and announces it. A resumed operation passes through earlier phases quietly.
func (o *operation) enter(ctx context.Context, phase pb.Phase) error {
	if phase <= o.record.GetPhase() {
		return o.save(ctx)
	}
	return o.save(ctx, o.reach(phase))
}

// reach sets the record's phase and returns the event for it.
func (o *operation) reach(phase pb.Phase) announcement {
	o.record.Phase = phase
	if bus.Final(phase) {
		o.record.Spec.Sealed = nil
	}
	event := announce(o.record.Machine)
	event.IpAddress, event.Notices, o.notices = optional(o.address), o.notices, nil
	o.log.Info(bus.PhaseName(phase), zap.Strings("notices", event.GetNotices()))
	return event
}

// notice tells the user something that is no failure.
func (o *operation) notice(texts ...string) {
	for _, text := range texts {
		o.notices = append(o.notices, wireText(text))
	}
}

// forget empties the record. What is stored in its place expires, and until then still fences writers.
func (o *operation) forget() {
	o.record.Machine = &pb.Machine{Spec: &pb.Spec{Name: o.record.GetSpec().GetName()}}
}

// fail ends the operation. A create keeps its machine and loses its key, or with on_failure: destroy
// loses both; a minion that has connected loses neither.
func (o *operation) fail(ctx context.Context, cause error) error {
	phase := o.record.GetPhase()
	destroying, connected := phase == pb.Phase_PHASE_DESTROYING, false
	if key := o.ownKey(); key != nil && !destroying {
		if connected = o.Fleet.Ping(ctx, key) == nil; !connected {
			// To a worker that has been displaced and cut off, its successor's minion looks dead too.
			if err := o.save(ctx); err != nil {
				return err
			}
			if err := o.Fleet.Revoke(ctx, key); err != nil {
				return err
			}
		}
	}
	o.record.Failure = failureOf(o.record.Machine, cause)
	o.log.Warn("operation failed", zap.String("phase", bus.PhaseName(phase)), zap.Error(cause))
	cleanUp := o.provider.options.OnFailure == onFailureDestroy && len(o.record.GetFailure().GetRemaining()) > 0 &&
		!destroying && !connected && !o.record.GetAdopted()
	if cleanUp {
		o.record.Failure.CleanupOperation = new(newID())
	}
	sealed := o.record.GetSpec().GetSealed()
	events := []announcement{o.reach(pb.Phase_PHASE_FAILED)}
	switch {
	case cleanUp:
		id := o.record.GetFailure().GetCleanupOperation()
		o.record.Spec.Sealed = sealed
		events = append(events, o.record.begin(pb.Phase_PHASE_DESTROYING, &pb.Operation{Id: id, Pool: id, User: o.record.GetOperation().GetUser(), Depth: o.record.GetOperation().GetDepth()}))
	case o.record.GetPlan() == nil && !destroying, phase == pb.Phase_PHASE_ADOPTING && !connected:
		// Nothing was made, so there is nothing to finish or remove.
		o.forget()
	}
	return o.save(ctx, events...)
}

// begin opens an operation on a record, and returns the event that hands it to a worker.
func (r *Record) begin(phase pb.Phase, operation *pb.Operation) announcement {
	operation.Started = timestamppb.Now()
	r.Phase, r.Operation, r.Failure = phase, operation, nil
	return announce(r.Machine)
}

// ownKey returns the accepted key of this machine's minion, or nil.
func (o *operation) ownKey() *pb.MinionKey {
	key := o.Fleet.Key(o.record.GetMinionId())
	if key != nil && (key.GetCreateId() == o.record.GetCreateId() || key.GetPublicKey() == o.record.GetMinionKey()) {
		return key
	}
	return nil
}

func (o *operation) owner() Owner {
	return Owner{Installation: o.Secrets.InstallationID(), CreateID: o.record.GetCreateId()}
}
