package translate

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/value"
)

// Firewall filters a machine's traffic. Replies to traffic that it accepted always pass.
type Firewall struct {
	Inbound, Outbound Policy
	Pos               value.Pos
}

// Policy is the rules for one direction. The first that matches decides.
type Policy struct {
	Rules []Rule
	// DropRest says what happens when none matches.
	DropRest bool
}

// Rule accepts or drops one kind of traffic.
type Rule struct {
	Drop     bool
	Protocol Protocol
	Ports    Ports
	// Peers are the sources of inbound traffic, or the destinations of outbound.
	Peers []netip.Prefix
	Pos   value.Pos
}

// Protocol is what a rule applies to.
type Protocol string

// The protocols that every provider can filter.
const (
	TCP         Protocol = "tcp"
	UDP         Protocol = "udp"
	ICMP        Protocol = "icmp"
	AnyProtocol Protocol = "any"
)

// Ports is a range with both ends included. The zero value is every port.
type Ports struct{ First, Last uint16 }

// All reports whether p is every port.
func (p Ports) All() bool { return p == Ports{} }

// Everywhere returns the peers of a rule that names none.
func Everywhere() []netip.Prefix {
	return []netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 0), netip.PrefixFrom(netip.IPv6Unspecified(), 0)}
}

// Families says which kinds of address a machine has.
type Families struct{ IPv4, IPv6 bool }

func (f Families) reach(peer netip.Prefix) bool {
	return (f.IPv4 && peer.Addr().Is4()) || (f.IPv6 && peer.Addr().Is6())
}

// CheckSSH refuses a firewall through which nobody could reach the port, unless that is zero. The
// worker cannot know its own public address, so a firewall that admits only some gets a notice.
func (f Firewall) CheckSSH(what string, port uint16, families Families) (notices []string, err error) {
	if port == 0 {
		return nil, nil
	}
	admitted := f.Inbound.admitted(port, families)
	if len(admitted) == 0 {
		return nil, value.Errorf(f.Pos, "%s would shut out SSH, so no minion could be installed; add an inbound rule that accepts TCP port %d", what, port)
	}
	if !slices.ContainsFunc(admitted, func(peer netip.Prefix) bool { return peer.Bits() == 0 }) {
		notices = append(notices, fmt.Sprintf("%s admits SSH only from %s; the master must connect from there", what, strings.Join(Texts(admitted), ", ")))
	}
	if f.Outbound.DropRest {
		notices = append(notices, what+" drops other outbound traffic; its rules must let the minion reach the master")
	}
	return notices, nil
}

// admitted returns the peers of which at least some may connect to a TCP port.
func (p Policy) admitted(port uint16, families Families) []netip.Prefix {
	var admitted, dropped []netip.Prefix
	for _, rule := range append(slices.Clone(p.Rules), Rule{Drop: p.DropRest, Protocol: AnyProtocol, Peers: Everywhere()}) {
		if (rule.Protocol != TCP && rule.Protocol != AnyProtocol) || (!rule.Ports.All() && (port < rule.Ports.First || port > rule.Ports.Last)) {
			continue
		}
		for _, peer := range rule.Peers {
			covers := func(wider netip.Prefix) bool { return wider.Bits() <= peer.Bits() && wider.Contains(peer.Addr()) }
			if rule.Drop {
				dropped = append(dropped, peer)
			} else if families.reach(peer) && !slices.ContainsFunc(dropped, covers) {
				admitted = append(admitted, peer)
			}
		}
	}
	return admitted
}

// Texts returns each item as text.
func Texts[T fmt.Stringer](items []T) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return texts
}
