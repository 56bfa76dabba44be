package cloud

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/cloud/config"
	"github.com/natron-fleet/natron/internal/glob"
	pb "github.com/natron-fleet/natron/proto"
)

// Hold marks the unfinished among stored records as held. No worker takes them, since the events
// that opened their operations are not restored.
func Hold(stored map[string][]byte) error {
	for name, data := range stored {
		record := &Record{Machine: &pb.Machine{}}
		err := proto.Unmarshal(data, record.Machine)
		if err == nil && record.UnderWay() {
			record.Failure = bus.HeldFailure(record.GetSpec().GetName(), record.GetPhase())
			stored[name], err = proto.Marshal(record.Machine)
		}
		if err != nil {
			return fmt.Errorf("the record of %s: %w", name, err)
		}
	}
	return nil
}

// Held returns the records whose operations wait for an operator, sorted by name.
func (r *Records) Held(ctx context.Context) (held []*Record, err error) {
	records, err := r.All(ctx)
	for _, name := range slices.Sorted(maps.Keys(records)) {
		if bus.Held(records[name].GetFailure()) {
			held = append(held, records[name])
		}
	}
	return held, err
}

// Differences says, a line each, where the records and the providers disagree, and what to do about it.
func (w *Worker) Differences(ctx context.Context) ([]string, error) {
	files, err := w.loadFiles()
	if err != nil {
		return nil, err
	}
	survey, err := w.survey(ctx, files, &pb.SurveyRequest{Leftovers: true})
	if err != nil {
		return nil, err
	}
	var lines []string
	unrecorded, known := map[string]bool{}, map[string]bool{}
	for _, provider := range survey.GetProviders() {
		if known[provider.GetAlias()] = true; provider.GetError() != "" {
			lines = append(lines, unlisted(provider))
		}
	}
	for _, machine := range survey.GetMachines() {
		switch instance, name := machine.GetInstance(), machine.GetName(); {
		case !known[machine.GetProvider()]:
			known[machine.GetProvider()] = true
			lines = append(lines, fmt.Sprintf("provider %s has machines on record, and is not in the cloud files: put those back", machine.GetProvider()))
		case machine.GetGone():
			lines = append(lines, fmt.Sprintf("%s is on record, and gone from %s: `natron cloud -d %[1]s` removes its record and key", name, machine.GetProvider()))
		case isReplaced(machine):
			lines = append(lines, fmt.Sprintf("%s has a newer server (%s on %s) than its record: run its create again, which takes that one up", name, instance.GetId(), machine.GetProvider()))
		case !isRecorded(machine) && instance.GetInstallation() == w.Secrets.InstallationID() && instance.GetState() != pb.InstanceState_INSTANCE_STATE_TERMINATING:
			unrecorded[instance.GetCreateId()] = true
			lines = append(lines, fmt.Sprintf("%s (%s on %s) was made by this installation, and has no record: `natron cloud --adopt %[2]s` takes it back",
				name, instance.GetId(), machine.GetProvider()))
		}
	}
	for _, leftover := range survey.GetLeftovers() {
		if resource := leftover.GetResource(); resource.GetKind() != pb.ResourceKind_RESOURCE_KIND_SERVER || !unrecorded[resource.GetCreateId()] {
			lines = append(lines, fmt.Sprintf("%s on %s is on no machine's record, and may be billed", resource.Describe(), leftover.GetProvider()))
		}
	}
	return lines, nil
}

// DecideHeld confirms or drops held operations. It does nothing unless each glob fits one.
func (p *Planner) DecideHeld(ctx context.Context, _ bus.Principal, decision *pb.HeldDecision) (*pb.HeldOutcomes, error) {
	held, err := p.Records.Held(ctx)
	if err != nil {
		return nil, err
	}
	chosen := map[*Record]bool{}
	for _, pattern := range decision.GetNames() {
		fits := false
		for _, record := range held {
			if glob.Match(pattern, record.GetSpec().GetName()) {
				chosen[record], fits = true, true
			}
		}
		if !fits {
			return nil, usage("no held machine is named %q: `natron cloud -Q` shows those that are", pattern)
		}
	}
	d := &deciding{Planner: p, drop: decision.GetDrop(), chosen: chosen, held: map[string]*Record{}, outcomes: map[*Record]error{}}
	for _, record := range held {
		d.held[record.GetOperation().GetId()] = record
	}
	reply := &pb.HeldOutcomes{}
	for _, record := range slices.DeleteFunc(held, func(r *Record) bool { return !chosen[r] }) {
		outcome := &pb.HeldOutcome{Name: record.GetSpec().GetName()}
		if err := d.outcome(ctx, record); err != nil {
			outcome.Refusal = wireText(err.Error())
		}
		reply.Outcomes = append(reply.Outcomes, outcome)
	}
	return reply, nil
}

