package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/keys"
)

// measureBareFanOut times a stock server with TLS and nothing else: a message of 200 bytes to each of
// so many clients, and their answers. Nothing is authorised or stored.
func measureBareFanOut(b *testing.B, size int) (gathering times) {
	dial, stop := startBareServer(b)
	defer stop()
	payload := make([]byte, 200)
	var connecting errgroup.Group
	connecting.SetLimit(8)
	clients := make([]*nats.Conn, size)
	for i := range clients {
		connecting.Go(func() error {
			clients[i] = testenv.Must(dial())
			testenv.Must(clients[i].Subscribe(fmt.Sprint("job.", i), func(job *nats.Msg) { _ = job.Respond(payload) }))
			return clients[i].Flush()
		})
	}
	testenv.Must(0, connecting.Wait())
	asker := testenv.Must(dial())
	answers := testenv.Must(asker.SubscribeSync("answers"))
	for range fleetRounds {
		gathering.record(func() {
			for i := range size {
				testenv.Must(0, asker.PublishRequest(fmt.Sprint("job.", i), "answers", payload))
			}
			for range size {
				testenv.Must(answers.NextMsg(time.Minute))
			}
		})
		time.Sleep(time.Second)
	}
	for _, conn := range append(clients, asker) {
		conn.Close()
	}
	return gathering
}

func startBareServer(b *testing.B) (dial func() (*nats.Conn, error), stop func()) {
	dir, address := b.TempDir(), mastertest.FreeNodes(1)[0]
	testenv.Must(0, keys.CreateSecrets(filepath.Join(dir, "secrets")))
	ca := testenv.Must(keys.LoadSecrets(filepath.Join(dir, "secrets"))).CA
	certificate, key, err := ca.NodeCertificate([]string{"127.0.0.1"})
	testenv.Must(0, err)
	testenv.Must(0, mastertest.WriteFiles(dir, map[string]string{
		"ca.pem": string(ca.PEM()), "node.pem": string(certificate), "node.key": string(key),
		"nats.conf": fmt.Sprintf("listen: %q\njetstream { store_dir: store }\ntls { cert_file: node.pem, key_file: node.key, timeout: 30 }\n", address),
	}))
	server := exec.CommandContext(b.Context(), testbin.NATSServer(b), "-c", "nats.conf")
	server.Dir = dir
	testenv.Must(0, server.Start())
	dial = func() (*nats.Conn, error) {
		return nats.Connect(bus.URLs([]string{address}), nats.RootCAs(filepath.Join(dir, "ca.pem")), nats.Timeout(time.Minute), nats.NoReconnect())
	}
	testenv.Eventually(b, "the server listens", func() bool {
		conn, err := dial()
		conn.Close()
		return err == nil
	})
	return dial, func() {
		_ = server.Process.Signal(os.Kill)
		_ = server.Wait()
	}
}
