package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/natron-fleet/natron/internal/testenv"
)

const (
	replayFleet  = 1000
	replayRounds = 3
)

// measureReplays reads a fleet's stored returns through the command line, beside a stock consumer that reads as
// many messages of their size and prints nothing.
func measureReplays(b *testing.B, r *report) {
	dial, stop := startBareServer(b)
	defer stop()
	conn := testenv.Must(dial())
	defer conn.Close()
	js := testenv.Must(jetstream.New(conn))
	bare := testenv.Must(js.CreateStream(b.Context(), jetstream.StreamConfig{Name: "returns", Subjects: []string{"return.>"}}))

	f := startFleet(b, nil)
	f.grow(replayFleet)
	stored := len(replay(f))
	for _, events := range []int{10_000, 100_000} {
		for ; stored < events; stored += replayFleet {
			if answers := f.ping(); answers != replayFleet {
				b.Fatalf("%d minions answered", answers)
			}
		}
		for i := range events - int(testenv.Must(bare.Info(b.Context())).State.Msgs) {
			testenv.Must(js.PublishAsync(fmt.Sprint("return.", events, ".", i), make([]byte, 200)))
			if i%1000 == 0 {
				<-js.PublishAsyncComplete()
			}
		}
		<-js.PublishAsyncComplete()
		testenv.Eventually(b, "the returns are stored", func() bool { return len(replay(f)) == stored })
		var replaying, consuming times
		for range replayRounds {
			replaying.record(func() { replay(f) })
			consuming.record(func() {
				messages := testenv.Must(testenv.Must(bare.OrderedConsumer(b.Context(), jetstream.OrderedConsumerConfig{})).Messages())
				defer messages.Stop()
				for range events {
					testenv.Must(messages.Next())
				}
			})
		}
		r.add(timed(fmt.Sprintf("Replay of %d events", stored), replaying).beside("bare NATS", consuming, replaying, 0))
	}
}

func replay(f *simulatedFleet) (lines []string) {
	return strings.Split(strings.TrimSpace(f.Run("events", "salt/job/*/ret/*", "--since", "1h", "--no-follow").Out), "\n")
}
