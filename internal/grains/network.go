package grains

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"sort"
	"strings"

	"github.com/natron-fleet/natron/value"
)

// addNames takes the host's full name and its addresses from /etc/hosts, as `hostname -f` mostly does.
func (h host) addNames(node string) {
	fqdn := node
	var own addresses
	for line := range strings.Lines(h.read("etc/hosts")) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) < 2 || !slices.Contains(words[1:], node) {
			continue
		}
		if address, err := netip.ParseAddr(words[0]); err == nil {
			own = append(own, address)
		}
		for _, name := range words[1:] {
			if fqdn == node && strings.HasPrefix(name, node+".") {
				fqdn = name
			}
		}
	}
	short, domain, _ := strings.Cut(fqdn, ".")
	h.text("nodename", node)
	h.text("localhost", node)
	h.text("host", short)
	h.text("domain", domain)
	h.text("fqdn", fqdn)
	h.grains.Set("fqdn_ip4", own.list(netip.Addr.Is4))
	h.grains.Set("fqdn_ip6", own.list(netip.Addr.Is6))
}

func (h host) addInterfaces() {
	var all addresses
	v4, v6, both, hardware := value.NewMap(), value.NewMap(), value.NewMap(), value.NewMap()
	interfaces, _ := net.Interfaces()
	for _, link := range interfaces {
		var own addresses
		networks, _ := link.Addrs()
		for _, network := range networks {
			if prefix, err := netip.ParsePrefix(network.String()); err == nil {
				own = append(own, prefix.Addr())
			}
		}
		v4.Set(link.Name, own.list(netip.Addr.Is4))
		v6.Set(link.Name, own.list(netip.Addr.Is6))
		both.Set(link.Name, own.list(netip.Addr.IsValid))
		hardware.Set(link.Name, value.String(cmp.Or(link.HardwareAddr.String(), "00:00:00:00:00:00")))
		all = append(all, own...)
	}
	sort.Slice(all, func(i, j int) bool { return all[i].Less(all[j]) })
	all = slices.Compact(all)
	h.grains.Set("ipv4", all.list(netip.Addr.Is4))
	h.grains.Set("ipv6", all.list(netip.Addr.Is6))
	h.grains.Set("ip4_interfaces", v4)
	h.grains.Set("ip6_interfaces", v6)
	h.grains.Set("ip_interfaces", both)
	h.grains.Set("hwaddr_interfaces", hardware)
}

type addresses []netip.Addr

func (a addresses) list(wanted func(netip.Addr) bool) *value.List {
	list := value.NewList()
	for _, address := range a {
		if wanted(address) {
			list.Items = append(list.Items, value.String(address.String()))
		}
	}
	return list
}
