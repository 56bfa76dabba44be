package runner

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus/streams"
	pb "github.com/natron-fleet/natron/proto"
)

const askTimeout = 5 * time.Second

// claims says which master has each unfinished run. A claim names a subject, and holds for as long
// as somebody listens there, so it needs no renewal and ends with its master's connection.
type claims struct {
	bucket *streams.Bucket
	conn   *nats.Conn
}

type claim struct {
	*pb.RunClaim
	jid           string
	revision      uint64
	exists, alive bool
}

func openClaims(ctx context.Context, js jetstream.JetStream) (claims, error) {
	bucket, err := streams.OpenBucket(ctx, js, streams.RunsBucket)
	return claims{bucket, js.Conn()}, err
}

// get returns a claim that neither exists nor is alive, if there is none.
func (c claims) get(ctx context.Context, jid string) (claim, error) {
	found := claim{RunClaim: &pb.RunClaim{}, jid: jid}
	entry, err := c.bucket.Read(ctx, jid)
	if found.revision = entry.Revision; err != nil || entry.Deleted {
		return found, err
	}
	if err := proto.Unmarshal(entry.Value, found.RunClaim); err != nil {
		return found, err
	}
	// A master that is slow to answer still has the run.
	found.exists, found.alive = true, !errors.Is(c.ask(ctx, found, ""), nats.ErrNoResponders)
	return found, nil
}

// ask has the claim's holder stop the run, unless the reason is empty.
func (c claims) ask(ctx context.Context, held claim, reason string) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	_, err := c.conn.RequestWithContext(ctx, held.GetSubject(), []byte(reason))
	return err
}

func (c claims) list(ctx context.Context) (all []claim, err error) {
	jids, err := c.bucket.Keys(ctx)
	if errors.Is(err, jetstream.ErrNoKeysFound) {
		return nil, nil
	}
	for _, jid := range jids {
		found, err := c.get(ctx, jid)
		if err != nil {
			return nil, err
		} else if found.exists {
			all = append(all, found)
		}
	}
	return all, err
}

// take claims a run until release is called, and calls stop if asked to end it. Release is nil if another has the run.
func (c claims) take(ctx context.Context, jid string, resumable bool, stop context.CancelCauseFunc) (release func(), err error) {
	before, err := c.get(ctx, jid)
	if err != nil || before.alive {
		return nil, err
	}
	mine := &pb.RunClaim{Subject: "run." + nuid.Next(), Resumable: resumable}
	data, err := proto.Marshal(mine)
	if err != nil {
		return nil, err
	}
	listening, err := c.conn.Subscribe(mine.GetSubject(), func(message *nats.Msg) {
		if len(message.Data) > 0 {
			stop(errors.New(string(message.Data)))
		}
		_ = message.Respond(nil)
	})
	if err != nil {
		return nil, err
	}
	release = func() { _ = listening.Unsubscribe() }
	if _, err = c.bucket.Swap(ctx, jid, before.revision, data); err == nil {
		return release, nil
	}
	if release(); streams.IsConflict(err) {
		return nil, nil
	}
	return nil, err
}

// forget drops the claim on a run that has ended.
func (c claims) forget(ctx context.Context, jid string) error {
	return c.bucket.Erase(ctx, jid)
}
