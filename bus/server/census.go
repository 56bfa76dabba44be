package server

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"go.uber.org/zap"
)

const recountInterval = time.Minute

// Census knows who is connected to one account, on every server. It follows the servers' events, and
// recounts now and then, since a server that dies sends none.
type Census struct {
	system  *nats.Conn
	account string

	mu    sync.Mutex
	users map[connection]string
	// news has what events have said during a recount, which is newer than what that finds. An empty
	// user has left.
	news map[connection]string
}

// TakeCensus counts an account's connections through one to SYS, and follows them until ctx ends.
func TakeCensus(ctx context.Context, system *nats.Conn, account string, log *zap.Logger) (*Census, error) {
	c := &Census{system: system, account: account, users: map[connection]string{}}
	if err := followConnections(system, account, "*", c.take); err != nil {
		return nil, err
	}
	if err := c.recount(); err != nil {
		return nil, err
	}
	go repeat(ctx, system, recountInterval, func() {
		if err := c.recount(); err != nil && ctx.Err() == nil {
			log.Warn("could not count connections", zap.String("account", account), zap.Error(err))
		}
	})
	return c, nil
}

func (c *Census) take(event connectionEvent) {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := event.connection()
	if event.Type == natsserver.ConnectEventMsgType {
		c.users[at] = event.Client.User
	} else {
		delete(c.users, at)
	}
	if c.news != nil {
		c.news[at] = c.users[at]
	}
}

// recount changes nothing if a server that is there cannot be listed.
func (c *Census) recount() error {
	c.mu.Lock()
	c.news = map[connection]string{}
	c.mu.Unlock()
	found := map[connection]string{}
	err := eachConnection(c.system, c.account, "", func(at connection, user string) { found[at] = user })
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		maps.Copy(found, c.news)
		maps.DeleteFunc(found, func(_ connection, user string) bool { return user == "" })
		c.users = found
	}
	c.news = nil
	return err
}

// Users returns those with at least one connection, sorted.
func (c *Census) Users() []string {
	c.mu.Lock()
	users := slices.Collect(maps.Values(c.users))
	c.mu.Unlock()
	slices.Sort(users)
	return slices.Compact(users)
}

// Empty reports whether nobody is connected.
func (c *Census) Empty() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.users) == 0
}
