package deploy

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

// A link is a connection that closes itself when the other end stays silent, and remembers why it
// ended. It uses a timer, since a connection through a gateway has no deadlines.
type link struct {
	net.Conn
	// life ends with the connection, and its cause says why.
	life     context.Context
	end      context.CancelCauseFunc
	patience atomic.Int64
	silence  *time.Timer
}

type silenceError time.Duration

func (e silenceError) Error() string {
	return fmt.Sprintf("the host was silent for %v", time.Duration(e))
}

func newLink(conn net.Conn, patience time.Duration) *link {
	l := &link{Conn: conn}
	l.life, l.end = context.WithCancelCause(context.Background())
	l.patience.Store(int64(patience))
	l.silence = time.AfterFunc(patience, func() { l.fail(silenceError(l.patience.Load())) })
	return l
}

func (l *link) setPatience(patience time.Duration) {
	l.patience.Store(int64(patience))
	l.silence.Reset(patience)
}

func (l *link) Read(p []byte) (int, error) {
	n, err := l.Conn.Read(p)
	if err != nil {
		l.fail(err)
		return n, err
	}
	l.silence.Reset(time.Duration(l.patience.Load()))
	ackNow(l.Conn)
	return n, nil
}

func (l *link) Close() error {
	l.fail(net.ErrClosed)
	l.silence.Stop()
	return nil
}

func (l *link) fail(cause error) {
	l.end(cause)
	_ = l.Conn.Close()
}

// ended returns why the connection is over, or nil.
func (l *link) ended() error { return context.Cause(l.life) }

// keepAlive makes a healthy server speak often enough not to be taken for a dead one.
func (l *link) keepAlive(client ssh.Conn) {
	ticker := time.NewTicker(time.Duration(l.patience.Load()) / 3)
	defer ticker.Stop()
	for {
		select {
		case <-l.life.Done():
			return
		case <-ticker.C:
			ping(client)
		}
	}
}

// ping waits for the server to catch up. A refusal is an answer too, and a broken connection shows in Read.
func ping(client ssh.Conn) { _, _, _ = client.SendRequest("keepalive@openssh.com", true, nil) }
