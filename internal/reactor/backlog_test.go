package reactor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/internal/storetest"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// bench is a reactor with no master around it. Its one rule calls test.note for the tags under t/, which
// notes the tag, and for t/slow first waits for the gate.
type bench struct {
	Config
	t    *testing.T
	gate chan struct{}

	mu           sync.Mutex
	noted, heard []string
}

func newBench(t *testing.T) *bench {
	t.Parallel()
	b, dir := &bench{t: t, gate: make(chan struct{})}, t.TempDir()
	for name, text := range map[string]string{
		"master": "reactor: [{'t/*': note.sls}]\nreactor_rate_limit: 100000", "note.sls": "note: {caller.test.note: [args: ['{{ tag }}']]}",
	} {
		testenv.Must(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	js := testenv.Must(streams.Open(storetest.Start(t)()))
	b.Config = Config{
		Settings: testenv.Must(settings.LoadMaster(dir)), JetStream: js, Log: zap.NewNop(),
		Journal: testenv.Must(streams.OpenJournal(t.Context(), js, func(topic bus.Topic, _ *pb.Event) { b.add(&b.heard, topic.Tag()) })),
		Table: execution.NewTable(func() execution.Module {
			return execution.Module{Functions: []*execution.Function{execution.Define("test.note", "", b.note)}}
		}),
	}
	return b
}

func (b *bench) note(ctx context.Context, _ *execution.Host, p struct {
	Tag string `salt:"tag"`
}) (value.Value, error) {
	if b.add(&b.noted, p.Tag); p.Tag == "t/slow" {
		select {
		case <-b.gate:
		case <-ctx.Done():
		}
	}
	return nil, nil
}

func (b *bench) add(to *[]string, tag string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	*to = append(*to, tag)
}

func (b *bench) count(in *[]string, tag string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(*in), func(other string) bool { return other != tag }))
}

func (b *bench) await(in *[]string, tag string, count int) {
	b.t.Helper()
	testenv.Eventually(b.t, fmt.Sprint("there are ", count, " of ", tag), func() bool { return b.count(in, tag) == count })
}

func (b *bench) start() (r *Reactor, stop func()) {
	ctx, cancel := context.WithCancel(b.t.Context())
	r = testenv.Must(Prepare(ctx, b.Config))
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	b.t.Cleanup(stop)
	return r, stop
}

func (b *bench) send(minion, tag string, count int) {
	for range count {
		b.Journal.Append(strings.Split(tag, "/"), &pb.Event{Origin: &pb.Origin{Minion: minion}}, func(error) {})
	}
	testenv.Must(0, b.Journal.Flush(b.t.Context()))
}

func (b *bench) awaitBacklog(r *Reactor, waiting, inProgress uint64) {
	b.t.Helper()
	testenv.Eventually(b.t, fmt.Sprint(waiting, " events wait and ", inProgress, " are in progress"), func() bool {
		status := testenv.Must(r.Status(b.t.Context()))
		return status.GetWaiting() == waiting && status.GetInProgress() == inProgress
	})
}

// expire has the server drop every event for its age, and then keep new ones again.
func (b *bench) expire() {
	ctx := b.t.Context()
	stream := testenv.Must(b.JetStream.Stream(ctx, streams.Activity))
	config := stream.CachedInfo().Config
	config.MaxAge, config.Duplicates = 100*time.Millisecond, 0
	testenv.Must(b.JetStream.UpdateStream(ctx, config))
	testenv.Eventually(b.t, "the events have expired", func() bool { return testenv.Must(stream.Info(ctx)).State.Msgs == 0 })
	config.MaxAge = time.Hour
	testenv.Must(b.JetStream.UpdateStream(ctx, config))
}

