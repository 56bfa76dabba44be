package library

import (
	"encoding/hex"
	"math/bits"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/value"
)

func addressFilters() rows {
	return rows{
		def("filter_by_networks(networks)", filterByNetworks),
		def("ip_host(options=None, version=None)", perAddress(func(_ *call, a address) value.Value { a.hasLength = true; return a.text() })),
		def("ipaddr(options=None)", keepAddresses(4, 6)),
		def("ipv4(options=None)", keepAddresses(4)),
		def("ipv6(options=None)", keepAddresses(6)),
		def("ipwrap()", bracketAddresses),
		def("is_ip(options=None)", isAddress(4, 6)),
		def("is_ipv4(options=None)", isAddress(4)),
		def("is_ipv6(options=None)", isAddress(6)),
		def("mac_str_to_bytes()", macToBytes),
		def("network_hosts(options=None, version=None)", perAddress(hosts)),
		def("network_size(options=None, version=None)", perAddress(networkSize)),
	}
}

// address is an IP address, with or without the length of its network.
type address struct {
	netip.Addr
	length    int
	hasLength bool
}

func parseAddress(v value.Value) (a address, ok bool) {
	text, _ := python.AsText(v)
	host, mask, hasLength := strings.Cut(text, "/")
	ip, err := netip.ParseAddr(host)
	if a = (address{ip, ip.BitLen(), hasLength}); err != nil || !hasLength {
		return a, err == nil
	}
	if length, err := strconv.ParseUint(mask, 10, 8); err == nil {
		a.length = int(length)
		return a, a.length <= ip.BitLen()
	}
	netmask, err := netip.ParseAddr(mask)
	if err != nil || !netmask.Is4() || !ip.Is4() {
		return a, false
	}
	b := netmask.As4()
	pattern := uint32(b[0])<<24 | uint32(b[1])<<16 | uint32(b[2])<<8 | uint32(b[3])
	a.length = bits.OnesCount32(pattern)
	return a, bits.LeadingZeros32(^pattern) == a.length
}

func (a address) version() int {
	if a.Is4() {
		return 4
	}
	return 6
}

func (a address) network() netip.Prefix { return netip.PrefixFrom(a.Addr, a.length).Masked() }

func (a address) text() value.Value {
	if a.hasLength {
		return value.String(a.String() + "/" + strconv.Itoa(a.length))
	}
	return value.String(a.String())
}

func (a address) within(networks string) bool {
	return slices.ContainsFunc(strings.Fields(networks), func(network string) bool {
		return netip.MustParsePrefix(network).Contains(a.WithZone(""))
	})
}

// has follows Python's ipaddress, whose idea of private is wider than that of netip.
func (a address) has(option string) bool {
	const private = `0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/29 192.0.0.170/31 192.0.2.0/24
		192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4
		::/127 ::ffff:0:0/96 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10`
	switch option {
	case "private":
		return a.within(private)
	case "global", "public":
		return !a.within(private)
	case "link-local", "linklocal", "link_local", "ll":
		return a.within("169.254.0.0/16 fe80::/10")
	case "loopback", "lo":
		return a.within("127.0.0.0/8 ::1/128")
	case "multicast":
		return a.within("224.0.0.0/4 ff00::/8")
	case "reserved":
		return a.within("240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4 f000::/5 f800::/6 fe00::/9")
	case "site-local", "site_local", "sl":
		return a.within("fec0::/10")
	case "unspecified":
		return a.IsUnspecified()
	}
	panic(python.Failf("%.40q is no kind of address; use private, global, link-local, loopback, multicast, reserved, site-local or unspecified", option))
}

func isListOrTuple(v value.Value) bool {
	return python.IsList(v) || python.IsSequence(v, python.Tuple, python.Generator)
}

