package streams

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	piecePrefix = "piece."
	// activityStored tells every master's Feed to look again.
	activityStored = "stored.activity"
	// batchMessages is the server's limit on an atomic batch.
	batchMessages = 1000
	batchBytes    = 8 << 20
	// headerRoom is kept free in each message for the headers of batches and reads.
	headerRoom = 8 << 10
)

// ErrNotStored means that the stream has no such message, or no longer has it.
var ErrNotStored = jetstream.ErrMsgNotFound

// Journal writes to the ACTIVITY stream. Writes that arrive during one fsync share the next.
type Journal struct {
	js      jetstream.JetStream
	stream  jetstream.Stream
	queue   chan entry
	stopped <-chan struct{}
}

type entry struct {
	message *nats.Msg
	stored  func(error)
}

// OpenJournal returns a Journal that writes until ctx ends.
func OpenJournal(ctx context.Context, js jetstream.JetStream) (*Journal, error) {
	stream, err := js.Stream(ctx, Activity)
	if err != nil {
		return nil, err
	}
	journal := &Journal{js: js, stream: stream, queue: make(chan entry, 4*batchMessages), stopped: ctx.Done()}
	go journal.write(ctx)
	return journal, nil
}

// Append queues an event, in order, and calls stored once it is on disk or has failed. stored must
// not block or write to the Journal.
func (j *Journal) Append(topic bus.Topic, event *pb.Event, stored func(error)) {
	data, err := proto.Marshal(topic.Stamp(event))
	if err != nil {
		stored(err)
		return
	}
	j.enqueue(ActivityPrefix+topic.Subject(), data, stored)
}

// Store writes an event and waits until it is on disk.
func (j *Journal) Store(ctx context.Context, topic bus.Topic, event *pb.Event) error {
	result := make(chan error, 1)
	j.Append(topic, event, func(err error) { result <- err })
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// AppendPiece queues part of a minion's large result, as Append does an event.
func (j *Journal) AppendPiece(id string, piece *pb.Piece, stored func(error)) {
	j.enqueue(pieceSubject(piece.GetJid(), id, piece.GetIndex()), piece.GetData(), stored)
}

// Event returns the last event of a topic, or ErrNotStored.
func (j *Journal) Event(ctx context.Context, topic bus.Topic) (*pb.Event, error) {
	message, err := j.stream.GetLastMsgForSubject(ctx, ActivityPrefix+topic.Subject())
	if err != nil {
		return nil, err
	}
	event := &pb.Event{}
	return event, proto.Unmarshal(message.Data, event)
}

// Piece returns part of a minion's large result, or ErrNotStored.
func (j *Journal) Piece(ctx context.Context, jid, id string, index int32) (*pb.Piece, error) {
	message, err := j.stream.GetLastMsgForSubject(ctx, pieceSubject(jid, id, index))
	if err != nil {
		return nil, err
	}
	return &pb.Piece{Jid: jid, Index: index, Data: message.Data}, nil
}

func pieceSubject(jid, id string, index int32) string {
	return piecePrefix + bus.Topic{jid, id, strconv.Itoa(int(index))}.Subject()
}

func (j *Journal) enqueue(subject string, data []byte, stored func(error)) {
	// Refused here, one oversized message cannot fail the others in its batch.
	if limit := j.js.Conn().MaxPayload() - headerRoom; int64(len(data)) > limit {
		stored(fmt.Errorf("the event has %d KiB, and the limit is %d KiB", len(data)>>10, limit>>10))
		return
	}
	select {
	case j.queue <- entry{&nats.Msg{Subject: subject, Data: data}, stored}:
	case <-j.stopped:
		stored(errors.New("the master is stopping"))
	}
}

func (j *Journal) write(ctx context.Context) {
	for {
		var batch []entry
		select {
		case <-ctx.Done():
			return
		case first := <-j.queue:
			batch = append(batch, first)
		}
		messages := []*nats.Msg{batch[0].message}
		for size := 0; len(j.queue) > 0 && len(batch) < batchMessages && size < batchBytes; {
			next := <-j.queue
			batch, messages = append(batch, next), append(messages, next.message)
			size += len(next.message.Data)
		}
		_, err := Write(ctx, j.js, messages)
		_ = j.js.Conn().Publish(activityStored, nil)
		for _, written := range batch {
			written.stored(err)
		}
	}
}