// deciding is one decision being carried out.
type deciding struct {
	*Planner
	drop   bool
	chosen map[*Record]bool
	// held has every held record, by its operation.
	held     map[string]*Record
	outcomes map[*Record]error
}

// outcome decides on a record once.
func (d *deciding) outcome(ctx context.Context, record *Record) error {
	if _, decided := d.outcomes[record]; !decided {
		err := d.confirmPredecessors(ctx, record)
		if err == nil {
			err = d.decide(ctx, record)
		}
		d.outcomes[record] = err
	}
	return d.outcomes[record]
}

// confirmPredecessors refuses an operation that would wait for one that stays held.
func (d *deciding) confirmPredecessors(ctx context.Context, record *Record) error {
	for _, predecessor := range record.GetOperation().GetAfter() {
		if first := d.held[predecessor.GetOperation()]; !d.drop && first != nil && (!d.chosen[first] || d.outcome(ctx, first) != nil) {
			return fmt.Errorf("it waits for %[1]s, which is still held: confirm or drop %[1]s first", predecessor.GetName())
		}
	}
	return nil
}

func (d *deciding) decide(ctx context.Context, record *Record) error {
	o := &operation{Worker: d.Worker, record: record, log: d.Worker.Log.With(zap.String("machine", record.GetSpec().GetName()))}
	opening := record.GetPhase()
	if opening != pb.Phase_PHASE_DESTROYING && opening != pb.Phase_PHASE_ADOPTING {
		opening = pb.Phase_PHASE_CREATING
		if err := d.catchUp(ctx, o); err != nil {
			return err
		}
	}
	if d.drop {
		record.Failure = failureOf(record.Machine, errors.New("dropped after a restore"))
		event := o.reach(pb.Phase_PHASE_FAILED)
		if opening == pb.Phase_PHASE_CREATING && record.GetPlan() == nil {
			o.forget()
		}
		return o.save(ctx, event)
	}
	// The record keeps its phase, so the worker resumes as it would after a crash.
	record.Failure = nil
	opened := proto.CloneOf(record.Machine)
	opened.Phase = opening
	return o.save(ctx, announce(opened))
}

// catchUp puts on the record what its create went on to make after the backup. A resume or a rerun would
// otherwise make all that a second time.
func (d *deciding) catchUp(ctx context.Context, o *operation) error {
	spec := o.record.GetSpec()
	files, err := d.Worker.loadFiles()
	if err != nil {
		return err
	}
	made, err := d.Worker.madeFor(ctx, files, o.record.Machine)
	if err != nil {
		return errors.New(unlisted(&pb.SurveyedProvider{Alias: spec.GetProvider(), Error: err.Error()}))
	}
	if len(made.GetOwned()) > 0 && o.record.GetPlan() == nil {
		if o.record.Plan, err = d.Worker.resolve(ctx, files, spec); err != nil {
			return err
		}
	}
	o.trackMissing(made.GetOwned())
	return nil
}

// madeFor lists what a create has made. It uses the machine's own settings, since a map may name a
// region that no provider or profile does.
func (w *Worker) madeFor(ctx context.Context, files *config.Files, machine *pb.Machine) (*pb.ProviderListing, error) {
	return orElsewhere(ctx, w, files, machine.GetSpec(), askMade, machine, func() (*pb.ProviderListing, error) {
		o := &operation{Worker: w, record: &Record{Machine: machine}, files: files}
		if err := o.openProvider(ctx); err != nil {
			return nil, err
		}
		owned, err := o.provider.Owned(ctx, o.owner(), machine.GetPlan().GetZone())
		return &pb.ProviderListing{Owned: owned}, err
	})
}
