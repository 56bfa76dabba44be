package settings

import (
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// HostPort turns HOST or HOST:PORT into HOST:PORT. An IPv6 address needs brackets only before a port.
// Errors do not quote the address, which may be a URL with a password in it.
func HostPort(address string, defaultPort int) (string, error) {
	address = strings.TrimSpace(address)
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = address, strconv.Itoa(defaultPort)
		if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
			host = host[1 : len(host)-1]
		}
	}
	_, notIP := netip.ParseAddr(host)
	if strings.Contains(address, "/") || (notIP != nil && !isHostName(host)) {
		return "", errors.New("expected HOST or HOST:PORT, such as salt.example.net, 192.0.2.1:4222 or [2001:db8::1]:4222")
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return "", errors.New("the port must be a number between 1 and 65535")
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), nil
}

// IsLoopback reports whether HOST or HOST:PORT means, on every machine, that machine itself. It looks nothing up.
func IsLoopback(address string) bool {
	host, _, err := net.SplitHostPort(strings.TrimSpace(address))
	if err != nil {
		host = strings.Trim(address, "[] ")
	}
	ip, err := netip.ParseAddr(host)
	return err == nil && (ip.IsLoopback() || ip.IsUnspecified()) || strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
}

func isHostName(host string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"
	return host != "" && len(host) <= 253 && strings.Trim(host, allowed) == ""
}

// BusAddress is HostPort for a node of a cluster, which may be written as a NATS URL. TLS is used either way.
func BusAddress(url string) (string, error) {
	return HostPort(strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(url), "nats://"), "tls://"), DefaultBusPort)
}
