package master

import (
	"context"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/modules"
	"github.com/natron-fleet/natron/internal/reactor"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
)

// AnotherReactor returns the reactor that a second master on this bus would have.
func (m *Master) AnotherReactor(ctx context.Context) (*reactor.Reactor, error) {
	js, err := streams.Open(m.conns[bus.AccountCore])
	if err != nil {
		return nil, err
	}
	journal, err := streams.OpenJournal(ctx, js, func(bus.Topic, *pb.Event) {})
	if err != nil {
		return nil, err
	}
	return reactor.Prepare(ctx, reactor.Config{
		Settings: m.Settings, JetStream: js, Journal: journal, Client: client.Over(m.conns[bus.AccountOps], keys.Reactor), Table: modules.All(), Log: m.Log,
	})
}
