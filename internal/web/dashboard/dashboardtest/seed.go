package dashboardtest

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/server"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Seeded is a master whose stores are filled directly, as no test can afford to run a large fleet.
// Its worker takes no operation.
type Seeded struct {
	*mastertest.Master
	tb      testing.TB
	js      jetstream.JetStream
	journal *streams.Journal
}

// StartSeeded starts a master that serves HTTP until the test ends.
func StartSeeded(tb testing.TB) *Seeded {
	dir := tb.TempDir()
	testenv.Must(dir, mastertest.WriteFiles(dir, map[string]string{"master": Setting()}))
	m := testenv.Must(mastertest.Open(dir))
	tb.Cleanup(m.Close)
	// This is how a second master would join.
	secrets := testenv.Must(keys.LoadSecrets(filepath.Join(m.Settings.DataDir(), "secrets")))
	conn := testenv.Must(server.NewCluster(server.Config{MasterKey: secrets.MasterKey, Log: zap.NewNop()}, m.Addresses(), secrets.CA.PEM()).Connect(bus.AccountCore))
	tb.Cleanup(conn.Close)
	js := testenv.Must(streams.Open(conn))
	return &Seeded{m, tb, js, testenv.Must(streams.OpenJournal(tb.Context(), js, func(bus.Topic, *pb.Event) {}))}
}

// Names returns m1, m2 and so on.
func Names(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint("m", i+1)
	}
	return names
}

// AddKeys accepts a key for each id. No minion connects with them.
func (s *Seeded) AddKeys(ids []string) {
	var enrolling errgroup.Group
	enrolling.SetLimit(64)
	for _, id := range ids {
		enrolling.Go(func() error { return s.Worker.Fleet.Enrol(s.tb.Context(), mastertest.NewMinion(id).Key) })
	}
	testenv.Must(ids, enrolling.Wait())
}

// AddMachines stores the record and the events of a finished create for each name.
func (s *Seeded) AddMachines(names []string) {
	var messages []*nats.Msg
	for i, name := range names {
		for phase := pb.Phase_PHASE_CREATING; phase <= pb.Phase_PHASE_CREATED; phase++ {
			told := &pb.CloudEvent{Name: name, Profile: "web", Provider: "sky:stub", Operation: name}
			messages = append(messages, testenv.Must(streams.LifecycleMessage(bus.CloudTopic(name, bus.PhaseName(phase)), &pb.Event{Body: &pb.Event_Cloud{Cloud: told}})))
		}
		record := &pb.Machine{
			Spec: &pb.Spec{Name: name, Profile: "web", Provider: "sky", Driver: "stub"}, CreateId: name, MinionId: name,
			Phase: pb.Phase_PHASE_CREATED, Operation: &pb.Operation{Id: name, Started: timestamppb.Now()},
			Instance: &pb.Instance{Zone: "north-1", Size: "small", Arch: "x86_64", PublicIps: []string{fmt.Sprintf("2001:db8::%x", i)}},
		}
		messages = append(messages, &nats.Msg{Subject: streams.RecordPrefix + bus.Escape(name), Data: testenv.Must(proto.Marshal(record))})
	}
	s.write(messages)
}

func (s *Seeded) write(messages []*nats.Msg) {
	for batch := range slices.Chunk(messages, 1000) {
		testenv.Must(streams.Write(s.tb.Context(), s.js, batch))
	}
}

// AddPing stores a test.ping and, as fast as a master would, a return from each id.
func (s *Seeded) AddPing(ids []string) {
	const function = "test.ping"
	jid := bus.JID(time.Now())
	start := &pb.JobEvent{Jid: jid, Fun: function, Tgt: "*", TgtType: "glob", User: "admin", Minions: ids}
	testenv.Must(jid, s.journal.Store(s.tb.Context(), bus.JobTopic(jid), &pb.Event{Body: &pb.Event_Job{Job: start}}))
	var storing sync.WaitGroup
	storing.Add(len(ids))
	for _, id := range ids {
		answer := &pb.ReturnEvent{Jid: jid, Id: id, Fun: function, Success: true, Return: value.ToProto(value.Bool(true))}
		s.journal.Append(bus.ReturnTopic(jid, id), &pb.Event{Body: &pb.Event_Return{Return: answer}}, func(err error) {
			defer storing.Done()
			if err != nil {
				s.tb.Error(err)
			}
		})
	}
	storing.Wait()
}

// LoseEvents has the stream of jobs drop a stretch that no reader has seen, as a full one does.
func (s *Seeded) LoseEvents() {
	stream := testenv.Must(s.js.Stream(s.tb.Context(), streams.Activity))
	// Written round the journal, the message wakes no reader.
	s.write([]*nats.Msg{{Subject: streams.ActivityPrefix + "lost"}})
	testenv.Must(stream, stream.Purge(s.tb.Context()))
}
