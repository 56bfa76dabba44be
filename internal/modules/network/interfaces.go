package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/internal/lookup"
	"github.com/natron-fleet/natron/internal/target"
	"github.com/natron-fleet/natron/value"
)

// link is an interface with its addresses.
type link struct {
	net.Interface
	networks []netip.Prefix
}

// links returns the interfaces that fit any of the globs, or all if there is none.
func links(patterns ...string) ([]link, error) {
	all, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var found []link
	for _, each := range all {
		if len(patterns) > 0 && !slices.ContainsFunc(patterns, func(pattern string) bool { return glob.Match(pattern, each.Name) }) {
			continue
		}
		addresses, err := each.Addrs()
		if err != nil {
			return nil, err
		}
		l := link{Interface: each}
		for _, address := range addresses {
			if network, err := netip.ParsePrefix(address.String()); err == nil {
				l.networks = append(l.networks, network)
			}
		}
		found = append(found, l)
	}
	return found, nil
}

// networksOf returns the addresses of some interfaces with their prefix lengths, sorted.
func networksOf(patterns []string) ([]netip.Prefix, error) {
	var split []string
	for _, pattern := range patterns {
		split = append(split, strings.Split(pattern, ",")...)
	}
	found, err := links(split...)
	var networks []netip.Prefix
	for _, l := range found {
		networks = append(networks, l.networks...)
	}
	sort.Slice(networks, func(i, j int) bool { return networks[i].Addr().Less(networks[j].Addr()) })
	return networks, err
}

func (l link) hardwareAddress() value.String {
	return value.String(cmp.Or(l.HardwareAddr.String(), "00:00:00:00:00:00"))
}

// describe returns the IPv4 and IPv6 addresses in Salt's form.
func (l link) describe() (inet, inet6 *value.List) {
	inet, inet6 = value.NewList(), value.NewList()
	for _, network := range l.networks {
		address := network.Addr()
		if address.Is6() {
			scope := "global"
			if address.IsLoopback() {
				scope = "host"
			} else if address.IsLinkLocalUnicast() {
				scope = "link"
			}
			inet6.Items = append(inet6.Items, lookup.Texts("address", address.String(), "prefixlen", strconv.Itoa(network.Bits()), "scope", scope))
			continue
		}
		mask, last := bounds(network)
		entry := lookup.Texts("address", address.String(), "netmask", mask.String(), "broadcast", last.String(), "label", l.Name)
		if l.Flags&net.FlagBroadcast == 0 || network.Bits() > 30 {
			entry.Set("broadcast", value.None{})
		}
		inet.Items = append(inet.Items, entry)
	}
	return inet, inet6
}

func interfaces(context.Context, *execution.Host, struct{}) (value.Value, error) {
	found, err := links()
	all := value.NewMap()
	for _, l := range found {
		entry := all.Branch(l.Name)
		entry.Set("up", value.Bool(l.Flags&net.FlagUp != 0))
		entry.Set("hwaddr", l.hardwareAddress())
		inet, inet6 := l.describe()
		if len(inet.Items) > 0 {
			entry.Set("inet", inet)
		}
		if len(inet6.Items) > 0 {
			entry.Set("inet6", inet6)
		}
	}
	return all, err
}

type named struct {
	Name string `salt:"iface"`
}

func (n named) link() (link, error) {
	found, err := links(n.Name)
	if err != nil || len(found) != 1 {
		return link{}, cmp.Or(err, fmt.Errorf("there is no interface %q; network.interfaces lists them", n.Name))
	}
	return found[0], nil
}

func oneInterface(_ context.Context, _ *execution.Host, p named) (value.Value, error) {
	l, err := p.link()
	inet, _ := l.describe()
	return inet, err
}

func interfaceIP(_ context.Context, _ *execution.Host, p named) (value.Value, error) {
	l, err := p.link()
	inet, _ := l.describe()
	return lookup.Get(inet, "address", "", value.Entry{}), err
}

func hardwareAddress(_ context.Context, _ *execution.Host, p named) (value.Value, error) {
	l, err := p.link()
	return l.hardwareAddress(), err
}

type selection struct {
	Interfaces []string `salt:"interface"`
	Loopback   bool     `salt:"include_loopback"`
	Network    string   `salt:"cidr"`
	Kind       string   `salt:"type"`
}

func (s selection) list(family func(netip.Addr) bool) ([]string, error) {
	networks, err := networksOf(s.Interfaces)
	var within netip.Prefix
	if err == nil && s.Network != "" {
		within, err = target.ParseNetwork(s.Network)
	}
	if err == nil && !slices.Contains([]string{"", "public", "private"}, s.Kind) {
		err = fmt.Errorf("type must be public or private, not %q", s.Kind)
	}
	var texts []string
	for _, network := range networks {
		address := network.Addr()
		if family(address) && (s.Loopback || !address.IsLoopback()) && (s.Network == "" || within.Contains(address)) &&
			(s.Kind == "" || isPrivate(address) == (s.Kind == "private")) {
			texts = append(texts, address.String())
		}
	}
	return slices.Compact(texts), err
}

func addresses(family func(netip.Addr) bool) func(context.Context, *execution.Host, selection) (value.Value, error) {
	return func(_ context.Context, _ *execution.Host, p selection) (value.Value, error) {
		texts, err := p.list(family)
		return value.Strings(texts), err
	}
}

func inSubnet(_ context.Context, _ *execution.Host, p networkArgument) (value.Value, error) {
	if p.Network == "" {
		return nil, errors.New("takes a network, such as 10.0.0.0/24")
	}
	texts, err := selection{Network: p.Network}.list(netip.Addr.IsValid)
	return value.Bool(len(texts) > 0), err
}

type interfaceList struct {
	Interfaces []string `salt:"interfaces"`
}

func subnets(family func(netip.Addr) bool) func(context.Context, *execution.Host, interfaceList) (value.Value, error) {
	return func(_ context.Context, _ *execution.Host, p interfaceList) (value.Value, error) {
		networks, err := networksOf(p.Interfaces)
		var texts []string
		for _, network := range networks {
			if text := network.Masked().String(); family(network.Addr()) && !network.Addr().IsLoopback() && !slices.Contains(texts, text) {
				texts = append(texts, text)
			}
		}
		return value.Strings(texts), err
	}
}
