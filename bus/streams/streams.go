// Package streams keeps Natron's two JetStream streams and its buckets, which
// only masters and workers can reach.
//
// LIFECYCLE holds each machine's record and its events. It refuses writes when full, and never
// drops a record. ACTIVITY holds the events of jobs, keys and minions, and drops the oldest.
// Every write is on disk before it is acknowledged.
package streams

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

// The streams' names.
const (
	Lifecycle = "LIFECYCLE"
	Activity  = "ACTIVITY"
)

// KeysBucket is the key-value bucket that holds the minions' keys, by escaped id.
// Join tokens, credentials and the like are there too, under names of two tokens.
const KeysBucket = "keys"

// ReportsBucket holds what minions say of themselves, such as grains. They say it again if it is lost.
const ReportsBucket = "reports"

// RunsBucket says which master has each runner that is under way.
const RunsBucket = "runs"

// Events are stored under their topic's subject, behind one of these.
const (
	LifecyclePrefix = "life."
	ActivityPrefix  = "act."
)

// LivePrefix is where the server repeats each lifecycle event once it is stored.
const LivePrefix = "live."

// RecordPrefix is followed by a machine's escaped name.
const RecordPrefix = "state."

// LifecycleRetention is how long a lifecycle event is kept.
const LifecycleRetention = 30 * 24 * time.Hour

// operationTimeout bounds one exchange with JetStream.
const operationTimeout = 30 * time.Second

// Open returns the JetStream client for a connection to the CORE account.
func Open(conn *nats.Conn) (jetstream.JetStream, error) {
	return jetstream.New(conn, jetstream.WithDefaultTimeout(operationTimeout))
}

// Create makes the streams and buckets, or brings their settings up to date. ACTIVITY keeps messages for
// keepJobs or, if that is zero, until it is full.
func Create(ctx context.Context, js jetstream.JetStream, keepJobs time.Duration) error {
	for _, config := range []jetstream.StreamConfig{{
		Name:        Lifecycle,
		Subjects:    []string{RecordPrefix + "*", LifecyclePrefix + ">", stampSubject},
		MaxBytes:    4 << 30,
		Discard:     jetstream.DiscardNew,
		AllowRollup: true,
		AllowMsgTTL: true,
		RePublish:   &jetstream.RePublish{Source: LifecyclePrefix + ">", Destination: LivePrefix + ">"},
	}, {
		Name:     Activity,
		Subjects: []string{ActivityPrefix + ">", piecePrefix + ">", oncePrefix + "*", queuedPrefix + "*", unheardPrefix + ">"},
		MaxBytes: 2 << 30,
		MaxAge:   keepJobs,
	}} {
		config.AllowAtomicPublish, config.AllowDirect, config.Replicas = true, true, replicas(js)
		if _, err := js.CreateOrUpdateStream(ctx, config); err != nil {
			return fmt.Errorf("creating stream %s: %w", config.Name, err)
		}
	}
	for _, config := range []jetstream.KeyValueConfig{
		{Bucket: KeysBucket},
		{Bucket: ReportsBucket, MaxBytes: 2 << 30, LimitMarkerTTL: markerLife},
		{Bucket: RunsBucket, MaxBytes: 256 << 20, LimitMarkerTTL: markerLife},
	} {
		config.Replicas = replicas(js)
		config.RePublish = &jetstream.RePublish{Source: "$KV." + config.Bucket + ".>", Destination: changedPrefix + config.Bucket + ".>", HeadersOnly: true}
		if _, err := js.CreateOrUpdateKeyValue(ctx, config); err != nil {
			return fmt.Errorf("creating bucket %s: %w", config.Bucket, err)
		}
	}
	return nil
}

// LifecycleMessage returns the message that stores a lifecycle event.
func LifecycleMessage(topic bus.Topic, event *pb.Event) (*nats.Msg, error) {
	data, err := proto.Marshal(topic.Stamp(event))
	return &nats.Msg{
		Subject: LifecyclePrefix + topic.Subject(),
		Header:  nats.Header{jetstream.MsgTTLHeader: {LifecycleRetention.String()}},
		Data:    data,
	}, err
}

