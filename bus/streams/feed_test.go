package streams_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

// expiring is a store in which ACTIVITY drops its first five messages just as the third is asked for.
type expiring struct{ jetstream.JetStream }

type expiringStream struct{ jetstream.Stream }

func (e expiring) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := e.JetStream.Stream(ctx, name)
	if name == streams.Activity {
		stream = expiringStream{stream}
	}
	return stream, err
}

func (e expiringStream) GetMsg(ctx context.Context, sequence uint64, options ...jetstream.GetMsgOpt) (*jetstream.RawStreamMsg, error) {
	if sequence == 3 {
		testenv.Must(0, e.Purge(ctx, jetstream.WithPurgeSequence(6)))
	}
	return e.Stream.GetMsg(ctx, sequence, options...)
}

func TestEventsThatExpireInTheMiddleOfAPageAreAGapAtTheirPlace(t *testing.T) {
	t.Parallel()
	js := startStore(t)
	journal, feed := openJournal(t, js), testenv.Must(streams.OpenFeed(t.Context(), expiring{js}, "epoch"))
	query := streams.Query{Cursor: testenv.Must(feed.Now(t.Context())), Match: func(string) bool { return true }}
	for number := range 7 {
		testenv.Must(0, journal.Store(t.Context(), bus.Topic{fmt.Sprint(number + 1)}, &pb.Event{}))
	}
	var heard []string
	for range 3 {
		reply := testenv.Must(feed.Read(t.Context(), query))
		if query.Cursor = reply.GetCursor(); reply.GetGap() {
			heard = append(heard, "gap")
		}
		for _, placed := range reply.GetEvents() {
			heard = append(heard, placed.GetEvent().GetTag())
		}
	}
	if got, want := strings.Join(heard, " "), "1 2 gap 6 7"; got != want {
		t.Errorf("heard %q, want %q", got, want)
	}
}
