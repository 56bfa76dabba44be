package master_test

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

// identity is a minion's key, accepted or not.
type identity struct{ mastertest.Minion }

func newIdentity(id string) identity { return identity{mastertest.NewMinion(id)} }

func (i identity) enrol(t *testing.T, m *mastertest.Master) identity {
	t.Helper()
	if err := m.Worker.Fleet.Enrol(t.Context(), i.Key); err != nil {
		t.Fatal(err)
	}
	return i
}

// dial connects as a minion would, for a test that then sends what a minion would not.
func (i identity) dial(t *testing.T, m *mastertest.Master) *nats.Conn {
	t.Helper()
	options := testenv.Must(bus.Identity{Key: i.Pair, CA: m.Worker.Master.CA, Inbox: i.Inbox()}.Options())
	options = append(options, nats.Name(i.ID), nats.NoReconnect(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	var conn *nats.Conn
	// A busy master sheds logins.
	testenv.Eventually(t, i.ID+" is let in", func() bool {
		conn, _ = nats.Connect("tls://"+m.Address(), options...)
		return conn != nil
	})
	t.Cleanup(conn.Close)
	return conn
}

// join runs the real minion until stop is called or the test ends.
func (i identity) join(t *testing.T, m *mastertest.Master) (stop func()) {
	stop = testenv.Must(m.Join(t.Context(), i.Minion, t.TempDir()))
	t.Cleanup(stop)
	return stop
}

func startJob(t *testing.T, c *client.Client, target, function string, words ...string) *client.Job {
	t.Helper()
	call := client.Call{Target: target, Function: function}
	call.Args, call.Kwargs = value.ParseArguments(words, nil)
	job, err := c.Start(t.Context(), call)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(job.Close)
	return job
}

func outcomesOf(t *testing.T, job *client.Job) map[string]client.Outcome {
	t.Helper()
	outcomes := map[string]client.Outcome{}
	for outcome, err := range job.Outcomes(t.Context(), 100*time.Millisecond) {
		if err != nil {
			t.Fatal(err)
		}
		outcomes[outcome.ID] = outcome
	}
	return outcomes
}

func storedEvents(t *testing.T, c *client.Client, query client.EventQuery) []client.Event {
	t.Helper()
	if query.StoredOnly = true; query.Cursor == "" {
		query.Since = time.Hour
	}
	var events []client.Event
	for event, err := range c.Events(t.Context(), query) {
		if err != nil {
			t.Fatal(err)
		}
		events = append(events, event)
	}
	return events
}
