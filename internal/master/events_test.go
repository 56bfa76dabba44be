package master_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func dialAsMaster(t *testing.T, m *mastertest.Master) jetstream.JetStream {
	return testenv.Must(streams.Open(dialAccount(t, m, bus.AccountCore)))
}

// dialAccount logs in as a second master would.
func dialAccount(t testing.TB, m *mastertest.Master, account string) *nats.Conn {
	secrets := testenv.Must(keys.LoadSecrets(m.Settings.DataDir() + "/secrets"))
	options := testenv.Must(bus.Identity{Key: secrets.MasterKey(account), CA: secrets.CA.PEM(), Inbox: "_INBOX"}.Options())
	conn := testenv.Must(nats.Connect("tls://"+m.Address(), options...))
	t.Cleanup(conn.Close)
	return conn
}

func tagsOf(events []client.Event) []string {
	var tags []string
	for _, event := range events {
		tags = append(tags, event.GetTag())
	}
	return tags
}

func TestEveryCursorResumesWithTheEventsAfterItAcrossStreamsAndPages(t *testing.T) {
	m := mastertest.Start(t, nil)
	js := dialAsMaster(t, m)
	journal := testenv.Must(streams.OpenJournal(t.Context(), js, func(bus.Topic, *pb.Event) {}))
	var want []string
	for round := range 5 {
		for i := range 999 {
			topic := bus.Topic{"test", fmt.Sprint(round, "-", i)}
			journal.Append(topic, &pb.Event{}, func(error) {})
			want = append(want, topic.Tag())
		}
		last, lifecycle := bus.Topic{"test", "last"}, bus.CloudTopic(fmt.Sprint("m", round), "created")
		if err := journal.Store(t.Context(), last, &pb.Event{}); err != nil {
			t.Fatal(err)
		}
		testenv.Must(streams.Write(t.Context(), js, []*nats.Msg{testenv.Must(streams.LifecycleMessage(lifecycle, &pb.Event{}))}))
		want = append(want, last.Tag(), lifecycle.Tag())
	}
	all := storedEvents(t, m.Client, client.EventQuery{})
	if !slices.Equal(tagsOf(all), want) {
		t.Fatalf("read %d events of %d, or in another order", len(all), len(want))
	}
	for _, at := range []int{0, 999, 1000, 2001, 4000, len(all) - 1} {
		if rest := storedEvents(t, m.Client, client.EventQuery{Cursor: all[at].Cursor}); !slices.Equal(tagsOf(rest), want[at+1:]) {
			t.Errorf("after event %d: %d events, want %d", at, len(rest), len(want)-at-1)
		}
	}
	if got := tagsOf(storedEvents(t, m.Client, client.EventQuery{Pattern: "salt/cloud/m[34]/*"})); len(got) != 2 {
		t.Errorf("with a pattern: %v", got)
	}
}

func TestReaderLearnsOfEventsThatExpiredUnread(t *testing.T) {
	m := mastertest.Start(t, nil)
	for _, id := range []string{"a", "b", "c"} {
		newIdentity(id).enrol(t, m)
	}
	var all []client.Event
	testenv.Eventually(t, "the events are stored", func() bool { all = storedEvents(t, m.Client, client.EventQuery{}); return len(all) == 3 })
	if err := testenv.Must(dialAsMaster(t, m).Stream(t.Context(), streams.Activity)).Purge(t.Context(), jetstream.WithPurgeKeep(1)); err != nil {
		t.Fatal(err)
	}
	if got := storedEvents(t, m.Client, client.EventQuery{Cursor: all[0].Cursor}); len(got) != 2 || got[0].Event != nil || got[1].GetKey().GetId() != "c" {
		t.Errorf("from before the gap: %v", got)
	}
	if got := storedEvents(t, m.Client, client.EventQuery{Cursor: all[1].Cursor}); len(got) != 1 || got[0].Event == nil {
		t.Errorf("with nothing missed: %v", got)
	}
	aged := all[2].Cursor[:strings.LastIndexByte(all[2].Cursor, '-')] + "-1000000000"
	if got := storedEvents(t, m.Client, client.EventQuery{Cursor: aged}); len(got) != 1 || got[0].Event != nil {
		t.Errorf("from a cursor older than lifecycle events are kept: %v", got)
	}
}

func TestForeignAndMalformedCursorsAreRefused(t *testing.T) {
	m := mastertest.Start(t, nil)
	for cursor, want := range map[string]string{"00000000-1-1-1": "another master", "yesterday": "not a cursor", "a-1-1--1": "not a cursor"} {
		for _, err := range m.Client.Events(t.Context(), client.EventQuery{Cursor: cursor}) {
			testenv.WantText(t, fmt.Sprint(err), want)
			break
		}
	}
}

func TestJobEventsCarrySaltsFields(t *testing.T) {
	m := mastertest.Start(t, nil)
	newIdentity("web1").join(t, m)
	job := startJob(t, m.Client, "web*", "cmd.run", "echo hi", "cwd=/")
	var got []string
	for event, err := range m.Client.Events(t.Context(), client.EventQuery{Pattern: "salt/job/" + job.JID + "/*", Since: time.Hour}) {
		data := testenv.Must(event, err).Data()
		data.Delete("_stamp")
		if got = append(got, strings.ReplaceAll(value.Repr(data), job.JID, "JID")); len(got) == 2 {
			break
		}
	}
	arguments := "['echo hi', {'cwd': '/', '__kwarg__': True}]"
	want := []string{
		"{'jid': 'JID', 'tgt': 'web*', 'tgt_type': 'glob', 'fun': 'cmd.run', 'arg': " + arguments + ", 'user': 'admin', 'minions': ['web1'], 'missing': []}",
		"{'jid': 'JID', 'id': 'web1', 'fun': 'cmd.run', 'fun_args': " + arguments + ", 'return': 'hi', 'retcode': 0, 'success': True, 'cmd': '_return'}",
	}
	if !slices.Equal(got, want) || len(job.JID) != 20 {
		t.Errorf("job %s:\n%s", job.JID, strings.Join(got, "\n"))
	}
}
