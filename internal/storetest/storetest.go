// Package storetest runs a NATS server with Natron's streams and no master, for the tests of what a master is made of.
package storetest

import (
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/internal/testenv"
)

// Start returns what connects to a new server, which opens no port.
func Start(t *testing.T) (connect func() *nats.Conn) {
	server := testenv.Must(natsserver.NewServer(&natsserver.Options{DontListen: true, NoSigs: true, JetStream: true, JetStreamMaxStore: 1 << 40, StoreDir: t.TempDir()}))
	server.Start()
	t.Cleanup(func() {
		server.Shutdown()
		server.WaitForShutdown()
	})
	testenv.Eventually(t, "the server is up", func() bool { return server.ReadyForConnections(time.Second) })
	connect = func() *nats.Conn {
		conn := testenv.Must(nats.Connect("", nats.InProcessServer(server), nats.Timeout(time.Minute)))
		t.Cleanup(conn.Close)
		return conn
	}
	testenv.Must(0, streams.Create(t.Context(), testenv.Must(streams.Open(connect())), time.Hour))
	return connect
}
