package diagnosis

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"syscall"
	"time"

	"github.com/natron-fleet/natron/internal/proxy"
)

// elsewhere is the next step for an address that may be the wrong one.
const elsewhere = "set advertise or minion.master to an address of this master that the machine can reach"

// Dial opens a connection, as net.Dialer.DialContext does.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// Prober tries the way that a minion takes to a master.
type Prober struct {
	Dial Dial
	// Proxy is nil for a direct connection.
	Proxy *url.URL
	// CA is the pinned certificate, as PEM.
	CA []byte
	// Patience bounds each step.
	Patience time.Duration
	// Now is the clock that certificates are held against.
	Now func() time.Time
}

// Probe says whether the master with the pinned CA answers at HOST:PORT, and if not, why.
func (p Prober) Probe(ctx context.Context, master string) Finding {
	conn, finding := p.connect(ctx, master)
	if conn != nil {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		finding = p.identify(conn, master)
	}
	if finding.Master = master; p.Proxy != nil && finding.Cause != Proxy {
		finding.Text += ", through the proxy " + proxy.Name(p.Proxy)
	}
	return finding
}

func (p Prober) dial(ctx context.Context, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, p.Patience)
	defer cancel()
	return p.Dial(ctx, "tcp", address)
}

func (p Prober) connect(ctx context.Context, master string) (net.Conn, Finding) {
	if p.Proxy == nil {
		conn, err := p.dial(ctx, master)
		if err != nil {
			return nil, p.explainDial(master, err)
		}
		return conn, Finding{}
	}
	name := proxy.Name(p.Proxy)
	conn, err := p.dial(ctx, proxy.Address(p.Proxy))
	if err != nil {
		return nil, Finding{Cause: Proxy, Next: "check master_proxy in the minion's configuration, and the way to the proxy",
			Text: "the proxy " + name + " cannot be reached: " + p.explainDial(proxy.Address(p.Proxy), err).Text}
	}
	ctx, cancel := context.WithTimeout(ctx, p.Patience)
	defer cancel()
	if conn, err = proxy.Tunnel(ctx, conn, p.Proxy, master); err == nil {
		return conn, Finding{}
	}
	finding := Finding{Cause: Proxy, Text: fmt.Sprintf("the proxy %s gives no tunnel to %s: %v", name, master, err),
		Next: "let the proxy reach that address, or remove master_proxy from the minion's configuration"}
	switch refusal, _ := errors.AsType[proxy.Refusal](err); refusal {
	case http.StatusProxyAuthRequired, http.StatusUnauthorized:
		finding.Lasting, finding.Next = true, "check the USER:PASSWORD@ in master_proxy"
	case http.StatusForbidden, http.StatusMethodNotAllowed:
		finding.Lasting, finding.Next = true, "allow CONNECT to that port on the proxy (SSL_ports in squid, ConnectPort in tinyproxy)"
	}
	return nil, finding
}

func (p Prober) explainDial(address string, err error) Finding {
	host, port, _ := net.SplitHostPort(address)
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		reason := "no name server gives an answer"
		if lookup.IsNotFound {
			reason = "there is no such host"
		}
		return Finding{Cause: Name, Text: "the name " + host + " does not resolve: " + reason,
			Next: "mend the machine's DNS or /etc/hosts, or " + elsewhere}
	}
	open := "open TCP port " + port + " from the machine to the master in every firewall and security group on the way"
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return Finding{Cause: Port, Text: fmt.Sprintf("connection refused at %s: nothing listens on port %s there, or a firewall rejects it", address, port),
			Next: "check interface and bus_port in the master's configuration, or " + elsewhere}
	case timeout != nil && timeout.Timeout():
		return Finding{Cause: Firewall, Next: open + ", or " + elsewhere,
			Text: fmt.Sprintf("no answer came from %s in %v, not even a refusal: a firewall drops the packets, or no host has that address", address, p.Patience)}
	case errors.Is(err, syscall.EHOSTUNREACH):
		return Finding{Cause: Route, Text: "there is no route to " + host + ": no host has that address, or a firewall rejects the connection",
			Next: open + ", or " + elsewhere}
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return Finding{Cause: Route, Text: fmt.Sprintf("there is no route to %s: %v", host, err), Next: "give the machine a route to it, or " + elsewhere}
}
