package translate

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/value"
)

type firewallSettings struct {
	Inbound         value.Value `salt:"inbound,inbound_rules,inbound_rule,ingress,rules"`
	Outbound        value.Value `salt:"outbound,outbound_rules,outbound_rule,egress"`
	InboundDefault  string      `salt:"inbound_default,inbound_default_policy,inbound_policy,default,default_policy,policy"`
	OutboundDefault string      `salt:"outbound_default,outbound_default_policy,outbound_policy"`
	Stateful        bool        `salt:"stateful"`
}

type ruleSettings struct {
	Port      value.Value `salt:"port,ports,port_range,from_port,dest_port_from"`
	Protocol  string      `salt:"protocol,proto,ip_protocol"`
	From      value.Value `salt:"from,source,sources,source_addresses,ip_range,ip,cidr,cidr_ip,addresses"`
	To        value.Value `salt:"to,destination,destinations,destination_addresses"`
	Action    string      `salt:"action,policy"`
	Direction string      `salt:"direction"`
	LastPort  string      `salt:"to_port,dest_port_to"`
	Comment   string      `salt:"description,comment,name"`
}

var (
	portsPattern = regexp.MustCompile(`^([0-9]+)(?: *[-:] *([0-9]+))?$`)
	// shortRulePattern tells 22, 80-90, 53/udp and tcp/22 from the name of an existing firewall.
	shortRulePattern = regexp.MustCompile(`^(?:(tcp|udp)[/: ])?([0-9]+(?: *- *[0-9]+)?)(?:/([a-z]+))?$|^(icmp)$`)
)

// readFirewall takes a mapping that declares one, a list of inbound rules, or names of existing ones.
func (p *Profile) readFirewall(e value.Entry) error {
	declared := &Firewall{Inbound: Policy{DropRest: true}, Pos: e.Pos}
	if m, ok := e.Value.(*value.Map); ok {
		p.Firewall = declared
		return declared.read(m)
	}
	if e.Value == value.Bool(false) {
		return nil
	}
	for _, item := range e.Items() {
		if text, ok := item.Text(); ok && !shortRulePattern.MatchString(lower(strings.Split(text, ",")[0])) {
			p.Firewalls = append(p.Firewalls, Word{strings.TrimSpace(text), item.Pos})
			continue
		}
		p.Firewall = declared
		if err := declared.addRules(item, &declared.Inbound); err != nil {
			return err
		}
	}
	declared.Outbound.DropRest = declared.Outbound.onlyAccepts()
	return nil
}

func (f *Firewall) read(m *value.Map) error {
	s := firewallSettings{Stateful: true}
	origin, err := DecodeClosed(m, f.Pos, "a firewall", &s)
	if err != nil {
		return err
	}
	if !s.Stateful {
		return origin.Errorf("stateful", "Natron makes only stateful firewalls; make this one yourself and give its name")
	}
	if err := f.addRules(origin.Entry("inbound"), &f.Inbound); err != nil {
		return err
	}
	if err := f.addRules(origin.Entry("outbound"), &f.Outbound); err != nil {
		return err
	}
	if f.Inbound.DropRest, err = parseDrop(origin.Entry("inbound_default"), true); err != nil {
		return err
	}
	f.Outbound.DropRest, err = parseDrop(origin.Entry("outbound_default"), f.Outbound.onlyAccepts())
	return err
}

// onlyAccepts reports whether the rules would mean nothing unless the rest were dropped.
func (p Policy) onlyAccepts() bool {
	return len(p.Rules) > 0 && !slices.ContainsFunc(p.Rules, func(r Rule) bool { return r.Drop })
}

func parseDrop(e value.Entry, usual bool) (bool, error) {
	if e.Value == (value.None{}) {
		return usual, nil
	}
	switch text, _ := e.Text(); lower(text) {
	case "accept", "allow":
		return false, nil
	case "drop", "deny", "reject", "block":
		return true, nil
	}
	return false, value.Errorf(e.Pos, "%s must be accept or drop", e.KeyText())
}

