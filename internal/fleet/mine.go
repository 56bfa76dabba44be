package fleet

import (
	"context"
	"errors"

	pb "github.com/natron-fleet/natron/proto"
)

type mine struct{}

func openMine(context.Context, Config) (*mine, error) { return &mine{}, nil }

func (f *Fleet) serveMine(context.Context, uplink, *pb.MineRequest) error {
	return errors.New("the master keeps no mine")
}
