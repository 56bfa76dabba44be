package target

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/value"
)

func idGlob(pattern string) test {
	matches := globMatcher(pattern)
	return func(m Minion) (bool, error) { return matches(m.ID) }
}

func splitList(text string) []string {
	ids := strings.Split(text, ",")
	for i := range ids {
		ids[i] = strings.TrimSpace(ids[i])
	}
	return slices.DeleteFunc(ids, func(id string) bool { return id == "" })
}

func idList(ids []string) test {
	wanted := make(map[string]bool, len(ids))
	for _, id := range ids {
		wanted[id] = true
	}
	return func(m Minion) (bool, error) { return wanted[m.ID], nil }
}

func idRegexp(pattern string) (test, error) {
	matches, err := regexpMatcher(pattern, false)
	return func(m Minion) (bool, error) { return matches(m.ID) }, err
}

// matcher tests one text.
type matcher func(text string) (bool, error)

func exactMatcher(wanted string) matcher {
	return func(text string) (bool, error) { return text == wanted, nil }
}

func globMatcher(pattern string) matcher {
	if glob.Prefix(pattern) == pattern {
		return exactMatcher(pattern)
	}
	return func(text string) (bool, error) { return glob.Match(pattern, text), nil }
}

// ParseNetwork reads an address, or a network with a prefix length or a netmask. Host bits are kept.
func ParseNetwork(text string) (netip.Prefix, error) {
	host, mask, hasMask := strings.Cut(text, "/")
	address, err := netip.ParseAddr(host)
	if err == nil && !hasMask {
		return netip.PrefixFrom(address, address.BitLen()), nil
	}
	if dotted, err := netip.ParseAddr(mask); err == nil && dotted.Is4() && address.Is4() {
		if ones, bits := net.IPMask(dotted.AsSlice()).Size(); bits > 0 {
			return netip.PrefixFrom(address, ones), nil
		}
	}
	network, err := netip.ParsePrefix(text)
	if err != nil {
		return network, fmt.Errorf("%q is not an address or a network such as 10.0.0.0/24", text)
	}
	return network, nil
}

func (c *compiler) network(text string) (test, error) {
	network, err := ParseNetwork(text)
	if err != nil {
		return nil, err
	}
	if network != network.Masked() {
		return nil, fmt.Errorf("%s has host bits set; the network is %s", text, network.Masked())
	}
	grain := "ipv6"
	if network.Addr().Is4() {
		grain = "ipv4"
	}
	c.grains = append(c.grains, grain)
	return func(m Minion) (bool, error) {
		found, _ := m.Grains.Get(grain)
		addresses, ok := found.(*value.List)
		return ok && slices.ContainsFunc(addresses.Items, func(item value.Value) bool {
			address, err := netip.ParseAddr(value.Text(item))
			return err == nil && network.Contains(address.WithZone(""))
		}), nil
	}, nil
}
