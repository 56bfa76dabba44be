package master_test

import (
	"cmp"
	"context"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/minion"
	"github.com/natron-fleet/natron/internal/modules/cmd"
	"github.com/natron-fleet/natron/internal/modules/test"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// identity is a minion's key, accepted or not.
type identity struct {
	bus.Minion
	pair nkeys.KeyPair
	key  *pb.MinionKey
	// via is the address to dial, if not the master's own.
	via string
}

func newIdentity(id string) identity {
	pair := testenv.Must(nkeys.CreateUser())
	public := testenv.Must(pair.PublicKey())
	return identity{bus.MinionWithKey(id, public), pair, &pb.MinionKey{Id: id, PublicKey: public, CreateId: "create-of-" + id}, ""}
}

func (i identity) enrol(t *testing.T, m *mastertest.Master) identity {
	t.Helper()
	if err := m.Worker.Fleet.Enrol(t.Context(), i.key); err != nil {
		t.Fatal(err)
	}
	return i
}

// dial connects as a minion would, for a test that then sends what a minion would not.
func (i identity) dial(t *testing.T, m *mastertest.Master) *nats.Conn {
	t.Helper()
	options := testenv.Must(bus.Identity{Key: i.pair, CA: m.Worker.Master.CA, Inbox: i.Inbox()}.Options())
	conn := testenv.Must(nats.Connect("tls://"+m.Address(), append(options,
		nats.Name(i.ID), nats.NoReconnect(), nats.Timeout(time.Minute), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...))
	t.Cleanup(conn.Close)
	return conn
}

// run runs the real minion until stop is called or the test ends.
func (i identity) run(t *testing.T, m *mastertest.Master, log *zap.Logger) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	table, dataDir := execution.NewTable(cmd.Module, test.Module), t.TempDir()
	config := minion.Config{
		ID: i.ID, Masters: []string{cmp.Or(i.via, m.Address())}, Key: i.pair, CA: m.Worker.Master.CA, Log: log,
		Host: func() *execution.Host {
			return &execution.Host{ID: i.ID, DataDir: dataDir, Table: table, Grains: value.NewMap, Memo: &execution.Memo{}, Log: log}
		},
	}
	running.Go(func() {
		if err := minion.Run(ctx, config); err != nil {
			t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func (i identity) await(t *testing.T, m *mastertest.Master) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := m.Worker.Fleet.Await(ctx, i.key); err != nil {
		t.Fatalf("%s: %v", i.ID, err)
	}
}

func liveMinion(t *testing.T, m *mastertest.Master, id string) (stop func()) {
	t.Helper()
	i := newIdentity(id).enrol(t, m)
	stop = i.run(t, m, zap.NewNop())
	i.await(t, m)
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
