package minion

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/bus"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	// twinPatience is how long another connection with this key has to show that it is alive. One that
	// a reboot left behind stays on the server for up to a minute.
	twinPatience = 2 * time.Second
	// commandBacklog is how many commands may wait to be started.
	commandBacklog = 4096
)

// listen takes the minion's commands on this connection, unless another process with the same key does,
// as on a cloned disk. Commands need what the welcome says, so they wait for it.
func (l *link) listen(ctx context.Context, conn *nats.Conn, closed, welcomed <-chan struct{}) error {
	// One channel keeps the order, so a process that wakes learns that it was replaced before it sees a job.
	incoming := make(chan *nats.Msg, commandBacklog)
	if _, err := conn.ChanSubscribe(l.address.Twins(), incoming); err != nil {
		return err
	}
	if err := l.claim(ctx, conn, incoming); err != nil {
		return err
	}
	commands, err := conn.ChanSubscribe(l.address.Commands(), incoming)
	if err != nil {
		return err
	}
	l.commands.Store(commands)
	go func() {
		for {
			select {
			case <-closed:
				return
			case message := <-incoming:
				if message.Subject == l.address.Commands() {
					<-welcomed
					l.takeCommand(message)
				} else if !l.answerTwin(conn, message) {
					conn.Close()
					return
				}
			}
		}
	}()
	return nil
}

func (l *link) takeCommand(message *nats.Msg) {
	command := &pb.Command{}
	if err := proto.Unmarshal(message.Data, command); err != nil {
		l.config.Log.Warn("dropped a malformed command", zap.Error(err))
	} else if l.welcome.Load() != nil {
		if window := command.GetReconnectWindow(); window != nil {
			l.window.Store(int64(window.AsDuration()))
		}
		l.obey(command)
	}
}

// claim asks for other processes with this key. It listens first, so of two that connect together
// at least one hears the other. With nobody there, the server says so at once.
func (l *link) claim(ctx context.Context, conn *nats.Conn, incoming chan *nats.Msg) error {
	nobody, err := conn.ChanSubscribe(l.address.Inbox()+".twins", incoming)
	if err != nil {
		return err
	}
	defer func() { _ = nobody.Unsubscribe() }()
	if err := l.tellTwins(conn, pb.TwinState_TWIN_STATE_ASKING, nobody.Subject); err != nil {
		return err
	}
	for silence := time.After(twinPatience); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-silence:
			return l.tellTwins(conn, pb.TwinState_TWIN_STATE_TAKING_OVER, "")
		case message := <-incoming:
			twin := &pb.Twin{}
			switch {
			case message.Subject == nobody.Subject:
				return nil
			case proto.Unmarshal(message.Data, twin) != nil:
			case twin.GetState() != pb.TwinState_TWIN_STATE_ASKING || twin.GetInstance() < l.instance:
				return l.standBack(ctx, conn, twin)
			default:
				l.answerTwin(conn, message)
			}
		}
	}
}

// answerTwin reports whether this process may go on taking jobs.
func (l *link) answerTwin(conn *nats.Conn, message *nats.Msg) bool {
	twin := &pb.Twin{}
	if proto.Unmarshal(message.Data, twin) != nil || twin.GetInstance() == l.instance {
		return true
	}
	if twin.GetState() == pb.TwinState_TWIN_STATE_ASKING {
		return l.tellTwins(conn, pb.TwinState_TWIN_STATE_SERVING, "") == nil
	}
	return twin.GetState() != pb.TwinState_TWIN_STATE_TAKING_OVER
}

func (l *link) tellTwins(conn *nats.Conn, state pb.TwinState, reply string) error {
	data, err := proto.Marshal(&pb.Twin{Instance: l.instance, Source: sourceOf(conn), State: state})
	if err != nil {
		return err
	}
	return conn.PublishMsg(&nats.Msg{Subject: l.address.Twins(), Reply: reply, Data: data})
}

func sourceOf(conn *nats.Conn) string {
	host, _ := os.Hostname()
	address, _ := conn.GetClientIP()
	return fmt.Sprintf("process %d on %q, from %s", os.Getpid(), host, address)
}

// standBack tells the master of each new rival once.
func (l *link) standBack(ctx context.Context, conn *nats.Conn, twin *pb.Twin) error {
	var err error
	if twin.GetInstance() != l.rival {
		conflict := &pb.Conflict{Serving: twin.GetSource(), Refused: sourceOf(conn)}
		if err = l.request(ctx, requestTimeout, bus.UpConflict, conflict, &pb.Confirmation{}); err == nil {
			l.rival = twin.GetInstance()
		}
	}
	return errors.Join(fmt.Errorf("another minion has this id and key (%s); if this machine is a clone, give it its own with `natron-minion join`", twin.GetSource()), err)
}
