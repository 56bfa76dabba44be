package minion

import (
	"context"
	"net"
)

// contextDialer makes one connection, and breaks it off if the minion stops during the handshake.
type contextDialer struct {
	ctx  context.Context
	err  error
	stop func() bool
}

func (d *contextDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(d.ctx, network, address)
	if d.err = err; err == nil {
		d.stop = context.AfterFunc(d.ctx, func() { conn.Close() })
	}
	return conn, err
}

func (d *contextDialer) release() {
	if d.stop != nil {
		d.stop()
	}
}
