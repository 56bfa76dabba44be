package rpc

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

func TestAPrincipalAtItsLimitIsBusyUntilItsRequestsEndAndHoldsNobodyElseUp(t *testing.T) {
	t.Parallel()
	node := testenv.Must(natsserver.NewServer(&natsserver.Options{DontListen: true, NoSigs: true}))
	node.Start()
	t.Cleanup(node.Shutdown)
	testenv.Eventually(t, "the node is up", func() bool { return node.ReadyForConnections(time.Second) })
	conn := testenv.Must(nats.Connect("", nats.InProcessServer(node)))
	t.Cleanup(conn.Close)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	limits := map[bus.Principal]*Load{"requests": {1, 1 << 20, 1}, "bytes": {9, 1 << 20, 1}, "uploads": {9, 1 << 20, 1}}
	ended := make(chan struct{})
	hold := Unary(func(context.Context, bus.Principal, *pb.Error) (*pb.Error, error) {
		<-ended
		return &pb.Error{}, nil
	})
	quick := Unary(func(context.Context, bus.Principal, *pb.Error) (*pb.Error, error) { return &pb.Error{}, nil })
	testenv.Must(0, Service{
		Operations: map[string]Handler{"hold": hold, "quick": quick}, Permit: func(bus.Principal, string) error { return nil },
		Limit: func(principal bus.Principal) *Load { return limits[principal] }, Log: zap.NewNop(),
	}.Serve(ctx, conn))

	var retries []func() bool
	for principal, size := range map[bus.Principal]int{"requests": 1, "bytes": 600 << 10, "uploads": 2 << 20} {
		request := &pb.Error{Message: strings.Repeat("x", size)}
		ask := func(as bus.Principal) error {
			return Caller{Conn: conn, Principal: as}.Call(ctx, "quick", request, &pb.Error{})
		}
		t.Cleanup(testenv.Must(Caller{Conn: conn, Principal: principal}.Start(ctx, "hold", request)).Close)
		if refusal, refused := errors.AsType[*Error](ask(principal)); !refused || refusal.Code != pb.ErrorCode_ERROR_CODE_BUSY {
			t.Errorf("past the limit on %s: %v", principal, refusal)
		}
		if err := ask("unlimited"); err != nil {
			t.Errorf("another principal: %v", err)
		}
		retries = append(retries, func() bool { return ask(principal) == nil })
	}
	close(ended)
	for _, retry := range retries {
		testenv.Eventually(t, "there is room again", retry)
	}
}
