package streams

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	oncePrefix   = "once."
	queuedPrefix = "queued."
)

// A key is remembered for as long as the stream keeps its event.
func onceSubject(key string) string {
	sum := sha256.Sum256([]byte(key))
	return oncePrefix + hex.EncodeToString(sum[:16])
}

// StoreOnce is Store, unless any master has stored an event with this key. An empty key is never taken.
func (j *Journal) StoreOnce(ctx context.Context, key string, topic bus.Topic, event *pb.Event) (fresh bool, err error) {
	if key == "" {
		err = j.Store(ctx, topic, event)
		return err == nil, err
	}
	err = await(ctx, func(stored func(error)) {
		j.appendEvent(entry{topic: topic, event: event, messages: []*nats.Msg{{Subject: onceSubject(key), Header: Expecting(0)}}, stored: stored}, nil)
	})
	if IsConflict(err) {
		return false, nil
	}
	return err == nil, err
}

// SetEpoch ends job ids with a restore's name, where Salt's unique_jid puts a process id. Minions remember
// ids that the backup never saw, and no clock can be trusted to have passed them. Call it before any is given out.
func (j *Journal) SetEpoch(epoch string) {
	if epoch != "" {
		j.jidSuffix = "_" + epoch
	}
}

// NextJID returns the time in the form of Salt's job ids, and never the same one twice.
func (j *Journal) NextJID() string {
	for {
		last := j.lastJID.Load()
		if next := max(time.Now().UnixMicro(), last+1); j.lastJID.CompareAndSwap(last, next) {
			return bus.JID(time.UnixMicro(next)) + j.jidSuffix
		}
	}
}

// Begin stores the start of a job or a run, under an id that no master has given out. If once is not
// empty and has begun something already, it stores nothing and returns that id.
func (j *Journal) Begin(ctx context.Context, once string, build func(jid string) (bus.Topic, *pb.Event)) (jid string, fresh bool, err error) {
	return j.BeginQueued(ctx, once, nil, build)
}

// BeginQueued is Begin for a job that may have to wait for its minions. It sets the id in queued, if
// that is not nil, and stores it in the same write.
func (j *Journal) BeginQueued(ctx context.Context, once string, queued *pb.QueuedJob, build func(jid string) (bus.Topic, *pb.Event)) (jid string, fresh bool, err error) {
	for {
		jid = j.NextJID()
		var beside []*nats.Msg
		if once != "" {
			beside = append(beside, &nats.Msg{Subject: onceSubject(once), Header: Expecting(0), Data: []byte(jid)})
		}
		if queued != nil {
			queued.Jid = jid
			data, err := proto.Marshal(queued)
			if err != nil {
				return "", false, err
			}
			beside = append(beside, &nats.Msg{Subject: queuedPrefix + jid, Data: data})
		}
		topic, event := build(jid)
		err = await(ctx, func(stored func(error)) {
			j.appendEvent(entry{topic: topic, event: event, messages: beside, stored: stored}, Expecting(0))
		})
		if !IsConflict(err) {
			return jid, err == nil, err
		}
		// Either the key is taken, or another master chose the same microsecond.
		if jid, err = j.Begun(ctx, once); jid != "" || err != nil {
			return jid, false, err
		}
	}
}

// Begun returns the id of what a key has begun, or nothing.
func (j *Journal) Begun(ctx context.Context, once string) (string, error) {
	if once == "" {
		return "", nil
	}
	message, err := Last(ctx, j.js, j.stream, onceSubject(once))
	if errors.Is(err, ErrNotStored) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return string(message.Data), nil
}
