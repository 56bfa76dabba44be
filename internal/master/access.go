package master

import (
	"context"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/bus/server"
	"github.com/natron-fleet/natron/keys"
)

func (s *services) openAccess(context.Context) error {
	s.authoriser = keys.NewAuthoriser(s.secrets, s.gate)
	s.evictor = server.Evictor{Conn: s.conns[bus.AccountSystem], Admitted: s.authoriser.MayStay, Log: s.Log}
	return nil
}

func (s *services) startPresence(context.Context) error { return nil }
