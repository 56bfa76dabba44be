package master

import (
	"context"
	"sync"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/internal/reactor"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
)

// prepareReactor has events kept for the reactor, which can act on them only once the door is open.
func (s *services) prepareReactor(ctx context.Context) (start func(context.Context) error, err error) {
	r, err := reactor.Prepare(ctx, reactor.Config{
		Settings: s.Settings, JetStream: s.js, Journal: s.journal, Client: s.as(keys.Reactor), Table: s.table, Log: s.Log,
	})
	if err != nil {
		return nil, err
	}
	s.operations[bus.OpReactorStatus] = rpc.Unary(func(ctx context.Context, _ bus.Principal, _ *emptypb.Empty) (*pb.ReactorStatus, error) {
		return r.Status(ctx)
	})
	return func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		var running sync.WaitGroup
		running.Go(func() { r.Run(ctx) })
		// It ends before the services that it calls, so that it cannot take their end for a refusal.
		s.undo = append(s.undo, running.Wait, cancel)
		return nil
	}, nil
}
