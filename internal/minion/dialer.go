package minion

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/internal/proxy"
	"github.com/natron-fleet/natron/internal/settings"
)

// dialMaster makes one connection to the master at HOST:PORT, under the minion's id.
func dialMaster(ctx context.Context, configured settings.Minion, master string, options []nats.Option) (*nats.Conn, error) {
	dialer := &contextDialer{ctx: ctx, proxy: configured.MasterProxy}
	defer dialer.release()
	conn, err := nats.Connect("tls://"+master, append([]nats.Option{
		nats.Name(configured.ID),
		nats.Timeout(connectTimeout),
		nats.SetCustomDialer(dialer),
		nats.SkipHostLookup(),
		nats.NoReconnect(),
		nats.SyncQueueLen(rpc.MaxParts),
	}, options...)...)
	if err != nil && !dialer.heard.Load() {
		// nats.go reports a failed dial as "no servers available".
		return nil, nobodyThere{cmp.Or(dialer.err, err)}
	}
	return conn, err
}

// nobodyThere is an attempt to connect that ended before a server had said anything.
type nobodyThere struct{ error }

func (u nobodyThere) Unwrap() error { return u.error }

// heardConn notes that something has been read.
type heardConn struct {
	net.Conn
	heard *atomic.Bool
}

func (c heardConn) Read(buffer []byte) (int, error) {
	count, err := c.Conn.Read(buffer)
	if count > 0 {
		c.heard.Store(true)
	}
	return count, err
}

// contextDialer makes one connection, and breaks it off if the minion stops during the handshake.
type contextDialer struct {
	ctx   context.Context
	proxy *url.URL
	err   error
	stop  func() bool
	heard atomic.Bool
}

func (d *contextDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := d.dial(network, address)
	if d.err = err; err != nil {
		return nil, err
	}
	d.stop = context.AfterFunc(d.ctx, func() { conn.Close() })
	return heardConn{conn, &d.heard}, nil
}

func (d *contextDialer) dial(network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(d.ctx, connectTimeout)
	defer cancel()
	if d.proxy == nil {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, proxy.Address(d.proxy))
	if err == nil {
		conn, err = proxy.Tunnel(ctx, conn, d.proxy, address)
	}
	if err != nil {
		return nil, fmt.Errorf("through the proxy %s (master_proxy): %s", proxy.Name(d.proxy), explain(err))
	}
	return conn, nil
}

func (d *contextDialer) release() {
	if d.stop != nil {
		d.stop()
	}
}
