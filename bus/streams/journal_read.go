package streams

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

// ErrNotStored means that the stream has no such message, or no longer has it.
var ErrNotStored = jetstream.ErrMsgNotFound

// Event returns the last event of a topic, or ErrNotStored.
func (j *Journal) Event(ctx context.Context, topic bus.Topic) (*pb.Event, error) {
	message, err := Last(ctx, j.js, j.stream, ActivityPrefix+topic.Subject())
	if err != nil {
		return nil, err
	}
	event := &pb.Event{}
	return event, proto.Unmarshal(message.Data, event)
}

// Piece returns part of a minion's large result, or ErrNotStored.
func (j *Journal) Piece(ctx context.Context, jid, id string, index int32) (*pb.Piece, error) {
	message, err := Last(ctx, j.js, j.stream, pieceSubject(jid, id, index))
	if err != nil {
		return nil, err
	}
	return &pb.Piece{Jid: jid, Index: index, Data: message.Data}, nil
}

// Unheard reports whether AppendUnheard has stored its note.
func (j *Journal) Unheard(ctx context.Context, jid, id string) (bool, error) {
	_, err := Last(ctx, j.js, j.stream, unheardPrefix+bus.Topic{jid, id}.Subject())
	if errors.Is(err, ErrNotStored) {
		return false, nil
	}
	return err == nil, err
}

// Each visits, in order, the events since a time whose topics fit a pattern, in which the segment *
// stands for any one. The zero time means all.
func (j *Journal) Each(ctx context.Context, pattern bus.Topic, since time.Time, visit func(*pb.Event) error) error {
	tokens := make([]string, len(pattern))
	for i, segment := range pattern {
		if tokens[i] = segment; segment != "*" {
			tokens[i] = bus.Escape(segment)
		}
	}
	subject := ActivityPrefix + strings.Join(tokens, ".")
	from, err := j.firstSince(ctx, since)
	if err != nil || from == 0 {
		return err
	}
	return eachFrom(ctx, j.js, Activity, subject, from, func(message *jetstream.RawStreamMsg) error {
		event := &pb.Event{}
		if err := proto.Unmarshal(message.Data, event); err != nil {
			return err
		}
		return visit(event)
	})
}

// firstSince returns the first sequence at or after a time, or zero if there is none.
func (j *Journal) firstSince(ctx context.Context, since time.Time) (uint64, error) {
	// The server counts in nanoseconds from 1970.
	if since.Unix() <= 0 {
		return 1, nil
	}
	first, _, err := read(ctx, j.js, Activity, 1, jetstreamext.GetBatchStartTime(since), jetstreamext.GetBatchSubject(">"))
	if len(first) == 0 {
		return 0, err
	}
	return first[0].Sequence, nil
}

// LastWrite returns when the stream had last been written as the Journal was opened.
func (j *Journal) LastWrite() time.Time { return j.stream.CachedInfo().State.LastTime }

// QueueReader follows the jobs that any master has queued. One goroutine uses it at a time.
type QueueReader struct {
	tail tail
	// skipped is when the reader last moved past the other messages, so that no search goes over them again.
	skipped time.Time
}

// ReadQueue returns a reader that starts at a time.
func (j *Journal) ReadQueue(ctx context.Context, since time.Time) (*QueueReader, error) {
	from, err := j.firstSince(ctx, since)
	return &QueueReader{tail: tail{js: j.js, stream: j.stream, subject: queuedPrefix + "*", passed: max(from, 1) - 1}}, err
}

// CatchUp visits the jobs queued since the last call.
func (r *QueueReader) CatchUp(ctx context.Context, visit func(*pb.QueuedJob)) error {
	var end uint64
	if time.Since(r.skipped) > time.Second {
		info, err := extent(ctx, r.tail.js, Activity)
		if err != nil {
			return err
		}
		end, r.skipped = info.State.LastSeq, time.Now()
	}
	err := r.tail.catchUp(ctx, func(message *jetstream.RawStreamMsg) error {
		queued := &pb.QueuedJob{}
		if err := proto.Unmarshal(message.Data, queued); err != nil {
			return err
		}
		visit(queued)
		return nil
	})
	if err == nil {
		r.tail.passed = max(r.tail.passed, end)
	}
	return err
}
