package cloud

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	pb "github.com/natron-fleet/natron/proto"
)

// verdictPatience outlasts an election.
const verdictPatience = 30 * time.Second

// errSuperseded means that someone else has changed a record since it was read.
var errSuperseded = errors.New("the machine's record has changed")

// Record is a machine's record at one revision. A name with no record reads as an empty one.
type Record struct {
	*pb.Machine
	revision uint64
}

// Exists reports whether the record stands for a machine, whole or in part.
func (r *Record) Exists() bool { return r.GetCreateId() != "" }

// UnderWay reports whether the record's operation has yet to end.
func (r *Record) UnderWay() bool { return r.Exists() && !bus.Final(r.GetPhase()) }

// Records keeps the machines' records in the lifecycle stream.
type Records struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	writer writer
}

// OpenRecords needs the lifecycle stream to exist.
func OpenRecords(ctx context.Context, js jetstream.JetStream) (*Records, error) {
	stream, err := js.Stream(ctx, streams.Lifecycle)
	return &Records{js: js, stream: stream, writer: writer{js: js}}, err
}

// Load returns the record of a name.
func (r *Records) Load(ctx context.Context, name string) (*Record, error) {
	message, err := streams.Last(ctx, r.js, r.stream, streams.RecordPrefix+bus.Escape(name))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return &Record{Machine: &pb.Machine{}}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the record of %s: %w", name, err)
	}
	return decodeRecord(message)
}

// All returns the record of every machine, by name.
func (r *Records) All(ctx context.Context) (map[string]*Record, error) {
	records := map[string]*Record{}
	return records, streams.Each(ctx, r.js, streams.Lifecycle, streams.RecordPrefix+"*", func(message *jetstream.RawStreamMsg) error {
		record, err := decodeRecord(message)
		if err != nil {
			return err
		}
		// A record that changes during the read comes twice.
		if name := record.GetSpec().GetName(); record.Exists() {
			records[name] = record
		} else {
			delete(records, name)
		}
		return nil
	})
}

func decodeRecord(message *jetstream.RawStreamMsg) (*Record, error) {
	record := &Record{Machine: &pb.Machine{}, revision: message.Sequence}
	if err := proto.Unmarshal(message.Data, record.Machine); err != nil {
		return nil, fmt.Errorf("the record %s cannot be read: %w", message.Subject, err)
	}
	return record, nil
}

// commit stores a record together with its events, unless it has changed since it was read.
func (r *Records) commit(ctx context.Context, record *Record, events ...announcement) error {
	name := record.GetSpec().GetName()
	data, err := proto.Marshal(record.Machine)
	if err != nil {
		return err
	}
	messages := []*nats.Msg{{Subject: streams.RecordPrefix + bus.Escape(name), Data: data, Header: streams.Expecting(record.revision)}}
	messages[0].Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
	if !record.Exists() {
		messages[0].Header.Set(jetstream.MsgTTLHeader, streams.LifecycleRetention.String())
	}
	for _, event := range events {
		message, err := event.message()
		if err != nil {
			return err
		}
		messages = append(messages, message)
	}
	revision, err := r.writer.store(ctx, messages...)
	if streams.IsConflict(err) {
		return errSuperseded
	}
	if err != nil {
		return fmt.Errorf("storing the record of %s: %w", name, err)
	}
	record.revision = revision
	return nil
}

// open is commit for a record whose operation has just begun. A write that has no answer may have been
// stored, and a worker would then go ahead while the caller was told otherwise. So it insists on a verdict.
func (r *Records) open(ctx context.Context, record *Record, events ...announcement) error {
	ctx, cancel := context.WithTimeout(ctx, verdictPatience)
	defer cancel()
	unsure := false
	err := streams.Persist(ctx, func() error {
		err := r.commit(ctx, record, events...)
		if unsure = unsure || streams.IsPassing(err) || ctx.Err() != nil; !unsure || !errors.Is(err, errSuperseded) {
			return err
		}
		switch stored, err := r.Load(ctx, record.GetSpec().GetName()); {
		case err != nil || stored.GetOperation().GetId() == record.GetOperation().GetId():
			return err
		case stored.revision <= record.revision:
			return nats.ErrTimeout // The earlier write is still on its way.
		}
		return errSuperseded
	})
	if unsure && err != nil {
		return fmt.Errorf("it may or may not have started, so look with `natron cloud -Q`: %s", err.Error())
	}
	return err
}

// tell stores an event that changes no record.
func (r *Records) tell(ctx context.Context, event announcement) error {
	message, err := event.message()
	if err == nil {
		_, err = r.writer.store(ctx, message)
	}
	return err
}
