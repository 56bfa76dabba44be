package master

import (
	"context"
	"fmt"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/bus/streams"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
)

// openRoom returns once the disk has room for the embedded server to start.
func (m *Master) openRoom(ctx context.Context) (*streams.Room, error) {
	room, err := streams.OpenRoom(ctx, m.Settings.DataDir(), m.Log)
	if err != nil {
		return nil, err
	}
	tending, stop := context.WithCancel(context.WithoutCancel(ctx))
	m.undo = append(m.undo, room.Close, stop)
	go room.Tend(tending)
	return room, nil
}

// ifRoomForJob refuses new jobs while the last of the room is needed for work under way, and for making room.
func (s *services) ifRoomForJob(runJob rpc.Handler) rpc.Handler {
	return func(ctx context.Context, call *rpc.Call, request []byte) error {
		if err := s.roomForJob(call.Principal); err != nil {
			return err
		}
		return runJob(ctx, call, request)
	}
}

func (s *services) roomForJob(caller bus.Principal) error {
	switch err := s.journal.CheckRoom(); {
	case err == nil:
		return nil
	case caller == keys.Reactor:
		// The reaction waits, since nobody would ask for it again.
		return rpc.Errorf(pb.ErrorCode_ERROR_CODE_BUSY, "%v", err)
	case caller == keys.Schedule || !s.authoriser.IsAdmin(caller):
		return fmt.Errorf("the job was not sent, and only an admin's are: %w", err)
	}
	return nil
}

func (s *services) roomForMachines(ctx context.Context) error {
	if err := s.journal.CheckRoom(); err != nil {
		return err
	}
	return streams.CheckLifecycleRoom(ctx, s.js)
}
