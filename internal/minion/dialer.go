package minion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"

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
	if err != nil {
		// nats.go reports a failed dial as "no servers available".
		return nil, cmp.Or(dialer.err, err)
	}
	return conn, nil
}

var errThroughProxy = errors.New("through the proxy")

// nobodyThere reports whether an attempt to connect ended before a server had said anything.
func nobodyThere(err error) bool {
	failure, _ := errors.AsType[*net.OpError](err)
	return failure != nil && failure.Op == "dial" || errors.Is(err, errThroughProxy) || errors.Is(err, io.EOF)
}

// contextDialer makes one connection, and breaks it off if the minion stops during the handshake.
type contextDialer struct {
	ctx   context.Context
	proxy *url.URL
	err   error
	stop  func() bool
}

func (d *contextDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := d.dial(network, address)
	if d.err = err; err == nil {
		d.stop = context.AfterFunc(d.ctx, func() { conn.Close() })
	}
	return conn, err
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
		return nil, fmt.Errorf("%w %s (master_proxy): %s", errThroughProxy, proxy.Name(d.proxy), explain(err))
	}
	return conn, nil
}

func (d *contextDialer) release() {
	if d.stop != nil {
		d.stop()
	}
}
