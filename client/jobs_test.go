package client

import (
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

func TestAJobWhoseStartIsLostIsAskedForAgain(t *testing.T) {
	server := testenv.Must(natsserver.NewServer(&natsserver.Options{DontListen: true, NoSigs: true}))
	server.Start()
	t.Cleanup(server.Shutdown)
	testenv.Eventually(t, "the server is up", func() bool { return server.ReadyForConnections(time.Second) })
	conn := testenv.Must(nats.Connect("", nats.InProcessServer(server)))
	t.Cleanup(conn.Close)
	answer := &pb.JobUpdate{Kind: &pb.JobUpdate_Outcome{Outcome: &pb.Outcome{Id: "web1"}}}
	testenv.Must(conn.Subscribe(bus.Principal("admin").Request(bus.OpJobRun), func(request *nats.Msg) {
		_ = request.Respond(testenv.Must(proto.Marshal(answer)))
		answer = &pb.JobUpdate{Kind: &pb.JobUpdate_Start{Start: &pb.JobStart{Jid: "1", Minions: []string{"web1"}, Repeat: true}}}
	}))
	if job, err := Over(conn, "admin").Start(t.Context(), Call{Target: "*", Function: "test.ping"}); err != nil || job.JID != "1" {
		t.Errorf("%+v, %v", job, err)
	}
}