// Write stores all of the messages or none, and returns the sequence of the first.
func Write(ctx context.Context, js jetstream.JetStream, messages []*nats.Msg) (uint64, error) {
	if len(messages) == 0 {
		return 0, nil
	}
	if err := makeRoom(js, messages...); err != nil {
		return 0, err
	}
	ctx, cancel := bounded(ctx, js)
	defer cancel()
	if len(messages) == 1 {
		ack, err := js.PublishMsg(ctx, messages[0])
		if err != nil {
			return 0, passing(err)
		}
		return ack.Sequence, nil
	}
	ack, err := jetstreamext.PublishMsgBatch(ctx, js, messages)
	if err != nil {
		return 0, passing(err)
	}
	return ack.Sequence - uint64(len(messages)-1), nil
}

// Expecting returns the header of a message that is stored only if the last one under its subject has
// this sequence or, with zero, there is none.
func Expecting(sequence uint64) nats.Header {
	return nats.Header{jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(sequence, 10)}}
}

// These bound one read.
const (
	pageMessages = 2000
	pageBytes    = 4 << 20
)

// Each calls visit for every message under a subject, in order.
func Each(ctx context.Context, js jetstream.JetStream, stream, subject string, visit func(*jetstream.RawStreamMsg) error) error {
	return eachFrom(ctx, js, stream, subject, 1, visit)
}

func eachFrom(ctx context.Context, js jetstream.JetStream, stream, subject string, first uint64, visit func(*jetstream.RawStreamMsg) error) error {
	for from := first; ; {
		page, more, err := readPage(ctx, js, stream, subject, from)
		if err != nil {
			return err
		}
		// The server passes over a message that fails its checksum as if the stream ended there.
		if len(page) == 0 && from > first && stream != Activity && !Clustered(js) {
			return fmt.Errorf("%w: %s cannot be read past message %d", ErrLost, stream, from-1)
		}
		for _, message := range page {
			if err := visit(message); err != nil {
				return err
			}
			from = message.Sequence + 1
		}
		if !more {
			return nil
		}
	}
}

// readPage returns some of the messages under a subject, from a sequence on, and whether more follow.
func readPage(ctx context.Context, js jetstream.JetStream, stream, subject string, from uint64) ([]*jetstream.RawStreamMsg, bool, error) {
	page, more, err := read(ctx, js, stream, pageMessages, jetstreamext.GetBatchSubject(subject), jetstreamext.GetBatchSeq(from))
	if err != nil || more || !Clustered(js) {
		return page, more, err
	}
	// Any replica may have given the page. Only the leader knows that nothing follows it, and only a single
	// read is sure to reach it: during an election, any replica says how long the stream is.
	leader, err := js.Stream(ctx, stream)
	if err != nil {
		return nil, false, err
	}
	if len(page) > 0 {
		from = page[len(page)-1].Sequence + 1
	}
	following, err := next(ctx, js, leader, subject, from)
	if following == nil {
		return page, false, err
	}
	return append(page, following), true, nil
}

func read(ctx context.Context, js jetstream.JetStream, stream string, limit int, options ...jetstreamext.GetBatchOpt) ([]*jetstream.RawStreamMsg, bool, error) {
	ctx, cancel := bounded(ctx, js)
	defer cancel()
	batch, err := jetstreamext.GetBatch(ctx, js, stream, limit, append(options, jetstreamext.GetBatchMaxBytes(pageBytes))...)
	if err != nil {
		return nil, false, passing(err)
	}
	var page []*jetstream.RawStreamMsg
	for message, err := range batch {
		if errors.Is(err, jetstreamext.ErrNoMessages) {
			break
		}
		if err != nil {
			return nil, false, fmt.Errorf("reading %s: %w", stream, passing(err))
		}
		page = append(page, message)
	}
	// The batch ends quietly when its time is up, and a cut page must not pass for a whole one.
	if err := ctx.Err(); err != nil {
		return nil, false, fmt.Errorf("reading %s: %w", stream, passing(err))
	}
	return page, len(page) > 0 && page[len(page)-1].Header.Get("Nats-Num-Pending") != "0", nil
}

// IsConflict reports whether a write was refused because its subject had been written since.
func IsConflict(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence ||
		refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant)
}
