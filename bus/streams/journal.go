package streams

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	piecePrefix   = "piece."
	unheardPrefix = "unheard."
	// activityStored tells every master's Feed to look again.
	activityStored = "stored.activity"
	// batchMessages is the server's limit on an atomic batch.
	batchMessages = 1000
	batchBytes    = 8 << 20
	// entryMessages is the most that one entry has: an event, its key, and its place in the queue.
	entryMessages = 3
	// headerRoom is kept free in each message for the headers of batches and reads.
	headerRoom = 8 << 10
	// gatherTime is how long an entry waits for those that are known to follow. A batch costs the server
	// a store of its own and several fsyncs, however small it is.
	gatherTime = 25 * time.Millisecond
)

// Journal writes to the ACTIVITY stream. Writes that arrive during one fsync share the next.
type Journal struct {
	js       jetstream.JetStream
	stream   jetstream.Stream
	queue    chan entry
	stopped  <-chan struct{}
	announce func(bus.Topic, *pb.Event)
	// lastJID is in microseconds.
	lastJID atomic.Int64
	// jidSuffix is empty until the stores have been restored.
	jidSuffix string
}

// entry is messages that are stored together or not at all.
type entry struct {
	// event is nil for a piece.
	topic    bus.Topic
	event    *pb.Event
	messages []*nats.Msg
	stored   func(error)
	// followed says that more will come in a moment.
	followed bool
}

// OpenJournal returns a Journal that writes until ctx ends. It calls announce with each event that it
// has stored, in order.
func OpenJournal(ctx context.Context, js jetstream.JetStream, announce func(bus.Topic, *pb.Event)) (*Journal, error) {
	stream, err := js.Stream(ctx, Activity)
	if err != nil {
		return nil, err
	}
	journal := &Journal{js: js, stream: stream, queue: make(chan entry, 4*batchMessages), stopped: ctx.Done(), announce: announce}
	go journal.write(ctx)
	return journal, nil
}

// Append queues an event, in order, and calls stored once it is on disk or has failed. stored must
// not block or write to the Journal.
func (j *Journal) Append(topic bus.Topic, event *pb.Event, stored func(error)) {
	j.appendEvent(entry{topic: topic, event: event, stored: stored}, nil)
}

// AppendFirst is Append for a topic that has one event at most. If it has it, IsConflict holds for the error.
// An event that others will follow waits a moment, to share their write.
func (j *Journal) AppendFirst(topic bus.Topic, event *pb.Event, followed bool, stored func(error)) {
	j.appendEvent(entry{topic: topic, event: event, stored: stored, followed: followed}, Expecting(0))
}

// appendEvent adds an entry's event to its messages, and queues it.
func (j *Journal) appendEvent(e entry, header nats.Header) {
	data, err := proto.Marshal(e.topic.Stamp(e.event))
	if err != nil {
		e.stored(err)
		return
	}
	e.messages = append(e.messages, &nats.Msg{Subject: ActivityPrefix + e.topic.Subject(), Header: header, Data: data})
	j.enqueue(e)
}

// Store writes an event and waits until it is on disk.
func (j *Journal) Store(ctx context.Context, topic bus.Topic, event *pb.Event) error {
	return await(ctx, func(stored func(error)) { j.Append(topic, event, stored) })
}