// addresses returns those among the subject, which is one or a list, that fit the argument options.
func addresses(c *call, versions ...int) (fitting []address) {
	candidates := []value.Value{c.Self}
	if python.Need(c.Self); isListOrTuple(c.Self) {
		candidates = c.SelfItems()
	}
	for _, version := range versions {
		for _, candidate := range candidates {
			a, ok := parseAddress(candidate)
			if c.Tick(); ok && c.Flag("options") {
				for option := range strings.SplitSeq(c.TextArg("options"), ",") {
					ok = ok && a.has(strings.TrimSpace(option))
				}
			}
			if ok && a.version() == version {
				c.Spend(python.EntrySize)
				fitting = append(fitting, a)
			}
		}
	}
	return fitting
}

// describe gives a list for a list, and otherwise one result or None.
func describe(c *call, fitting []address, result func(*call, address) value.Value) value.Value {
	results := c.List()
	for _, a := range fitting {
		results.Items = c.Append(results.Items, result(c, a))
	}
	if isListOrTuple(c.Self) {
		return results
	} else if len(fitting) == 0 {
		return value.None{}
	}
	return results.Items[0]
}

func keepAddresses(versions ...int) func(*call) value.Value {
	return func(c *call) value.Value {
		return describe(c, addresses(c, versions...), func(_ *call, a address) value.Value { return a.text() })
	}
}

func isAddress(versions ...int) func(*call) value.Value {
	return func(c *call) value.Value {
		return value.Bool(len(addresses(c, versions...)) > 0 && python.IsText(c.Self))
	}
}

func perAddress(result func(*call, address) value.Value) func(*call) value.Value {
	return func(c *call) value.Value {
		versions := []int{4, 6}
		if c.Flag("version") {
			versions = []int{c.Int("version")}
		}
		if fitting := addresses(c, versions...); len(fitting) > 0 {
			return describe(c, fitting, result)
		}
		return value.None{}
	}
}

func networkSize(c *call, a address) value.Value {
	return c.Arithmetic("**", value.Int(2), value.Int(a.BitLen()-a.length))
}

// hosts leaves out the network's own address and the broadcast address, unless nothing else is there.
func hosts(c *call, a address) value.Value {
	var items []value.Value
	network := a.network()
	for ip := network.Addr(); network.Contains(ip); ip = ip.Next() {
		items = c.Append(items, c.Text(ip.String()))
	}
	if len(items) > 2 {
		if items = items[1:]; a.Is4() {
			items = items[:len(items)-1]
		}
	}
	return value.NewList(items...)
}

func bracketAddresses(c *call) value.Value {
	bracket := func(v value.Value) value.Value {
		if a, ok := parseAddress(v); ok && a.version() == 6 && !a.hasLength {
			return c.Text("[" + a.String() + "]")
		}
		return v
	}
	if isListOrTuple(c.Self) {
		return value.NewList(mapped(c, c.SelfItems(), bracket)...)
	}
	return bracket(c.Self)
}

func filterByNetworks(c *call) value.Value {
	if !c.Has("networks") {
		return c.Self
	}
	networks := c.Items(c.Arg("networks"))
	keep := func(candidates value.Value) value.Value {
		kept := c.List()
		for _, candidate := range c.Items(candidates) {
			for _, network := range networks {
				if c.Tick(); mustParseAddress(network).network().Contains(mustParseAddress(candidate).WithZone("")) {
					kept.Items = c.Append(kept.Items, candidate)
				}
			}
		}
		return kept
	}
	byInterface, ok := c.Self.(*value.Map)
	if !ok {
		return keep(c.Self)
	}
	result := c.Dict()
	for _, e := range byInterface.View() {
		c.SetItem(result, e.Key, keep(e.Value))
	}
	return result
}

func mustParseAddress(v value.Value) address {
	a, ok := parseAddress(v)
	if python.Need(v); !ok {
		panic(python.Failf("filter_by_networks got something that is no IP address or network"))
	}
	return a
}

func macToBytes(c *call) value.Value {
	text := c.SelfText()
	if len(text) == 17 {
		text = strings.ReplaceAll(text, text[2:3], "")
	}
	data, err := hex.DecodeString(text)
	if err != nil || len(data) != 6 {
		panic(python.Failf("mac_str_to_bytes needs a MAC address such as 02:00:5e:10:00:01"))
	}
	return value.String(data)
}
