package master_test

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/keys"
)

// A node that is cut off cannot know what the others have stored since. A read that ended there would
// move a subscriber's cursor past events that it has not seen.
func TestReadNeverEndsOnTheWordOfANodeWithNoLeader(t *testing.T) {
	t.Parallel()
	cluster := mastertest.StartCluster(t, "")
	m := cluster.Master(nil)
	newIdentity("web1").join(t, m)()
	m.Close()

	secrets := testenv.Must(keys.LoadSecrets(cluster.Secrets))
	options := testenv.Must(bus.Identity{Key: secrets.MasterKey(bus.AccountCore), CA: secrets.CA.PEM(), Inbox: "_INBOX"}.Options())
	conn := testenv.Must(nats.Connect(bus.URLs(cluster.Nodes[:1]), options...))
	defer conn.Close()
	js := testenv.Must(streams.OpenCluster(conn))
	readAll := func() error {
		return streams.Each(t.Context(), js, streams.Activity, ">", func(*jetstream.RawStreamMsg) error { return nil })
	}
	testenv.Eventually(t, "a whole cluster can be read", func() bool { return readAll() == nil })
	feed := testenv.Must(streams.OpenFeed(t.Context(), js, "epoch"))

	cluster.StopNode(1)
	cluster.StopNode(2)
	testenv.Eventually(t, "the last node answers by itself", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		stream, err := js.Stream(ctx, streams.Activity)
		return err == nil && stream.CachedInfo().Cluster.Leader == ""
	})
	if err := readAll(); !streams.IsPassing(err) {
		t.Errorf("the read ended with %v", err)
	}
	if cursor, err := feed.Now(t.Context()); !streams.IsPassing(err) {
		t.Errorf("now is %q, %v", cursor, err)
	}
}
