package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	systemTimeout = 10 * time.Second
	// stragglerTimeout is how long the other servers get to answer once one has. A server that has
	// died is still counted for a while.
	stragglerTimeout = 3 * time.Second
	connzPage        = 1024
)

// connection names one client's connection, in a bus of any number of servers.
type connection struct {
	server string
	id     uint64
}

// connectionEvent is what is needed of the server's connect and disconnect events.
type connectionEvent struct {
	Type   string
	Server struct{ ID string }
	Client struct {
		ID   uint64
		User string
	}
}

func (e connectionEvent) connection() connection { return connection{e.Server.ID, e.Client.ID} }

// followConnections passes on an account's events of a kind: CONNECT, DISCONNECT or * for both, in order.
func followConnections(system *nats.Conn, account, kind string, take func(connectionEvent)) error {
	_, err := system.Subscribe("$SYS.ACCOUNT."+account+"."+kind, func(message *nats.Msg) {
		var event connectionEvent
		if err := json.Unmarshal(message.Data, &event); err == nil {
			take(event)
		}
	})
	return err
}

// eachConnection visits an account's connections on every server that answers, or only one user's.
func eachConnection(system *nats.Conn, account, user string, visit func(at connection, user string)) error {
	answers, err := system.SubscribeSync(system.NewInbox())
	if err != nil {
		return err
	}
	defer func() { _ = answers.Unsubscribe() }()
	if err := system.PublishRequest("$SYS.REQ.SERVER.PING.STATSZ", answers.Subject, nil); err != nil {
		return err
	}
	var failures error
	for answered, servers, patience := 0, 1, systemTimeout; answered < servers; answered, patience = answered+1, stragglerTimeout {
		message, err := answers.NextMsg(patience)
		if errors.Is(err, nats.ErrTimeout) && answered > 0 {
			break
		}
		if err != nil {
			return err
		}
		var status natsserver.ServerStatsMsg
		if err := json.Unmarshal(message.Data, &status); err != nil {
			return err
		}
		servers = max(servers, status.Stats.ActiveServers)
		failures = errors.Join(failures, eachOnServer(system, status.Server.ID, natsserver.ConnzOptions{Account: account, User: user}, visit))
	}
	return failures
}

// eachOnServer reads pages that overlap. Connections that close meanwhile shift the rest towards the
// start, where an offset alone would pass over them.
func eachOnServer(system *nats.Conn, server string, options natsserver.ConnzOptions, visit func(at connection, user string)) error {
	options.Username, options.Sort, options.Limit = true, natsserver.ByCid, connzPage
	for last := uint64(0); ; {
		var page natsserver.Connz
		if err := askServer(system, server, "CONNZ", options, &page); err != nil {
			return err
		}
		if options.Offset > 0 && (len(page.Conns) == 0 || page.Conns[0].Cid > last) {
			options.Offset = max(options.Offset-connzPage/2, 0)
			continue
		}
		for _, listed := range page.Conns {
			if listed.Cid > last {
				last = listed.Cid
				visit(connection{server, listed.Cid}, listed.AuthorizedUser)
			}
		}
		if len(page.Conns) < connzPage {
			return nil
		}
		options.Offset += connzPage - 1
	}
}

func askServer(system *nats.Conn, server, question string, request, data any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	message, err := system.Request("$SYS.REQ.SERVER."+server+"."+question, body, systemTimeout)
	if err != nil {
		return fmt.Errorf("server %s: %w", server, err)
	}
	answer := natsserver.ServerAPIResponse{Data: data}
	if err := json.Unmarshal(message.Data, &answer); err != nil {
		return err
	}
	if answer.Error != nil {
		return answer.Error
	}
	return nil
}

// repeat calls step at intervals until ctx ends, and also after each break in the connection, during
// which events are lost.
func repeat(ctx context.Context, system *nats.Conn, interval time.Duration, step func()) {
	reconnected, ticker := system.StatusChanged(nats.CONNECTED), time.NewTicker(interval)
	defer system.RemoveStatusListener(reconnected)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-reconnected:
		}
		step()
	}
}
