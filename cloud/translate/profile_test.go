package translate_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/cloud/drivertest"
	"github.com/natron-fleet/natron/cloud/translate"
	"github.com/natron-fleet/natron/value"
)

func read(t *testing.T, text string) translate.Profile {
	t.Helper()
	profile, err := translate.ReadProfile(drivertest.Settings(t, text), "=")
	if err != nil {
		t.Fatalf("%s\n%v", text, err)
	}
	return profile
}

// expectSame checks that each spelling is read as the same thing.
func expectSame(t *testing.T, show func(translate.Profile) string, spellings map[string][]string) {
	t.Helper()
	for want, texts := range spellings {
		for _, text := range texts {
			if got := show(read(t, text)); got != want {
				t.Errorf("%s\n got: %s\nwant: %s", text, got, want)
			}
		}
	}
}

func TestVolumesMayBeSpeltInManyWays(t *testing.T) {
	show := func(p translate.Profile) string {
		var shown []string
		if p.Root != nil {
			p.Volumes = slices.Insert(p.Volumes, 0, *p.Root)
		}
		for _, v := range p.Volumes {
			shown = append(shown, fmt.Sprintf("%s %d %s %v", v.Role, v.GB, v.Type, v.Keep))
		}
		return strings.Join(shown, "; ")
	}
	expectSame(t, show, map[string][]string{
		"volume-1 20  false": {
			"volumes: 20", "volumes: [20G]", "volumes: ' 20 gb '", "volumes: {size: 20GiB}", "disks: [{size_in_gb: 20}]",
			"volumes: {data: 20GB}", "volumes: 20000000000", "\ufeffvolumes:\r\n  - size: 20GB\r\n",
		},
		"volume-1 1100  false; volume-2 1024  false": {"volumes: [1.1TB, 1TiB]"},
		"root-volume 30  false; volume-1 5 local true": {
			"{root_volume: 30GB, volumes: [{size: 5, type: Local, keep: True}]}",
			"{root_size: 30, additional_volumes: {size: 5, volume_type: local, delete_on_termination: False}}",
			"volumes: {0: {size: 30}, 1: {size: 5, type: local, keep: yes}}",
			"volumes: [{size: 5, type: local, keep: True}, {size: 30, boot: True}]",
		},
		"root-volume 0 local false":  {"root_volume: {type: local}"},
		"root-volume 10 local false": {"root_volume: 'local:10GB'"},
		"":                           {"volumes: []", "volumes:", "{}"},
	})
}

func TestFirewallsMayBeSpeltInManyWays(t *testing.T) {
	policy := func(p translate.Policy) (shown string) {
		for _, rule := range p.Rules {
			shown += fmt.Sprintf("%s %v %v drop:%v, ", rule.Protocol, rule.Ports, rule.Peers, rule.Drop)
		}
		return strings.NewReplacer(" [0.0.0.0/0 ::/0]", "", " drop:false", "").Replace(shown + fmt.Sprint(p.DropRest))
	}
	show := func(p translate.Profile) (shown string) {
		for _, name := range p.Firewalls {
			shown += name.Text + "; "
		}
		if p.Firewall != nil {
			shown += policy(p.Firewall.Inbound) + " / " + policy(p.Firewall.Outbound)
		}
		return shown
	}
	expectSame(t, show, map[string][]string{
		"tcp {22 22}, tcp {80 90}, true / false": {
			"firewall: [22, 80-90]", "firewall: 22, 80-90", "security_group: {inbound: [22/tcp, 'tcp:80 - 90']}",
			"firewall: {rules: [{ports: [22, '80-90'], protocol: TCP, from: any, action: allow}], default: deny}",
			"security_group: {inbound_default_policy: drop, inbound_rules: [{dest_port_from: 22}, {dest_port_from: 80, dest_port_to: 90}]}",
		},
		"tcp {22 22} [192.0.2.0/24 2001:db8::1/128], true / false": {
			"firewall: [{port: 22, from: [192.0.2.9/24, '2001:db8::1']}]",
			"firewall: {inbound_rules: {ports: '22', sources: {addresses: '192.0.2.0/24, 2001:db8::1'}}}",
		},
		"icmp {0 0}, any {0 0} [10.0.0.0/8], true / false": {"firewall: [icmp, {from: 10.0.0.0/8}]", "firewall: [{protocol: icmp}, {port: all, cidr: 10.0.0.0/8}]"},
		"tcp {53 53}, udp {53 53}, true / false":           {"firewall: [{port: 53, protocol: any}]", "firewall: [53, 53/udp]"},
		"true / tcp {443 443}, true":                       {"firewall: {outbound: 443}", "firewall: [{port: 443, direction: out}]"},
		"false / tcp {25 25} drop:true, false":             {"firewall: {inbound_default: accept, outbound: [{port: 25, action: drop}]}"},
		"web servers; ":                                    {"securitygroup: web servers"},
		"office; tcp {22 22}, true / false":                {"firewalls: [office, 22]"},
		"":                                                 {"firewall: False", "firewall: []"},
	})
}

func TestTagsMayBeAListTextOrAMapping(t *testing.T) {
	show := func(p translate.Profile) string {
		tags := p.TagsWith(translate.Marks{})
		return strings.Join(tags[:len(p.Tags)], " ")
	}
	expectSame(t, show, map[string][]string{"env=prod v=1.10": {"tags: [env=prod, v=1.10]", "tags: env=prod, v=1.10", "tags: {env: prod, v: 1.10}", "tag: [{env: prod}, v=1.10]"}})
}

func TestMistakesAreRefusedAtTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"volumes:\n- type: local":                               "needs a size",
		"volumes:\n- 512MB":                                     "whole gigabytes",
		"volumes:\n- 0":                                         "whole gigabytes",
		"volumes:\n- 1.5":                                       "whole gigabytes",
		"volumes:\n- 99999999999999999999999TB":                 "whole gigabytes",
		"volumes:\n- [5]":                                       "a size or a mapping",
		"volumes:\n- {size: 5, kepe: True}":                     `did you mean "keep"`,
		"volumes:\n- {size: 5, mountpoint: /data}":              "which takes size, type, name, keep",
		"root_volume: 5\nvolumes: {root: 6}":                    "twice",
		"firewall:\n  inbuond: [22]":                            `did you mean "inbound"`,
		"firewall:\n  stateful: False":                          "only stateful",
		"firewall:\n  inbound_default: maybe":                   "accept or drop",
		"firewall:\n  inbound: [ssh]":                           "not a rule",
		"firewall:\n- 70000":                                    "1 to 65535",
		"firewall:\n- 90-80":                                    "1 to 65535",
		"firewall:\n- 22/sctp":                                  "tcp, udp, icmp or any",
		"firewall:\n- {port: 8, protocol: icmp}":                "no ports",
		"firewall:\n- {action: accept}":                         "names no port",
		"firewall:\n- {port: [], protocol: tcp}":                "names no port",
		"firewall:\n- {port: , protocol: tcp}":                  "names no port",
		"firewall:\n- {port: 22, from: []}":                     "empty",
		"firewall:\n- {port: 22, from: }":                       "empty",
		"firewall:\n- {port: 22, from: office.example}":         "not an address",
		"firewall:\n- {port: 22, to: 192.0.2.1}":                "takes `from`",
		"firewall:\n- {port: 22, sources: {tags: [bastion]}}":   "must be text",
		"firewall:\n- {port: 22, sauce_address: 192.0.2.1/32}":  "unknown setting",
		"firewall:\n- {port: 22, direction: sideways}":          "inbound or outbound",
		"firewall:\n- {port: [1, 2], to_port: 3, proto: 'tcp'}": "one start",
		"tags:\n- Natron:keep":                                  "Natron's own",
		"tags:\n- {env: [a]}":                                   "must have text",
	} {
		_, err := translate.ReadProfile(drivertest.Settings(t, text), "=")
		drivertest.Says(t, err, "profile:2: ", want)
	}
}

// The model tries each address of a small network, one rule after another.
func TestSSHIsRefusedOnlyIfNobodyCouldConnect(t *testing.T) {
	peers := []string{"0.0.0.0/0", "::/0", "192.0.2.0/30", "192.0.2.1/32", "192.0.2.4/32"}
	rule := rapid.Custom(func(t *rapid.T) translate.Rule {
		return translate.Rule{
			Drop:     rapid.Bool().Draw(t, "drop"),
			Protocol: rapid.SampledFrom([]translate.Protocol{translate.TCP, translate.UDP, translate.AnyProtocol}).Draw(t, "protocol"),
			Ports:    rapid.SampledFrom([]translate.Ports{{}, {First: 22, Last: 22}, {First: 1, Last: 21}, {First: 20, Last: 30}, {First: 23, Last: 80}}).Draw(t, "ports"),
			Peers:    []netip.Prefix{netip.MustParsePrefix(rapid.SampledFrom(peers).Draw(t, "peer"))},
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		policy := translate.Policy{Rules: rapid.SliceOfN(rule, 0, 5).Draw(t, "rules"), DropRest: rapid.Bool().Draw(t, "rest")}
		reachable := false
		for host := range byte(8) {
			first := slices.IndexFunc(policy.Rules, func(r translate.Rule) bool {
				return r.Protocol != translate.UDP && (r.Ports.All() || (r.Ports.First <= 22 && 22 <= r.Ports.Last)) && r.Peers[0].Contains(netip.AddrFrom4([4]byte{192, 0, 2, host}))
			})
			reachable = reachable || (first < 0 && !policy.DropRest) || (first >= 0 && !policy.Rules[first].Drop)
		}
		if _, err := (translate.Firewall{Inbound: policy}).CheckSSH("it", 22, translate.Families{IPv4: true}); (err == nil) != reachable {
			t.Fatalf("reachable: %v, but got %v", reachable, err)
		}
	})
}

func FuzzReadProfile(f *testing.F) {
	f.Add("volumes: [20G, {size: 1TB, type: local}]\nroot_volume: 'block:10'\ntags: {a: b}")
	f.Add("firewall: {inbound: [22, 53/udp, {port: 1-9, from: '::/0'}], outbound: {protocol: icmp}}")
	f.Fuzz(func(t *testing.T, text string) {
		parsed, _ := value.ParseYAML("profile", []byte(text))
		settings, _ := parsed.(*value.Map)
		profile, err := translate.ReadProfile(settings, "=")
		if err != nil {
			return
		}
		for _, volume := range profile.Volumes {
			if volume.GB < 1 {
				t.Errorf("a volume has no size: %+v", volume)
			}
		}
		if profile.Firewall == nil {
			return
		}
		for _, rule := range slices.Concat(profile.Firewall.Inbound.Rules, profile.Firewall.Outbound.Rules) {
			ported := rule.Protocol == translate.TCP || rule.Protocol == translate.UDP
			if len(rule.Peers) == 0 || rule.Ports.First > rule.Ports.Last || (!ported && !rule.Ports.All()) {
				t.Errorf("no provider would take %+v", rule)
			}
		}
	})
}
