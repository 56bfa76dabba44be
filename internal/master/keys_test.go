package master_test

import (
	"fmt"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func TestDeletingOneKeyAmongThousandsCutsOffThatMinionAlone(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	// More than one page of the server's list of connections, and under its rate of handshakes.
	conns := make([]*nats.Conn, 2000)
	pace := time.NewTicker(2500 * time.Microsecond)
	for i := range conns {
		<-pace.C
		conns[i] = newIdentity(fmt.Sprintf("m%04d", i)).enrol(t, m).dial(t, m)
	}
	before := testenv.Must(m.Client.Keys(t.Context(), ""))
	deleted := testenv.Must(m.Client.DeleteKeys(t.Context(), before[1500:1501]))
	if len(deleted) != 1 || conns[1500].Flush() == nil {
		t.Errorf("deleted %v, and the minion is still served", deleted)
	}
	after := testenv.Must(m.Client.Keys(t.Context(), ""))
	for i, conn := range slices.Delete(conns, 1500, 1501) {
		if err := conn.Flush(); err != nil || !slices.ContainsFunc(before[i:i+2], func(key *pb.MinionKey) bool { return proto.Equal(key, after[i]) }) {
			t.Fatalf("%s was disturbed: %v", after[i].GetId(), err)
		}
	}

	testenv.Must(m.Client.DeleteKeys(t.Context(), after[1:]))
	for i, conn := range conns[:len(after)] {
		if served := conn.Flush() == nil; served != (i == 0) {
			t.Fatalf("after deleting all keys but the first, %s is served: %v", after[i].GetId(), served)
		}
	}
}

func TestListedKeyIsNotDeletedOnceItHasBeenReplaced(t *testing.T) {
	m := mastertest.Start(t, nil)
	old := newIdentity("web1").enrol(t, m)
	conn := old.dial(t, m)
	listed := testenv.Must(m.Client.Keys(t.Context(), "web1"))
	replacement := newIdentity("web1").enrol(t, m)
	testenv.Eventually(t, "the old key's connection is closed", conn.IsClosed)
	if deleted := testenv.Must(m.Client.DeleteKeys(t.Context(), listed)); len(deleted) != 0 || m.Worker.Fleet.Key("web1").GetPublicKey() != replacement.Key.GetPublicKey() {
		t.Errorf("deleted %v", deleted)
	}
}

func TestAnotherCreateCannotReplaceAKey(t *testing.T) {
	m := mastertest.Start(t, nil)
	holder, other := newIdentity("web1").enrol(t, m), newIdentity("web1")
	other.Key.CreateId = "another"
	if err := m.Worker.Fleet.Enrol(t.Context(), other.Key); err == nil || m.Worker.Fleet.Key("web1").GetPublicKey() != holder.Key.GetPublicKey() {
		t.Errorf("got %v", err)
	}
}

// relay passes connections on to the master, and counts those that are open and all that there were.
func relay(t *testing.T, to string) (address string, open, total *atomic.Int32) {
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	open, total = new(atomic.Int32), new(atomic.Int32)
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			open.Add(1)
			total.Add(1)
			go func() {
				defer open.Add(-1)
				defer near.Close()
				if far, err := net.Dial("tcp", to); err == nil {
					defer far.Close()
					go func() { _, _ = io.Copy(near, far) }()
					_, _ = io.Copy(far, near)
				}
				// Only the minion's own close ends this, whatever the master does.
				_, _ = io.Copy(io.Discard, near)
			}()
		}
	}()
	return listener.Addr().String(), open, total
}

func TestRefusedMinionKeepsTryingClosesItsSocketsAndGetsInOnceAccepted(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	address, open, total := relay(t, m.Address())
	core, logged := observer.New(zap.WarnLevel)
	waiting := newIdentity("early")
	waiting.Options.Set("master", value.String(address))
	waiting.Log = zap.New(core)
	t.Cleanup(testenv.Must(m.Run(waiting.Minion, t.TempDir())))
	testenv.Eventually(t, "it has been refused four times", func() bool { return total.Load() > 4 })
	testenv.Eventually(t, "the sockets of failed handshakes are closed", func() bool { return open.Load() == 0 })
	if entries := logged.All(); len(entries) != 1 {
		t.Errorf("logged %v", entries)
	} else {
		testenv.WantText(t, fmt.Sprint(entries[0].ContextMap()), "not accepted", "deleted", "starting or busy")
	}
	waiting.enrol(t, m)
	testenv.Eventually(t, "it answers", func() bool { return m.Worker.Fleet.Ping(t.Context(), waiting.Key) == nil })
}
