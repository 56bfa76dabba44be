package digitalocean

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/digitalocean/godo"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// planFirewalls checks all that will apply, since what any one accepts gets through: the declared
// one, the named ones, and those that the droplet's tags bring with them.
func (r *resolution) planFirewalls(ctx context.Context) error {
	existing, err := r.existingFirewalls(ctx)
	if err != nil {
		return err
	}
	together := translate.Firewall{Inbound: translate.Policy{DropRest: true}}
	var names []string
	for _, firewall := range existing {
		names = append(names, strconv.Quote(firewall.Name))
		together.Inbound.Rules = append(together.Inbound.Rules, inboundRules(firewall)...)
	}
	what := "the firewall " + strings.Join(names, " with ")
	switch declared := r.profile.Firewall; {
	case declared != nil:
		for _, rule := range slices.Concat(declared.Inbound.Rules, declared.Outbound.Rules) {
			if rule.Drop {
				return value.Errorf(rule.Pos, "a DigitalOcean firewall has only rules that accept; list what may pass, and the rest is dropped")
			}
		}
		if len(accepted(declared.Inbound))+len(accepted(declared.Outbound)) == 0 {
			return value.Errorf(declared.Pos, "a DigitalOcean firewall needs at least one rule")
		}
		together.Inbound.Rules = append(together.Inbound.Rules, accepted(declared.Inbound)...)
		what, together.Outbound, together.Pos = "the firewall", declared.Outbound, declared.Pos
		r.add(&pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_FIREWALL, Role: translate.FirewallRole, Description: "firewall"})
	case len(existing) == 0:
		return nil
	default:
		together.Pos = slices.Concat(r.profile.Firewalls, r.profile.Tags)[0].Pos
	}
	notices, err := together.CheckSSH(what, r.profile.SSHPort, translate.Families{IPv4: true})
	r.plan.Notices = append(r.plan.Notices, notices...)
	return err
}

func (r *resolution) existingFirewalls(ctx context.Context) ([]godo.Firewall, error) {
	if len(r.profile.Firewalls)+len(r.profile.Tags) == 0 {
		return nil, nil
	}
	all, err := cached(ctx, r.driver, &r.lookups.firewalls, "the firewalls", r.api.Firewalls.List, firewallID)
	if err != nil && (!forbidden(err) || len(r.profile.Firewalls) > 0) {
		return nil, err
	}
	var ids []string
	for _, name := range r.profile.Firewalls {
		firewall, err := translate.Pick(name, "firewall", all, func(f godo.Firewall) (string, string) { return f.ID, f.Name })
		if err != nil {
			return nil, err
		}
		ids = append(ids, firewall.ID)
		r.plan.Details[firewallsDetail] = strings.Join(ids, " ")
	}
	onDroplet := func(tag string) bool {
		return slices.ContainsFunc(r.profile.Tags, func(own translate.Word) bool { return strings.EqualFold(own.Text, tag) })
	}
	return only(all, func(f godo.Firewall) bool {
		return slices.Contains(ids, f.ID) || slices.ContainsFunc(f.Tags, onDroplet)
	}), nil
}

func inboundRules(firewall godo.Firewall) []translate.Rule {
	var rules []translate.Rule
	for _, rule := range firewall.InboundRules {
		ports, ok := translate.ParsePorts(rule.PortRange)
		if !ok || rule.Sources == nil || rule.Action == godo.FirewallRuleActionDeny {
			continue
		}
		read := translate.Rule{Protocol: translate.Protocol(rule.Protocol), Ports: ports}
		for _, address := range rule.Sources.Addresses {
			if peer, ok := translate.ParsePeer(address); ok {
				read.Peers = append(read.Peers, peer)
			}
		}
		// The master may be one of these droplets.
		if len(rule.Sources.Tags)+len(rule.Sources.DropletIDs)+len(rule.Sources.KubernetesIDs) > 0 {
			read.Peers = translate.Everywhere()
		}
		rules = append(rules, read)
	}
	return rules
}

// accepted spells a policy out as DigitalOcean needs it: whatever no rule accepts is dropped there,
// outbound traffic too, and each rule is for one protocol.
func accepted(policy translate.Policy) []translate.Rule {
	if !policy.DropRest {
		policy.Rules = []translate.Rule{{Protocol: translate.AnyProtocol, Peers: translate.Everywhere()}}
	}
	var rules []translate.Rule
	for _, rule := range policy.Rules {
		for _, protocol := range []translate.Protocol{translate.TCP, translate.UDP, translate.ICMP} {
			if rule.Protocol == protocol || rule.Protocol == translate.AnyProtocol {
				rules = append(rules, translate.Rule{Protocol: protocol, Ports: rule.Ports, Peers: rule.Peers})
			}
		}
	}
	return rules
}

// portRange writes every port as 0.
func portRange(ports translate.Ports) string {
	if ports.First == ports.Last {
		return strconv.Itoa(int(ports.First))
	}
	return fmt.Sprintf("%d-%d", ports.First, ports.Last)
}

// makeFirewall puts the marks in the name, because a firewall's tags choose its droplets.
func (d *driver) makeFirewall(ctx context.Context, declared *translate.Firewall, marks translate.Marks) (string, error) {
	if declared == nil {
		return "", errors.New("the settings no longer declare a firewall; destroy the machine and create it again")
	}
	request := godo.FirewallRequest{Name: marks.Name(), Tags: []string{}} // the specification refuses null
	for _, rule := range accepted(declared.Inbound) {
		request.InboundRules = append(request.InboundRules, godo.InboundRule{
			Protocol: string(rule.Protocol), PortRange: portRange(rule.Ports), Sources: &godo.Sources{Addresses: translate.Texts(rule.Peers)},
		})
	}
	for _, rule := range accepted(declared.Outbound) {
		request.OutboundRules = append(request.OutboundRules, godo.OutboundRule{
			Protocol: string(rule.Protocol), PortRange: portRange(rule.Ports), Destinations: &godo.Destinations{Addresses: translate.Texts(rule.Peers)},
		})
	}
	firewall, _, err := d.api.Firewalls.Create(ctx, &request)
	if err != nil || firewall == nil {
		return "", d.explain(cmp.Or(err, errEmptyAnswer), "creating a firewall")
	}
	return firewall.ID, nil
}

func (d *driver) bindFirewalls(ctx context.Context, order cloud.Order, droplet *godo.Droplet) error {
	for id := range strings.FieldsSeq(translate.MadeID(order, translate.FirewallRole) + " " + order.Plan.GetDetails()[firewallsDetail]) {
		firewall, _, err := d.api.Firewalls.Get(ctx, id)
		if err != nil || firewall == nil {
			return d.explainAbout(cmp.Or(err, errEmptyAnswer), "looking up the firewall", id)
		}
		if slices.Contains(firewall.DropletIDs, droplet.ID) {
			continue
		}
		_, err = d.api.Firewalls.AddDroplets(ctx, id, droplet.ID)
		// Other services may not know a droplet until it has been placed.
		if droplet.Status == statusNew && (notFound(err) || hasStatus(err, http.StatusUnprocessableEntity)) {
			return translate.Busyf("%v", d.explain(err, "adding the new droplet to firewall "+id))
		}
		if err != nil {
			return translate.AskAgain(d.explain(err, "adding the droplet to firewall "+id))
		}
	}
	return nil
}
