package streams_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

func openAlone(t *testing.T, js jetstream.JetStream) *streams.Journal {
	journal := openJournal(t, js)
	testenv.Must(0, journal.WriteAlone(t.Context()))
	return journal
}

// dying is a store that ends as a process does, once so many messages are on its disk.
type dying struct {
	jetstream.JetStream
	left int
}

func (d *dying) PublishMsgAsync(message *nats.Msg, options ...jetstream.PublishOpt) (jetstream.PubAckFuture, error) {
	if d.left--; d.left < 0 {
		<-d.PublishAsyncComplete()
		return nil, nats.ErrConnectionClosed
	}
	return d.JetStream.PublishMsgAsync(message, options...)
}

func beginJob(ctx context.Context, journal *streams.Journal, key string) (jid string, fresh bool, err error) {
	return journal.BeginQueued(ctx, key, &pb.QueuedJob{}, func(jid string) (bus.Topic, *pb.Event) { return bus.JobTopic(jid), &pb.Event{} })
}

func queuedJobs(t *testing.T, journal *streams.Journal) (count int) {
	testenv.Must(0, testenv.Must(journal.ReadQueue(t.Context(), time.Time{})).CatchUp(t.Context(), func(queued *pb.QueuedJob) {
		if _, err := journal.Event(t.Context(), bus.JobTopic(queued.GetJid())); err != nil {
			t.Errorf("job %s is queued, and its event gives: %v", queued.GetJid(), err)
		}
		count++
	}))
	return count
}

func TestAJobBeginsOnceAndWholeWhereverItsMasterDies(t *testing.T) {
	t.Parallel()
	js, jobs := startStore(t), 0
	rapid.Check(t, func(r *rapid.T) {
		jobs++
		key, begun := fmt.Sprint("key", jobs), 0
		for _, stored := range append(rapid.SliceOfN(rapid.IntRange(0, 3), 0, 3).Draw(r, "messages before each crash"), 3) {
			jid, fresh, err := beginJob(t.Context(), openAlone(t, &dying{js, stored}), key)
			if fresh {
				begun++
			}
			if err != nil && stored == 3 {
				r.Fatal(err)
			} else if err == nil {
				testenv.Must(openJournal(t, js).Event(t.Context(), bus.JobTopic(jid)))
			}
		}
		if begun != 1 {
			r.Fatalf("the job began %d times", begun)
		}
	})
	if queued := queuedJobs(t, openAlone(t, js)); queued != jobs {
		t.Errorf("%d of %d jobs are queued", queued, jobs)
	}
}

func TestAChainWhoseEventIsRefusedLeavesItsKeyFree(t *testing.T) {
	t.Parallel()
	journal, taken, attempts := openAlone(t, startStore(t)), bus.JobTopic("taken"), 0
	testenv.Must(0, journal.Store(t.Context(), taken, &pb.Event{}))
	_, fresh, err := journal.BeginQueued(t.Context(), "key", &pb.QueuedJob{}, func(jid string) (bus.Topic, *pb.Event) {
		if attempts++; attempts == 1 {
			return taken, &pb.Event{}
		}
		return bus.JobTopic(jid), &pb.Event{}
	})
	if queued := queuedJobs(t, journal); !fresh || err != nil || queued != 1 {
		t.Errorf("fresh is %v and %d are queued, with the error %v", fresh, queued, err)
	}
}

func TestNobodyFindsAKeyBeforeItsJob(t *testing.T) {
	t.Parallel()
	journal := openAlone(t, startStore(t))
	for round := range 100 {
		var (
			key     = fmt.Sprint(round)
			begun   atomic.Int32
			callers sync.WaitGroup
		)
		for range 2 {
			callers.Go(func() {
				if _, fresh, _ := beginJob(t.Context(), journal, key); fresh {
					begun.Add(1)
				}
			})
		}
		jid := ""
		for giveUp := time.Now().Add(time.Minute); jid == "" && time.Now().Before(giveUp); {
			jid = testenv.Must(journal.Begun(t.Context(), key))
		}
		_, err := journal.Event(t.Context(), bus.JobTopic(jid))
		if callers.Wait(); err != nil || begun.Load() != 1 {
			t.Fatalf("the job began %d times, and its event gives: %v", begun.Load(), err)
		}
	}
}
