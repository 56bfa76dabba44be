package master_test

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

func (h holder) subscribe(subject string) *nats.Subscription {
	conn := h.dial("stock")
	return testenv.Must(testenv.Must(conn.SubscribeSync(subject)), conn.Flush())
}

// receiveUntil returns a plain subscriber's events, up to the one with a tag.
func receiveUntil(t *testing.T, from *nats.Subscription, last string) (events []*pb.Event) {
	for len(events) == 0 || events[len(events)-1].GetTag() != last {
		message, event := testenv.Must(from.NextMsg(time.Minute)), &pb.Event{}
		if err := proto.Unmarshal(message.Data, event); err != nil || message.Subject != bus.Topic(strings.Split(event.GetTag(), "/")).Subject() {
			t.Fatalf("%s came on %s: %v", event.GetTag(), message.Subject, err)
		}
		events = append(events, event)
	}
	return events
}

func TestWatcherSeesThatJobsRanAndNeverTheirArgumentsOrResults(t *testing.T) {
	t.Parallel()
	const marker = "marked-secret"
	m := mastertest.Start(t, nil)
	newIdentity("web.1").join(t, m)
	h := issue(t, m, watcher("all", "*"))
	live, cursor := h.subscribe(">"), testenv.Must(m.Client.Cursor(t.Context()))
	echo := startJob(t, m.Client, "web.1", "test.echo", marker)
	outcomesOf(t, echo)
	outcomesOf(t, startJob(t, m.Client, "web.1", "event.send", "myco/done", "said="+marker))
	last := startJob(t, m.Client, "web.1", "test.ping")
	repeated := receiveUntil(t, live, "salt/job/"+last.JID+"/ret/web.1")

	stored := func(reader *client.Client) (events []*pb.Event) {
		for _, event := range storedEvents(t, reader, client.EventQuery{Cursor: cursor}) {
			events = append(events, event.Event)
		}
		return events
	}
	marked := func(event *pb.Event) bool { return bytes.Contains(testenv.Must(proto.Marshal(event)), []byte(marker)) }
	for way, events := range map[string][]*pb.Event{"live": repeated, "stored": stored(h.connect())} {
		ran := slices.ContainsFunc(events, func(e *pb.Event) bool { return e.GetReturn().GetFun() == "test.echo" && e.GetReturn().GetSuccess() })
		sent := slices.ContainsFunc(events, func(e *pb.Event) bool { return e.GetTag() == "myco/done" && e.GetMinion().GetId() == "web.1" })
		if !ran || !sent || slices.ContainsFunc(events, marked) {
			t.Errorf("%s: %v", way, events)
		}
	}
	if whole := stored(issue(t, m, operator("ops")).connect()); !slices.ContainsFunc(whole, marked) {
		t.Errorf("an operator sees %v", whole)
	}
}

func TestWatcherReadsOnlyWithinItsPatternAndPublishesNothing(t *testing.T) {
	t.Parallel()
	m := startWithCloud(t, &stubcloud.Cloud{})
	h := issue(t, m, watcher("billing", "salt/cloud/*/created"))
	live := h.subscribe("salt.cloud.*.created")
	newIdentity("web1").enrol(t, m)
	testenv.Must(m.Client.Create(t.Context(), "web", nil, "m.1"))
	want := []string{"salt/cloud/m.1/created"}
	if got := receiveUntil(t, live, want[0]); len(got) != 1 || got[0].GetCloud().GetProfile() != "web" {
		t.Errorf("live: %v", got)
	}
	reader := h.connect()
	for _, pattern := range []string{"", "*", "salt/*", "salt/cloud/m.1/*", "*/creat*", want[0]} {
		if got := tagsOf(storedEvents(t, reader, client.EventQuery{Pattern: pattern})); !slices.Equal(got, want) {
			t.Errorf("asking for %q: %v", pattern, got)
		}
	}
	for _, pattern := range []string{"salt/key", "salt/job/*", "salt/cloud/m.1/creating"} {
		for _, err := range reader.Events(t.Context(), client.EventQuery{Pattern: pattern}) {
			testenv.WantText(t, fmt.Sprint(err), "may see only salt/cloud/*/created")
		}
	}
	for _, subject := range []string{">", "salt.>", "salt.cloud.>", "salt.cloud.*.*", "salt.*.*.created", "salt.key", "_INBOX.>"} {
		if !refused(h.dial("stock"), subscribing(subject)) {
			t.Errorf("it may subscribe to %s", subject)
		}
	}
	for _, subject := range []string{"salt.cloud.x.created", "api.billing.events", "$JS.API.INFO", "$SYS.REQ.ACCOUNT.PING.CONNZ"} {
		if !refused(h.dial("stock"), publishing(subject)) {
			t.Errorf("it may publish to %s", subject)
		}
	}
}

