package master

import (
	"context"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
)

func (s *services) offerMine(context.Context) error {
	s.operations[bus.OpMine] = rpc.Unary(s.fleet.Mine)
	return nil
}
