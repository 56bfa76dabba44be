package server

import (
	"context"
	"errors"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
)

const sweepInterval = 5 * time.Minute

// Evictor closes connections, on every server, once their keys or credentials have gone.
type Evictor struct {
	// Conn is a connection to the SYS account.
	Conn *nats.Conn
	// Admitted reports whether a user that was let into an account may still stay.
	Admitted func(account, user string) bool
	Log      *zap.Logger
}

// Watch checks each new connection again, since a key deleted during its handshake escapes Evict,
// and now and then all of them, in case an event was lost. It runs until ctx ends.
func (e Evictor) Watch(ctx context.Context) error {
	for _, account := range []string{bus.AccountFleet, bus.AccountOps, bus.AccountWatch} {
		err := followConnections(e.Conn, account, "CONNECT", func(event connectionEvent) { e.check(account, event.connection(), event.Client.User) })
		if err != nil {
			return err
		}
	}
	go repeat(ctx, e.Conn, sweepInterval, func() {
		e.Evict("")
		e.EvictPrincipal("")
	})
	return e.Conn.Flush()
}

// Evict closes the connections of a minion that may not stay. With no user, it checks them all.
func (e Evictor) Evict(user string) { e.evict(bus.AccountFleet, user) }

// EvictPrincipal is Evict for operators and subscribers.
func (e Evictor) EvictPrincipal(principal bus.Principal) {
	e.evict(bus.AccountWatch, string(principal))
	e.evict(bus.AccountOps, string(principal))
}

func (e Evictor) evict(account, user string) {
	if err := eachConnection(e.Conn, account, user, func(at connection, user string) { e.check(account, at, user) }); err != nil {
		e.Log.Warn("could not list connections", zap.Error(err))
	}
}

// check closes a connection that may not stay.
func (e Evictor) check(account string, at connection, user string) {
	if e.Admitted(account, user) {
		return
	}
	err := askServer(e.Conn, at.server, "KICK", natsserver.KickClientReq{CID: at.id}, nil)
	// The server refuses if the connection has gone, as it has when another master was quicker.
	if _, gone := errors.AsType[*natsserver.ApiError](err); err != nil && !gone {
		e.Log.Warn("could not close a connection", zap.String("user", user), zap.Error(err))
	}
}