// flood stores some thousands of returns, as another master would.
func flood(tb testing.TB, js jetstream.JetStream, thousands int) {
	for job := range thousands {
		var batch []*nats.Msg
		for id := range 1000 {
			topic := bus.ReturnTopic(fmt.Sprint(job), fmt.Sprint("web", id))
			batch = append(batch, &nats.Msg{Subject: streams.ActivityPrefix + topic.Subject(), Data: testenv.Must(proto.Marshal(topic.Stamp(&pb.Event{})))})
		}
		testenv.Must(streams.Write(tb.Context(), js, batch))
	}
}

func TestNarrowReaderNeitherFetchesOtherEventsNorTakesTheirExpiryForAGap(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	js := dialAsMaster(t, m)
	feed := testenv.Must(streams.OpenFeed(t.Context(), js, "epoch"))
	query := streams.Query{Cursor: testenv.Must(feed.Now(t.Context())), Within: "salt/key", Match: func(string) bool { return true }}
	flood(t, js, 5)
	before := js.Conn().Stats().InMsgs
	reply := testenv.Must(feed.Read(t.Context(), query))
	if fetched := js.Conn().Stats().InMsgs - before; len(reply.GetEvents()) > 0 || fetched > 20 {
		t.Errorf("%d messages were fetched for %d events", fetched, len(reply.GetEvents()))
	}
	if err := testenv.Must(js.Stream(t.Context(), streams.Activity)).Purge(t.Context()); err != nil {
		t.Fatal(err)
	}
	newIdentity("web1").enrol(t, m)
	query.Cursor, query.Wait = reply.GetCursor(), time.Minute
	if reply = testenv.Must(feed.Read(t.Context(), query)); reply.GetGap() || len(reply.GetEvents()) != 1 {
		t.Errorf("afterwards: %v", reply)
	}
}

func TestStalledListenerHoldsNothingSlowsNobodyAndLearnsOfItsGap(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	js := dialAsMaster(t, m)
	h := issue(t, m, watcher("slow", "*"))
	next, stop := iter.Pull2(h.connect().Events(t.Context(), client.EventQuery{Cursor: testenv.Must(m.Client.Cursor(t.Context())), Pattern: "salt/key"}))
	defer stop()
	newIdentity("first").enrol(t, m)
	if event, err, _ := next(); event.GetKey().GetId() != "first" {
		t.Fatalf("%v, %v", event, err)
	}

	newIdentity("missed").join(t, m)
	flood(t, js, 3)
	if outcomes := outcomesOf(t, startJob(t, m.Client, "missed", "test.ping")); outcomes["missed"].Status != pb.OutcomeStatus_OUTCOME_STATUS_RETURNED {
		t.Errorf("meanwhile: %v", outcomes)
	}
	// The stream's caps drop the oldest in the same way, whoever has yet to read them.
	if err := testenv.Must(js.Stream(t.Context(), streams.Activity)).Purge(t.Context(), jetstream.WithPurgeKeep(10)); err != nil {
		t.Fatal(err)
	}
	newIdentity("last").enrol(t, m)
	gap, _, _ := next()
	if after, err, _ := next(); gap.Event != nil || after.GetKey().GetId() != "last" {
		t.Errorf("it read %v and then %v, %v", gap, after, err)
	}
}

func BenchmarkNarrowReaderPassing100000Events(b *testing.B) {
	m := mastertest.Start(b, nil)
	cursor := testenv.Must(m.Client.Cursor(b.Context()))
	flood(b, testenv.Must(streams.Open(dialAccount(b, m, bus.AccountCore))), 100)
	for _, pattern := range []string{"salt/key", "salt/minion/*/start", "*/start"} {
		b.Run(pattern, func(b *testing.B) {
			for b.Loop() {
				for event, err := range m.Client.Events(b.Context(), client.EventQuery{Cursor: cursor, Pattern: pattern, StoredOnly: true}) {
					b.Fatal(event, err)
				}
			}
		})
	}
}
