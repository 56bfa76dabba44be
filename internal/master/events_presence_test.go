package master_test

import (
	"slices"
	"testing"
	"time"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

func awaitPresence(t *testing.T, m *mastertest.Master, ids ...string) {
	t.Helper()
	testenv.Eventually(t, "presence is as expected", func() bool { return slices.Equal(testenv.Must(m.Client.Presence(t.Context())), ids) })
}

func TestMinionIsPresentWhileAnyOfItsConnectionsIs(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	web, db := newIdentity("web.1").enrol(t, m), newIdentity("db").enrol(t, m)
	daemon, call := web.dial(t, m), web.dial(t, m)
	awaitPresence(t, m, "web.1")
	call.Close()
	db.dial(t, m)
	awaitPresence(t, m, "db", "web.1")
	daemon.Close()
	awaitPresence(t, m, "db")
}

func TestPresenceEventsTellOfEachChangeAndOfNoLossOverARestart(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, map[string]string{"master": "presence_events: True\nloop_interval: 0.02"})
	awaitReport := func(want string) {
		t.Helper()
		ctx := t.Context()
		deadline := time.AfterFunc(time.Minute, m.Client.Close)
		defer deadline.Stop()
		seen := 0
		for event, err := range m.Client.Events(ctx, client.EventQuery{Pattern: "salt/presence/present"}) {
			present, _ := testenv.Must(event, err).Data().Get("present")
			// The change follows the first such report, so it comes before the second.
			if value.Repr(present) != want {
				continue
			}
			if seen++; seen == 2 {
				return
			}
		}
	}
	web := newIdentity("web1").enrol(t, m)
	web.dial(t, m)
	awaitReport("['web1']")
	m.Close()
	m = mastertest.Resume(t, m.Settings.Dir)
	// Several reports fall due before the minion is back.
	time.Sleep(100 * time.Millisecond)
	conn := web.dial(t, m)
	awaitReport("['web1']")
	conn.Close()
	awaitReport("[]")

	var changes []string
	for _, event := range storedEvents(t, m.Client, client.EventQuery{Pattern: "salt/presence/change"}) {
		data := event.Data()
		data.Delete("_stamp")
		changes = append(changes, value.Repr(data))
	}
	if want := []string{"{'new': ['web1'], 'lost': []}", "{'new': [], 'lost': ['web1']}"}; !slices.Equal(changes, want) {
		t.Errorf("changes: %v", changes)
	}
}
