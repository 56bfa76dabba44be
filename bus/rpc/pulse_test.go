package rpc

import (
	"context"
	"errors"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

func TestOnAClusterACallerWaitsForASlowMasterAndNotForADeadOne(t *testing.T) {
	t.Parallel()
	node := testenv.Must(natsserver.NewServer(&natsserver.Options{
		Host: "127.0.0.1", Port: -1, NoSigs: true, Cluster: natsserver.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: -1},
	}))
	node.Start()
	t.Cleanup(node.Shutdown)
	testenv.Eventually(t, "the node is up", func() bool { return node.ReadyForConnections(time.Second) })
	master, operator := testenv.Must(nats.Connect(node.ClientURL())), testenv.Must(nats.Connect(node.ClientURL()))
	t.Cleanup(master.Close)
	t.Cleanup(operator.Close)
	slow := Unary(func(context.Context, bus.Principal, *pb.Error) (*pb.Error, error) {
		time.Sleep(pulseSilence + pulseInterval)
		return &pb.Error{}, nil
	})
	service := Service{Operations: map[string]Handler{"slow": slow}, Permit: func(bus.Principal, string) error { return nil }, Log: zap.NewNop()}
	testenv.Must(0, service.Serve(t.Context(), master))
	testenv.Must(master.Subscribe(deadMaster{}.Request("any"), func(*nats.Msg) {}))
	testenv.Must(0, master.Flush())

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	unanswered := make(chan error)
	go func() {
		unanswered <- Caller{Conn: operator, Principal: deadMaster{}, Watch: true}.Call(ctx, "any", &pb.Error{}, &pb.Error{})
	}()
	if err := (Caller{Conn: operator, Principal: bus.Principal("admin"), Watch: true}).Call(ctx, "slow", &pb.Error{}, &pb.Error{}); err != nil {
		t.Errorf("a slow master: %v", err)
	}
	if err := <-unanswered; !errors.Is(err, ErrSilent) {
		t.Errorf("a dead master: %v", err)
	}
}

// deadMaster is an address at which requests are taken, and nothing more.
type deadMaster struct{}

func (deadMaster) Inbox() string         { return "in.dead" }
func (deadMaster) Request(string) string { return "dead" }
