package master

import (
	"context"
	"fmt"
	"os"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	pb "github.com/natron-fleet/natron/proto"
)

func (s *services) offerDoctor(context.Context) error {
	s.operations[bus.OpDoctor] = rpc.Unary(s.doctor)
	return nil
}

func (s *services) doctor(ctx context.Context, _ bus.Principal, request *pb.DoctorRequest) (*pb.DoctorReport, error) {
	// Two folders with one root_dir lead to the same master, as /etc/salt and /etc/natron do.
	if asked := request.GetConfigDir(); asked != "" && !sameFolder(asked, s.Settings.Dir) {
		return nil, fmt.Errorf("the running master reads %s, not %s", s.Settings.Dir, asked)
	}
	return s.planner.Doctor(ctx)
}

func sameFolder(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}
