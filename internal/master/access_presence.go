package master

import (
	"context"
	"slices"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/server"
	pb "github.com/natron-fleet/natron/proto"
)

func (s *services) openPresence(ctx context.Context) error {
	census, err := server.TakeCensus(ctx, s.conns[bus.AccountSystem], bus.AccountFleet, s.Log)
	s.operations[bus.OpPresence] = rpc.Unary(func(context.Context, bus.Principal, *emptypb.Empty) (*pb.Presence, error) {
		var ids []string
		for _, user := range census.Users() {
			if minion, err := bus.ParseMinion(user); err == nil && s.keys.Accepted(minion) {
				ids = append(ids, minion.ID)
			}
		}
		slices.Sort(ids)
		return &pb.Presence{Ids: ids}, nil
	})
	return err
}
