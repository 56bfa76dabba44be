package runner

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/process"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	askTimeout = 5 * time.Second
	// moveTime is how long a master on a cluster may take to reach another node, with nobody listening for it meanwhile.
	moveTime = 10 * time.Second
)

var errTakenOver = errors.New("another master has taken the run over")

// claims says which master has each unfinished run. A claim names a subject, and holds for as long
// as somebody listens there, so it needs no renewal and ends with its master's connection.
type claims struct {
	bucket *streams.Bucket
	conn   *nats.Conn
	// silent has, by subject, when a claim was first found with no listener. It is nil for a master that is alone.
	silent *sync.Map
}

type claim struct {
	*pb.RunClaim
	jid           string
	revision      uint64
	exists, alive bool
}

func openClaims(ctx context.Context, js jetstream.JetStream) (claims, error) {
	bucket, err := streams.OpenBucket(ctx, js, streams.RunsBucket)
	c := claims{bucket: bucket, conn: js.Conn()}
	if streams.Clustered(js) {
		c.silent = &sync.Map{}
	}
	return c, err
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
	found.alive = c.mayBeMoving(found) || found.alive
	return found, nil
}

func (c claims) mayBeMoving(held claim) bool {
	if c.silent == nil {
		return false
	}
	if held.alive {
		c.silent.Delete(held.GetSubject())
		return false
	}
	first, known := c.silent.LoadOrStore(held.GetSubject(), time.Now())
	if !known {
		time.AfterFunc(2*resumeGrace, func() { c.silent.CompareAndDelete(held.GetSubject(), first) })
	}
	return time.Since(first.(time.Time)) < moveTime
}

// guard stops a run whose claim has passed to another master, until ctx ends.
func (c claims) guard(ctx context.Context, jid string, revision uint64, stop context.CancelCauseFunc) {
	for c.silent != nil && process.Sleep(ctx, time.Second) == nil {
		if entry, err := c.bucket.Read(ctx, jid); err == nil && entry.Revision != revision {
			stop(errTakenOver)
		}
	}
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
	revision, err := c.bucket.Swap(ctx, jid, before.revision, data)
	if err == nil {
		go c.guard(ctx, jid, revision, stop)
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
