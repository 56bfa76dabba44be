package master

import (
	"context"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/keys"
)

func (s *services) openGate(context.Context) error {
	s.gate = &keys.Gate{Store: s.keys}
	return nil
}

func (s *services) offerKeys(context.Context) error {
	s.operations[bus.OpKeyList] = rpc.Unary(s.fleet.ListKeys)
	s.operations[bus.OpKeyDelete] = rpc.Unary(s.fleet.DeleteKeys)
	s.operations[bus.OpKeyAssign] = rpc.Unary(s.fleet.Assign)
	return nil
}
