package server

import (
	"context"
	"encoding/json"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"
	"go.uber.org/zap"
)

const (
	heartbeatSubject  = "natron.heartbeat"
	heartbeatInterval = time.Second
	// missedHeartbeats is how many a master may miss before its connections are closed.
	missedHeartbeats = 5
)

type heartbeat struct {
	Instance string
	// Connections has, by server, the ids of the sender's.
	Connections map[string][]uint64
}

type peer struct {
	heartbeat
	// missed counts this master's own heartbeats that have come back since the peer's last.
	missed int
}

// WatchPeers closes the connections of any master or worker that has gone silent, until ctx ends. The
// servers would take a minute to notice, and give it its share of every request meanwhile. Time is
// counted in this master's own heartbeats, so one that was frozen itself blames nobody.
func WatchPeers(ctx context.Context, system *nats.Conn, own []*nats.Conn, log *zap.Logger) error {
	var (
		instance = nuid.Next()
		peers    = map[string]*peer{}
	)
	_, err := system.Subscribe(heartbeatSubject, func(message *nats.Msg) {
		var beat heartbeat
		if json.Unmarshal(message.Data, &beat) != nil {
			return
		}
		if beat.Instance != instance {
			peers[beat.Instance] = &peer{heartbeat: beat}
			return
		}
		for name, other := range peers {
			if other.missed++; other.missed > missedHeartbeats {
				delete(peers, name)
				go kickPeer(system, other.heartbeat, log)
			}
		}
	})
	go repeat(ctx, system, heartbeatInterval, func() {
		beat := heartbeat{Instance: instance, Connections: map[string][]uint64{}}
		for _, conn := range own {
			if id, err := conn.GetClientID(); err == nil {
				beat.Connections[conn.ConnectedServerId()] = append(beat.Connections[conn.ConnectedServerId()], id)
			}
		}
		if data, err := json.Marshal(beat); err == nil {
			_ = system.Publish(heartbeatSubject, data)
		}
	})
	return err
}

func kickPeer(system *nats.Conn, last heartbeat, log *zap.Logger) {
	for server, ids := range last.Connections {
		for _, id := range ids {
			// Mostly the peer has stopped, and its connection has gone with it.
			if askServer(system, server, "KICK", natsserver.KickClientReq{CID: id}, nil) == nil {
				log.Warn("closed a connection of a master or worker that has gone silent")
			}
		}
	}
}
