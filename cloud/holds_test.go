package cloud

import (
	"fmt"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

// holdQueue holds the operations of one map on a real consumer. All wait, until their function is called.
func holdQueue(t *testing.T, length int) (*holder, jetstream.Consumer, []func()) {
	server := testenv.Must(natsserver.NewServer(&natsserver.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir()}))
	server.Start()
	t.Cleanup(server.WaitForShutdown)
	t.Cleanup(server.Shutdown)
	if !server.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	conn := testenv.Must(nats.Connect("", nats.InProcessServer(server)))
	t.Cleanup(conn.Close)
	js := testenv.Must(jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute)))
	stream := testenv.Must(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "work", Storage: jetstream.MemoryStorage}))
	for place := range length {
		testenv.Must(0, conn.Publish("work", fmt.Append(nil, place)))
	}
	// Nothing may fall due while a busy machine sets the scene.
	config := jetstream.ConsumerConfig{Durable: "workers", AckWait: time.Hour, MaxAckPending: -1}
	batch := testenv.Must(testenv.Must(stream.CreateConsumer(t.Context(), config)).Fetch(length, jetstream.FetchMaxWait(time.Minute)))
	h := &holder{conn: conn, byOperation: map[string]*hold{}}
	var turns []func()
	for message := range batch.Messages() {
		operation := &pb.Operation{Id: string(message.Data()), Pool: "map"}
		h.take(operation.GetId(), message)
		turns = append(turns, h.queue(&Record{Machine: &pb.Machine{Operation: operation}, revision: uint64(len(turns))}))
	}
	config.AckWait = takeover
	return h, testenv.Must(stream.UpdateConsumer(t.Context(), config)), turns
}

func TestHoldingALongQueueCostsAFractionOfItsLength(t *testing.T) {
	t.Parallel()
	const length, rounds = 10_000, 100
	h, _, _ := holdQueue(t, length)
	before, start := h.conn.Stats().OutMsgs, time.Now()
	for round := range rounds {
		h.renew(start.Add(time.Duration(round) * renewal))
	}
	if each := (h.conn.Stats().OutMsgs - before) / rounds; each > length/10 || each < 100 {
		t.Errorf("each round sent %d messages", each)
	}
}

func TestASilentWorkerFirstLosesWhatRunsOrIsNextAndThenItsQueue(t *testing.T) {
	t.Parallel()
	const length = 10_000
	h, consumer, turns := holdQueue(t, length)
	h.renew(time.Now())
	turns[length-1]()
	awaited := map[string]bool{"0": true, "99": true, "110": true, fmt.Sprint(length - 1): true}
	testenv.Must(0, h.conn.FlushTimeout(time.Minute))
	messages := testenv.Must(consumer.Messages())
	defer messages.Stop()
	for len(awaited) > 0 {
		message := testenv.Must(messages.Next(jetstream.NextMaxWait(time.Minute)))
		if string(message.Data()) == fmt.Sprint(length-2) {
			t.Fatalf("the end of the queue came back before %v", awaited)
		}
		delete(awaited, string(message.Data()))
		testenv.Must(0, message.Ack())
	}
}

func TestAnOperationThatWasFarBackInItsQueueCanBeFinished(t *testing.T) {
	t.Parallel()
	h, consumer, turns := holdQueue(t, 200)
	h.renew(time.Now())
	for place, turn := range turns {
		turn()
		h.release(fmt.Sprint(place), true)
	}
	testenv.Eventually(t, "the bus holds nothing", func() bool { return testenv.Must(consumer.Info(t.Context())).NumAckPending == 0 })
}

func TestAnOperationCountsAsQueuedUntilItHasAPlaceInItsPool(t *testing.T) {
	t.Parallel()
	w := &Worker{}
	w.tasks.holds.byOperation = map[string]*hold{"first": {}, "second": {}}
	await := func(id string) (leave func()) {
		o := &operation{Worker: w, record: &Record{Machine: &pb.Machine{Operation: &pb.Operation{Id: id, Pool: "map"}}}}
		leave, _ = o.awaitTurn(t.Context())
		return leave
	}
	queued := func(id string) bool {
		w.tasks.holds.mu.Lock()
		defer w.tasks.holds.mu.Unlock()
		return w.tasks.holds.byOperation[id].pool != ""
	}
	leave, turn := await("first"), make(chan func(), 1)
	go func() { turn <- await("second") }()
	testenv.Eventually(t, "only the second is queued", func() bool { return queued("second") && !queued("first") })
	leave()
	if <-turn; queued("second") {
		t.Error("the second runs, and still counts as queued")
	}
}