func await(ctx context.Context, write func(stored func(error))) error {
	result := make(chan error, 1)
	write(func(err error) { result <- err })
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// AppendPiece queues part of a minion's large result, as Append does an event.
func (j *Journal) AppendPiece(id string, piece *pb.Piece, stored func(error)) {
	message := &nats.Msg{Subject: pieceSubject(piece.GetJid(), id, piece.GetIndex()), Data: piece.GetData()}
	j.enqueue(entry{messages: []*nats.Msg{message}, stored: stored})
}

// AppendUnheard queues a note that a job was not delivered to a minion, and never will be.
func (j *Journal) AppendUnheard(jid, id string, stored func(error)) {
	j.enqueue(entry{messages: []*nats.Msg{{Subject: unheardPrefix + bus.Topic{jid, id}.Subject()}}, stored: stored})
}

func pieceSubject(jid, id string, index int32) string {
	return piecePrefix + bus.Topic{jid, id, strconv.Itoa(int(index))}.Subject()
}

func (j *Journal) enqueue(e entry) {
	// Refused here, one oversized message cannot fail the others in its batch.
	for _, message := range e.messages {
		if limit := j.js.Conn().MaxPayload() - headerRoom; int64(len(message.Data)) > limit {
			e.stored(fmt.Errorf("the event has %d KiB, and the limit is %d KiB", len(message.Data)>>10, limit>>10))
			return
		}
	}
	select {
	case j.queue <- e:
	case <-j.stopped:
		e.stored(errors.New("the master is stopping"))
	}
}

func (j *Journal) write(ctx context.Context) {
	for batch := j.gather(ctx); batch != nil; batch = j.gather(ctx) {
		j.commit(ctx, batch)
	}
}

// gather returns the entries of the next write, or nil once ctx has ended.
func (j *Journal) gather(ctx context.Context) (batch []entry) {
	var (
		count, size int
		gathered    <-chan time.Time
	)
	for patient := true; (patient || len(j.queue) > 0) && count <= batchMessages-entryMessages && size < batchBytes; {
		select {
		case <-ctx.Done():
			return nil
		case <-gathered:
			patient = false
		case next := <-j.queue:
			if batch, patient = append(batch, next), patient && next.followed; patient && gathered == nil {
				gathered = time.After(gatherTime)
			}
			for _, message := range next.messages {
				count, size = count+1, size+len(message.Data)
			}
		}
	}
	return batch
}

// partAfterConflict fails the entries whose subjects are taken, and puts those that repeat an earlier one
// second. Reading is cheaper than the writes that would single them out. If that finds none, it halves the batch.
func (j *Journal) partAfterConflict(ctx context.Context, batch []entry, conflict error) (first, second []entry) {
	var (
		claimed = map[string]bool{}
		unread  error
	)
	for _, e := range batch {
		var taken, repeats bool
		for _, message := range e.messages {
			if message.Header.Get(jetstream.ExpectedLastSubjSeqHeader) == "" || taken || unread != nil {
				continue
			}
			_, err := Last(ctx, j.js, j.stream, message.Subject)
			if taken = err == nil; !errors.Is(err, ErrNotStored) {
				unread = err
			}
			repeats, claimed[message.Subject] = repeats || claimed[message.Subject], true
		}
		switch {
		case unread != nil:
			e.stored(unread)
		case taken:
			e.stored(conflict)
		case repeats:
			second = append(second, e)
		default:
			first = append(first, e)
		}
	}
	if len(first) == len(batch) {
		return batch[:len(batch)/2], batch[len(batch)/2:]
	}
	return first, second
}

// commit stores a batch. One conflict refuses it whole, and it is then stored in parts.
func (j *Journal) commit(ctx context.Context, batch []entry) {
	if len(batch) == 0 {
		return
	}
	var messages []*nats.Msg
	for _, e := range batch {
		messages = append(messages, e.messages...)
	}
	_, err := Write(ctx, j.js, messages)
	if IsConflict(err) && len(batch) > 1 {
		first, second := j.partAfterConflict(ctx, batch, err)
		j.commit(ctx, first)
		j.commit(ctx, second)
		return
	}
	// On a cluster this code also stands for a write that is only proposed, and may yet be lost.
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant && Clustered(j.js) {
		err = rpc.Errorf(pb.ErrorCode_ERROR_CODE_BUSY, "the bus's store has yet to settle an earlier write")
	}
	for _, written := range batch {
		written.stored(err)
		if err == nil && written.event != nil {
			j.announce(written.topic, written.event)
		}
	}
	_ = j.js.Conn().Publish(activityStored, nil)
}
