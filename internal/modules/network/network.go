// Package network describes the machine's interfaces, and reckons with addresses.
package network

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/lookup"
	"github.com/natron-fleet/natron/internal/target"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions.
func Module() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.Define("network.interfaces", "Describes every interface.", interfaces),
		execution.Define("network.interface", "Returns an interface's IPv4 addresses with their masks.", oneInterface),
		execution.Define("network.interface_ip", "Returns an interface's first IPv4 address.", interfaceIP),
		execution.Define("network.hw_addr", "Returns an interface's hardware address.", hardwareAddress),
		execution.Define("network.hwaddr", "Is another name for network.hw_addr.", hardwareAddress),
		execution.Define("network.ip_addrs", "Lists the IPv4 addresses.", addresses(netip.Addr.Is4)),
		execution.Define("network.ipaddrs", "Is another name for network.ip_addrs.", addresses(netip.Addr.Is4)),
		execution.Define("network.ip_addrs6", "Lists the IPv6 addresses.", addresses(netip.Addr.Is6)),
		execution.Define("network.ipaddrs6", "Is another name for network.ip_addrs6.", addresses(netip.Addr.Is6)),
		execution.Define("network.subnets", "Lists the IPv4 networks that the machine is on.", subnets(netip.Addr.Is4)),
		execution.Define("network.subnets6", "Lists the IPv6 networks that the machine is on.", subnets(netip.Addr.Is6)),
		execution.Define("network.in_subnet", "Says whether the machine has an address in a network.", inSubnet),
		execution.Define("network.ip_in_subnet", "Says whether an address, or any of a list, is in a network.", ipInSubnet),
		execution.Define("network.calc_net", "Returns the network of an address and a mask.", calcNet),
		execution.Define("network.convert_cidr", "Returns a network's address, mask and broadcast address.", convertCIDR),
		execution.Define("network.is_private", "Says whether an address is not routed on the internet.", is(isPrivate)),
		execution.Define("network.is_loopback", "Says whether an address is a loopback one.", is(netip.Addr.IsLoopback)),
		execution.Define("network.get_hostname", "Returns the host's name.", hostName),
		execution.Define("network.get_fqdn", "Returns the host's full name.", fullName),
		execution.Define("network.routes", "Lists the routes.", routes(false)),
		execution.Define("network.default_route", "Lists the default routes.", routes(true)),
		execution.DefineWithCode("network.connect", "Says whether a TCP port can be reached.", connect),
		execution.DefineWithCode("network.ping", "Pings a host four times.", ping),
	}}
}

func parseAddress(text string) (netip.Addr, error) {
	address, err := netip.ParseAddr(text)
	if err != nil {
		return address, fmt.Errorf("%q is not an IP address", text)
	}
	return address.WithZone(""), nil
}

// isPrivate is Python's test, which also counts the ranges for documentation and benchmarks.
func isPrivate(address netip.Addr) bool {
	return address.IsPrivate() || address.IsLoopback() || address.IsLinkLocalUnicast() || address.IsUnspecified() ||
		slices.ContainsFunc([]string{"0.0.0.0/8", "192.0.2.0/24", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4", "2001:db8::/32"},
			func(network string) bool { return netip.MustParsePrefix(network).Contains(address) })
}

type addressArgument struct {
	Address string `salt:"ip_addr"`
}

func is(test func(netip.Addr) bool) func(context.Context, *execution.Host, addressArgument) (value.Value, error) {
	return func(_ context.Context, _ *execution.Host, p addressArgument) (value.Value, error) {
		address, err := parseAddress(p.Address)
		return value.Bool(test(address)), err
	}
}

type networkArgument struct {
	Network string `salt:"cidr"`
}

func ipInSubnet(_ context.Context, _ *execution.Host, p struct {
	Addresses []string `salt:"ip_addr"`
	networkArgument
}) (value.Value, error) {
	network, err := target.ParseNetwork(p.Network)
	if err != nil {
		return nil, err
	}
	for _, text := range p.Addresses {
		if address, err := parseAddress(text); err != nil || network.Contains(address) {
			return value.Bool(true), err
		}
	}
	return value.Bool(false), nil
}

func calcNet(_ context.Context, _ *execution.Host, p struct {
	addressArgument
	Mask string `salt:"netmask"`
}) (value.Value, error) {
	if p.Mask != "" {
		p.Address += "/" + p.Mask
	}
	network, err := target.ParseNetwork(p.Address)
	return value.String(network.Masked().String()), err
}

// bounds returns a network's mask and its last address.
func bounds(network netip.Prefix) (mask, last netip.Addr) {
	maskBytes, lastBytes := net.CIDRMask(network.Bits(), network.Addr().BitLen()), network.Addr().AsSlice()
	for i := range lastBytes {
		lastBytes[i] |= ^maskBytes[i]
	}
	mask, _ = netip.AddrFromSlice(maskBytes)
	last, _ = netip.AddrFromSlice(lastBytes)
	return mask, last
}

func convertCIDR(_ context.Context, _ *execution.Host, p networkArgument) (value.Value, error) {
	network, err := target.ParseNetwork(p.Network)
	if err != nil {
		return nil, err
	}
	mask, last := bounds(network)
	return lookup.Texts("network", network.Masked().Addr().String(), "netmask", mask.String(), "broadcast", last.String()), nil
}

func hostName(context.Context, *execution.Host, struct{}) (value.Value, error) {
	name, err := os.Hostname()
	return value.String(name), err
}

func fullName(_ context.Context, host *execution.Host, _ struct{}) (value.Value, error) {
	return lookup.Get(host.Grains(), "fqdn", "", value.Entry{}), nil
}
