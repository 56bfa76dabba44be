package streams_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

func startStore(t *testing.T) jetstream.JetStream {
	server := testenv.Must(natsserver.NewServer(&natsserver.Options{
		DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), JetStreamMaxStore: 1 << 40,
	}))
	server.Start()
	t.Cleanup(server.WaitForShutdown)
	t.Cleanup(server.Shutdown)
	if !server.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	conn := testenv.Must(nats.Connect("", nats.InProcessServer(server)))
	t.Cleanup(conn.Close)
	js := testenv.Must(streams.Open(conn))
	testenv.Must(0, streams.Create(t.Context(), js, 0))
	return js
}

func openJournal(t *testing.T, js jetstream.JetStream) *streams.Journal {
	return testenv.Must(streams.OpenJournal(t.Context(), js, func(bus.Topic, *pb.Event) {}))
}

func TestOfReturnsThatRepeatOneIsStoredAndTheRestOfTheirBatchToo(t *testing.T) {
	t.Parallel()
	js := startStore(t)
	masters, jobs := []*streams.Journal{openJournal(t, js), openJournal(t, js)}, 0
	rapid.Check(t, func(r *rapid.T) {
		jobs++
		var (
			jid      = fmt.Sprint(jobs)
			senders  = rapid.SliceOfN(rapid.IntRange(0, 7), 1, 20).Draw(r, "minions")
			accepted [8]atomic.Int32
			writing  sync.WaitGroup
		)
		for i, minion := range senders {
			writing.Add(1)
			followed := i < len(senders)-1 && rapid.Bool().Draw(r, "followed")
			rapid.SampledFrom(masters).Draw(r, "master").AppendFirst(bus.ReturnTopic(jid, fmt.Sprint(minion)), &pb.Event{}, followed, func(err error) {
				defer writing.Done()
				if err == nil {
					accepted[minion].Add(1)
				} else if !streams.IsConflict(err) {
					t.Error(err)
				}
			})
		}
		writing.Wait()
		stored := map[string]int{}
		testenv.Must(0, masters[0].Each(t.Context(), bus.Topic{"salt", "job", jid, "ret", "*"}, time.Time{}, func(event *pb.Event) error {
			stored[event.GetTag()]++
			return nil
		}))
		for _, minion := range senders {
			if copies := stored[bus.ReturnTopic(jid, fmt.Sprint(minion)).Tag()]; copies != 1 || accepted[minion].Load() != 1 {
				r.Fatalf("the return of %d is stored %d times, and was accepted %d times", minion, copies, accepted[minion].Load())
			}
		}
	})
}

func TestMastersThatRaceWithOneKeyBeginOneJob(t *testing.T) {
	t.Parallel()
	js := startStore(t)
	var (
		racing sync.WaitGroup
		jids   [12]string
		begun  atomic.Int32
	)
	masters := []*streams.Journal{openJournal(t, js), openJournal(t, js), openJournal(t, js)}
	for i := range jids {
		racing.Go(func() {
			jid, fresh, err := masters[i%len(masters)].Begin(t.Context(), "key", func(jid string) (bus.Topic, *pb.Event) { return bus.JobTopic(jid), &pb.Event{} })
			if jids[i] = testenv.Must(jid, err); fresh {
				begun.Add(1)
			}
		})
	}
	racing.Wait()
	for _, jid := range jids {
		if _, err := masters[0].Event(t.Context(), bus.JobTopic(jid)); err != nil || jid != jids[0] || begun.Load() != 1 {
			t.Fatalf("%d jobs began, with the ids %v: %v", begun.Load(), jids, err)
		}
	}
}

func TestFeedGivesEachEventOnceAndInOrderWhetherItComesAloneOrInAPage(t *testing.T) {
	t.Parallel()
	js := startStore(t)
	journal, feed := openJournal(t, js), testenv.Must(streams.OpenFeed(t.Context(), js, "epoch"))
	query := streams.Query{Cursor: testenv.Must(feed.Now(t.Context())), Within: "wanted/*", Match: func(string) bool { return true }}
	written, read := 0, 0
	for _, burst := range []int{0, 1, 3, 4, 5, 6, 2003, 2004, 2005, 1} {
		for range burst {
			journal.Append(bus.Topic{"wanted", fmt.Sprint(written)}, &pb.Event{}, func(error) {})
			written++
		}
		testenv.Must(0, journal.Store(t.Context(), bus.Topic{"other"}, &pb.Event{}))
		for more := true; more; {
			reply := testenv.Must(feed.Read(t.Context(), query))
			for _, placed := range reply.GetEvents() {
				if tag := placed.GetEvent().GetTag(); tag != fmt.Sprint("wanted/", read) {
					t.Fatalf("event %d is %s", read, tag)
				}
				read++
			}
			query.Cursor, more = reply.GetCursor(), len(reply.GetEvents()) > 0
		}
		if read != written {
			t.Fatalf("%d of %d events were read", read, written)
		}
	}
}