func (f *Firewall) addRules(e value.Entry, policy *Policy) error {
	for _, item := range e.Items() {
		if m, ok := item.Value.(*value.Map); ok {
			if err := f.addRule(m, item.Pos, policy); err != nil {
				return err
			}
			continue
		}
		item.Key = value.String("a firewall's rules")
		words, err := Words(item)
		if err != nil {
			return err
		}
		for _, word := range words {
			match := shortRulePattern.FindStringSubmatch(lower(word.Text))
			if match == nil {
				return value.Errorf(word.Pos, "%q is not a rule; write a port such as 22, 80-90 or 53/udp, or a mapping", word.Text)
			}
			rule := Rule{Peers: Everywhere(), Pos: word.Pos}
			if err := policy.add(rule, cmp.Or(match[1], match[3], match[4]), Word{match[2], word.Pos}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *Firewall) addRule(m *value.Map, pos value.Pos, policy *Policy) error {
	var s ruleSettings
	origin, err := DecodeClosed(m, pos, "a firewall rule", &s)
	if err != nil {
		return err
	}
	switch lower(s.Direction) {
	case "":
	case "inbound", "in", "ingress":
		policy = &f.Inbound
	case "outbound", "out", "egress":
		policy = &f.Outbound
	default:
		return origin.Errorf("direction", "direction must be inbound or outbound")
	}
	rule := Rule{Peers: Everywhere(), Pos: pos}
	if rule.Drop, err = parseDrop(origin.Entry("action"), false); err != nil {
		return err
	}
	// A setting that a template left blank is not the same as none, which means anywhere or any port.
	switch from, to := origin.written("from"), origin.written("to"); {
	case to && (from || policy == &f.Inbound):
		err = value.Errorf(pos, "an inbound rule takes `from`, and an outbound rule `to`")
	case to:
		rule.Peers, err = readPeers(origin.Entry("to"), pos)
	case from:
		rule.Peers, err = readPeers(origin.Entry("from"), pos)
	}
	if err != nil {
		return err
	}
	ports, err := Words(origin.Entry("port"))
	switch {
	case err != nil:
		return err
	case s.LastPort != "" && len(ports) != 1:
		return origin.Errorf("to_port", "the end of a range needs one start; write `port: 80-90`")
	case s.LastPort != "":
		ports[0].Text += "-" + s.LastPort
	case len(ports) == 0 && (origin.written("port") || (s.Protocol == "" && s.From == nil && s.To == nil)):
		return value.Errorf(pos, "this rule names no port; to mean every port, write `port: all`")
	case len(ports) == 0:
		ports = []Word{{Pos: pos}}
	}
	return policy.add(rule, s.Protocol, ports...)
}

// add appends a rule for each range of ports. Without a protocol, a port means TCP.
func (p *Policy) add(rule Rule, protocol string, ranges ...Word) error {
	for _, word := range ranges {
		var ok bool
		if rule.Ports, ok = ParsePorts(word.Text); !ok {
			return value.Errorf(word.Pos, "%q is not a port from 1 to 65535, a range such as 80-90, or all", word.Text)
		}
		switch rule.Protocol = Protocol(lower(protocol)); {
		case rule.Protocol == "" && !rule.Ports.All():
			rule.Protocol = TCP
		case rule.Protocol == "", rule.Protocol == "all":
			rule.Protocol = AnyProtocol
		case !slices.Contains([]Protocol{TCP, UDP, ICMP, AnyProtocol}, rule.Protocol):
			return value.Errorf(rule.Pos, "protocol must be tcp, udp, icmp or any")
		}
		switch {
		case rule.Ports.All() || rule.Protocol == TCP || rule.Protocol == UDP:
			p.Rules = append(p.Rules, rule)
		case rule.Protocol == ICMP:
			return value.Errorf(word.Pos, "icmp has no ports")
		default: // providers ignore the ports of a rule for any protocol, which would open them all
			for _, rule.Protocol = range []Protocol{TCP, UDP} {
				p.Rules = append(p.Rules, rule)
			}
		}
	}
	return nil
}

// ParsePorts reads 22, 80-90, or one of the usual words for every port.
func ParsePorts(text string) (Ports, bool) {
	text = lower(text)
	if slices.Contains([]string{"", "all", "any", "*", "0", "0-65535"}, text) {
		return Ports{}, true
	}
	match := portsPattern.FindStringSubmatch(text)
	if match == nil {
		return Ports{}, false
	}
	first, firstErr := strconv.ParseUint(match[1], 10, 16)
	last, lastErr := strconv.ParseUint(cmp.Or(match[2], match[1]), 10, 16)
	return Ports{uint16(first), uint16(last)}, firstErr == nil && lastErr == nil && first >= 1 && first <= last
}

func readPeers(e value.Entry, rule value.Pos) ([]netip.Prefix, error) {
	if m, ok := e.Value.(*value.Map); ok && m.Len() == 1 { // as DigitalOcean's API nests them
		if addresses, ok := m.Entry("addresses"); ok {
			e = addresses
		}
	}
	words, err := Words(e)
	if err != nil {
		return nil, err
	}
	if len(words) == 0 {
		return nil, value.Errorf(rule, "%s is empty; leave it out to mean anywhere", e.KeyText())
	}
	var peers []netip.Prefix
	for _, word := range words {
		if peer, ok := ParsePeer(word.Text); ok {
			peers = append(peers, peer)
		} else if slices.Contains([]string{"any", "anywhere", "all", "*"}, lower(word.Text)) {
			peers = append(peers, Everywhere()...)
		} else {
			return nil, value.Errorf(word.Pos, "%q is not an address or a range such as 203.0.113.0/24", word.Text)
		}
	}
	return peers, nil
}

// ParsePeer reads an address or a range of them.
func ParsePeer(text string) (netip.Prefix, bool) {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address, address.BitLen()), true
	}
	peer, err := netip.ParsePrefix(text)
	return peer.Masked(), err == nil
}
