package server

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/bus"
)

const (
	sweepInterval = 5 * time.Minute
	systemTimeout = 10 * time.Second
	connzPage     = 1024
)

// Evictor closes minions' connections once their keys have gone.
type Evictor struct {
	// Conn is a connection to the SYS account.
	Conn *nats.Conn
	// Admitted reports whether a user that was let in may still stay.
	Admitted func(user string) bool
	Log      *zap.Logger
}

// Watch checks each new connection again, since a key deleted during its handshake escapes Evict,
// and now and then all of them, in case an event was lost. It runs until ctx ends.
func (e Evictor) Watch(ctx context.Context) error {
	_, err := e.Conn.Subscribe("$SYS.ACCOUNT."+bus.AccountFleet+".CONNECT", func(message *nats.Msg) {
		var event natsserver.ConnectEventMsg
		if err := json.Unmarshal(message.Data, &event); err == nil {
			e.check(event.Server.ID, event.Client.ID, event.Client.User)
		}
	})
	if err != nil {
		return err
	}
	go func() {
		for ticker := time.NewTicker(sweepInterval); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				e.Evict("")
			}
		}
	}()
	return e.Conn.Flush()
}

// Evict closes the connections of a user who may not stay. With no user, it checks them all.
func (e Evictor) Evict(user string) {
	for offset := 0; ; offset += connzPage {
		page, err := e.connections(user, offset)
		if err != nil {
			e.Log.Warn("could not list connections", zap.Error(err))
			return
		}
		for _, connection := range page.Conns {
			if !e.check(page.ID, connection.Cid, connection.AuthorizedUser) {
				offset--
			}
		}
		if len(page.Conns) < connzPage {
			return
		}
	}
}

func (e Evictor) connections(user string, offset int) (*natsserver.Connz, error) {
	request, err := json.Marshal(natsserver.ConnzOptions{
		Account: bus.AccountFleet, User: user, Username: true, Offset: offset, Limit: connzPage,
	})
	if err != nil {
		return nil, err
	}
	message, err := e.Conn.Request("$SYS.REQ.SERVER.PING.CONNZ", request, systemTimeout)
	if err != nil {
		return nil, err
	}
	var answer natsserver.ServerAPIConnzResponse
	if err := json.Unmarshal(message.Data, &answer); err != nil {
		return nil, err
	}
	if answer.Error != nil {
		return nil, answer.Error
	}
	return answer.Data, nil
}

// check closes a connection that may not stay, and reports whether it is still there.
func (e Evictor) check(serverID string, connection uint64, user string) bool {
	if e.Admitted(user) {
		return true
	}
	request := fmt.Appendf(nil, `{"cid":%d}`, connection)
	if _, err := e.Conn.Request("$SYS.REQ.SERVER."+serverID+".KICK", request, systemTimeout); err != nil {
		e.Log.Warn("could not close a connection", zap.String("user", user), zap.Error(err))
		return true
	}
	return false
}
