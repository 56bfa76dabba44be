package master

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/internal/fleet"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
)

func (s *services) openGate(context.Context) error {
	machines := &machineNames{records: s.records}
	s.gate = keys.NewGate(keys.GateConfig{
		Store: s.keys, Policy: keys.FreshPolicy(s.Settings.Dir, s.Log), Machine: machines.find, Now: time.Now,
		// The authoriser is built on the gate, and so comes later.
		IsAdmin: func(principal bus.Principal) bool { return s.authoriser.IsAdmin(principal) },
		Announce: func(topic bus.Topic, event *pb.Event) {
			s.journal.Append(topic, event, func(err error) { fleet.LogUnstored(s.Log, err, zap.String("tag", topic.Tag())) })
		},
	})
	// Its problems are logged now, and not at the first login.
	s.gate.Policy()
	return nil
}

func (s *services) offerKeys(ctx context.Context) error {
	registry := fleet.Registry{Fleet: s.fleet, Gate: s.gate, CA: s.secrets.CA}
	s.operations[bus.OpKeyList] = rpc.Unary(registry.ListKeys)
	s.operations[bus.OpKeyAccept] = rpc.Unary(registry.AcceptKeys)
	s.operations[bus.OpKeySeed] = rpc.Unary(registry.SeedKey)
	s.operations[bus.OpKeyReject] = rpc.Unary(s.fleet.RejectKeys)
	s.operations[bus.OpKeyDelete] = rpc.Unary(s.fleet.DeleteKeys)
	s.operations[bus.OpKeyAssign] = rpc.Unary(s.fleet.Assign)
	s.operations[bus.OpKeyClaims] = rpc.Unary(s.fleet.Claims)
	s.operations[bus.OpKeyApprove] = rpc.Unary(s.fleet.Approve)
	s.operations[bus.OpTokenIssue] = rpc.Unary(registry.IssueToken)
	s.operations[bus.OpTokenList] = rpc.Unary(registry.ListTokens)
	s.operations[bus.OpTokenRevoke] = rpc.Unary(registry.RevokeToken)
	return registry.AnswerJoiners(ctx)
}