func TestOnlyALaneThatIsLongAndHasStoodStillSkipsEventsAndNoOtherLaneWaits(t *testing.T) {
	b := newBench(t)
	r, _ := b.start()
	lastMoved := func(at time.Time) {
		r.work.mu.Lock()
		defer r.work.mu.Unlock()
		r.work.moved["loud"] = at
	}
	b.send("loud", "t/slow", 1)
	b.await(&b.noted, "t/slow", 1)
	lastMoved(time.Now().Add(time.Hour))
	b.send("loud", "t/burst", longestLane+5)
	b.send("quiet", "t/first", 1)
	b.await(&b.noted, "t/first", 1)

	lastMoved(time.Now().Add(-laneStall))
	b.send("loud", "t/skipped", 3)
	b.send("quiet", "t/second", 1)
	b.await(&b.noted, "t/second", 1)
	b.await(&b.heard, failedTag, 3)
	b.awaitBacklog(r, 0, longestLane+6)

	close(b.gate)
	b.awaitBacklog(r, 0, 0)
	if burst, skipped := b.count(&b.noted, "t/burst"), b.count(&b.noted, "t/skipped"); burst != longestLane+5 || skipped != 0 {
		t.Errorf("%d of the burst and %d of the skipped had reactions", burst, skipped)
	}
}

func TestEventsThatExpiredWhileNoReactorRanAreAnnouncedOnce(t *testing.T) {
	b := newBench(t)
	r, stop := b.start()
	b.send("m1", "t/done", 1)
	b.awaitBacklog(r, 0, 0)
	stop()
	b.send("m1", "t/lost", 2)
	b.expire()
	first, second := testenv.Must(Prepare(t.Context(), b.Config)), testenv.Must(Prepare(t.Context(), b.Config))
	for _, master := range []*Reactor{first, second} {
		for _, s := range master.sources {
			testenv.Must(0, master.lookForGap(t.Context(), s))
		}
	}
	b.start()
	b.send("m1", "t/later", 1)
	b.await(&b.noted, "t/later", 1)
	b.await(&b.heard, gapTag, 1)
}

func TestEventsThatExpireBehindAFullBacklogAreAnnounced(t *testing.T) {
	b := newBench(t)
	testenv.Must(b.JetStream.CreateConsumer(t.Context(), streams.Activity, jetstream.ConsumerConfig{
		Durable: consumerName, FilterSubject: streams.ActivityPrefix + ">", AckWait: time.Hour, MaxAckPending: 1,
	}))
	r := testenv.Must(Prepare(t.Context(), b.Config))
	t.Cleanup(func() {
		for _, s := range r.sources {
			s.stop()
		}
		r.work.running.Wait()
	})
	r.follow(t.Context(), time.Time{})
	b.send("m1", "t/slow", 3)
	b.awaitBacklog(r, 2, 1)
	r.follow(t.Context(), time.Time{})
	b.expire()
	r.follow(t.Context(), time.Time{})
	b.await(&b.heard, gapTag, 1)
}

func TestEventsThatExpireAfterTheirReactionsAreNoGap(t *testing.T) {
	b := newBench(t)
	r, stop := b.start()
	b.send("m1", "t/done", 2)
	b.awaitBacklog(r, 0, 0)
	stop()
	b.expire()
	b.start()
	b.send("m1", "t/later", 1)
	b.await(&b.noted, "t/later", 1)
	if gaps := b.count(&b.heard, gapTag); gaps > 0 {
		t.Errorf("%d gaps were announced", gaps)
	}
}

func TestLifecycleEventsAreLostOnlyByTheirAge(t *testing.T) {
	s, old := &source{stream: streams.Lifecycle, owed: 10}, time.Now().Add(-streams.LifecycleRetention-time.Hour)
	if !s.hasLost(jetstream.StreamState{FirstSeq: 1, LastSeq: 10, LastTime: old}) {
		t.Error("an old event that was owed is no loss")
	}
	if s.hasLost(jetstream.StreamState{FirstSeq: 1, LastSeq: 9, LastTime: old}) || s.hasLost(jetstream.StreamState{FirstSeq: 1, LastSeq: 10, LastTime: time.Now()}) {
		t.Error("an event that was done, or is young, is a loss")
	}
}

func TestABusyMasterIsWaitedForAndASilentOneOnlyForAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for answer, want := range map[error]int{rpc.Stopping(): 500, rpc.ErrDisconnected: attempts, rpc.Errorf(pb.ErrorCode_ERROR_CODE_DENIED, "no"): 1} {
			tries := 0
			_ = insist(t.Context(), func() error {
				if tries++; tries == 500 {
					return nil
				}
				return answer
			})
			if tries != want {
				t.Errorf("%v was tried %d times, want %d", answer, tries, want)
			}
		}
	})
}
