package cloud

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	pb "github.com/natron-fleet/natron/proto"
)

// longestDeposed is far more than a stream's leader takes to notice that it has lost its quorum.
const longestDeposed = time.Minute

// tasks is the work that a worker has taken from the bus and not yet finished.
type tasks struct {
	holds holder

	mu sync.Mutex
	// active has the operation that runs for each name.
	active  map[string]*task
	running sync.WaitGroup
	queue   queue
}

type task struct {
	operation string
	revision  uint64
	cancel    context.CancelCauseFunc
	done      chan struct{}
}

// Work takes operations from the bus until ctx ends. What is unfinished then stays on the bus.
func (w *Worker) Work(ctx context.Context) error {
	w.tasks.holds, w.tasks.active = holder{conn: w.Records.js.Conn(), byOperation: map[string]*hold{}}, map[string]*task{}
	for _, kind := range w.Drivers {
		if kind.Resume != nil {
			if err := kind.Resume(w.Environment); err != nil {
				return err
			}
		}
	}
	var openings []string
	for _, phase := range []pb.Phase{pb.Phase_PHASE_CREATING, pb.Phase_PHASE_ADOPTING, pb.Phase_PHASE_DESTROYING} {
		openings = append(openings, streams.LifecyclePrefix+"salt.cloud.*."+bus.PhaseName(phase))
	}
	var consumer jetstream.Consumer
	err := streams.Persist(ctx, func() (err error) {
		consumer, err = w.Records.stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: "workers", FilterSubjects: openings, AckWait: takeover,
			// With a limit, a long map would hold back the destroy that cancels it.
			MaxAckPending: -1,
		})
		return err
	})
	if w.doubts.bucket, w.doubts.open = nil, map[string]*doubt{}; err == nil {
		err = streams.Persist(ctx, func() error { return w.doubts.follow(ctx, w.Records) })
	}
	if ctx.Err() != nil {
		return nil // Being told to stop while starting is no failure.
	}
	if err != nil {
		return err
	}
	live, err := w.Records.js.Conn().Subscribe(streams.LivePrefix+"salt.cloud.*.*", func(message *nats.Msg) {
		if event, ok := w.decode(message.Data); ok && bus.Final(bus.PhaseOf(event)) {
			w.tasks.queue.ended(event.GetCloud().GetOperation())
			w.tasks.cancelled(event.GetCloud())
		}
	})
	if err != nil {
		return err
	}
	defer func() { _ = live.Unsubscribe() }()
	var consuming jetstream.ConsumeContext
	err = streams.Persist(ctx, func() (err error) {
		consuming, err = consumer.Consume(func(message jetstream.Msg) { w.take(ctx, message) }, streams.PullOptions(w.Records.js)...)
		return err
	})
	if err != nil {
		return err
	}
	w.tasks.running.Go(func() { w.watchDoubts(ctx) })
	for ticker := time.NewTicker(renewal); ctx.Err() == nil; {
		select {
		case <-ticker.C:
			w.tasks.holds.renew(time.Now())
		case <-ctx.Done():
		}
	}
	consuming.Stop()
	<-consuming.Closed()
	w.tasks.running.Wait()
	return nil
}

func (w *Worker) decode(data []byte) (*pb.Event, bool) {
	event := &pb.Event{}
	if err := proto.Unmarshal(data, event); err != nil {
		w.Log.Error("a lifecycle event cannot be read", zap.Error(err))
		return nil, false
	}
	return event, true
}

// take starts the operation that an event opens, unless it runs here already.
func (w *Worker) take(ctx context.Context, message jetstream.Msg) {
	event, ok := w.decode(message.Data())
	if !ok {
		_ = message.Term()
		return
	}
	name, id := event.GetCloud().GetName(), event.GetCloud().GetOperation()
	if !w.tasks.holds.take(id, message) {
		return
	}
	w.tasks.running.Go(func() {
		err := w.perform(ctx, message, name, id)
		if err != nil && ctx.Err() == nil && !errors.Is(err, errSuperseded) {
			w.Log.Warn("an operation was put back, to be resumed", zap.String("machine", name), zap.Error(err))
		}
		w.tasks.holds.release(id, err == nil)
	})
}

// perform returns nil once the operation is over for good. After an error, the bus brings it back.
func (w *Worker) perform(ctx context.Context, message jetstream.Msg, name, id string) error {
	record, err := w.Records.Load(ctx, name)
	if err != nil {
		return err
	}
	if record.GetOperation().GetId() != id || !record.UnderWay() {
		return checkCurrent(record, message)
	}
	if !w.takes(record.GetSpec()) && w.passOn(ctx, message, record.GetSpec()) {
		return errSuperseded
	}
	if err := w.Fleet.Sync(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	mine := &task{operation: id, revision: record.revision, cancel: cancel, done: make(chan struct{})}
	if !w.tasks.displace(name, mine) {
		return errSuperseded
	}
	defer w.tasks.leave(name, mine)
	return (&operation{Worker: w, record: record, log: w.Log.With(zap.String("machine", name))}).run(ctx)
}

// checkCurrent keeps an operation from passing for ended on the word of a leader that has been deposed
// and does not know it yet. Whatever ends an operation is stored after the event that opens it.
func checkCurrent(record *Record, opening jetstream.Msg) error {
	if place, err := opening.Metadata(); err == nil && record.revision < place.Sequence.Stream && time.Since(place.Timestamp) < longestDeposed {
		return errors.New("the store has answered with an earlier record")
	}
	return nil
}

// cancelled stops a create at once when a destroy has ended it, although another worker may have that destroy.
func (t *tasks) cancelled(ending *pb.CloudEvent) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if running := t.active[ending.GetName()]; running != nil && running.operation == ending.GetOperation() && ending.GetFailure().GetCause() == errCancelled.Error() {
		running.cancel(errSuperseded)
	}
}

// displace makes a task the only one for its machine: it ends an earlier one, and yields to a later.
func (t *tasks) displace(name string, mine *task) bool {
	t.mu.Lock()
	other := t.active[name]
	if other != nil && other.revision > mine.revision {
		t.mu.Unlock()
		return false
	}
	t.active[name] = mine
	t.mu.Unlock()
	if other != nil {
		other.cancel(errSuperseded)
		<-other.done
	}
	return true
}

func (t *tasks) leave(name string, mine *task) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.active[name] == mine {
		delete(t.active, name)
	}
	close(mine.done)
}
