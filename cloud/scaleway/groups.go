package scaleway

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/scaleway/scaleway-sdk-go/api/instance/v1"
	"github.com/scaleway/scaleway-sdk-go/scw"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// planGroup settles the server's one security group: a declared one, a named one, or the project's default.
func (r *resolution) planGroup(ctx context.Context) error {
	declared, named := r.profile.Firewall, r.profile.Firewalls
	switch {
	case len(named) > 1 || (len(named) == 1 && declared != nil):
		return value.Errorf(named[len(named)-1].Pos, "a Scaleway server has one security group; give either rules or one name")
	case declared != nil:
		r.add(&pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_FIREWALL, Role: translate.FirewallRole, Description: "security group"})
		return r.checkSSH("the security group", *declared)
	case len(named) == 1:
		group, err := translate.Pick(named[0], "security group in "+r.plan.Zone, r.groups,
			func(g *instance.SecurityGroup) (string, string) { return g.ID, g.Name })
		if err != nil {
			return err
		}
		r.plan.Details[groupDetail] = group.ID
		return r.checkExisting(ctx, group, named[0].Pos)
	}
	if i := slices.IndexFunc(r.groups, func(g *instance.SecurityGroup) bool { return g.ProjectDefault }); i >= 0 {
		return r.checkExisting(ctx, r.groups[i], value.Pos{})
	}
	return nil
}

func (r *resolution) checkSSH(what string, firewall translate.Firewall) error {
	if r.profile.PrivateSSH { // security groups filter only public traffic
		return nil
	}
	notices, err := firewall.CheckSSH(what, r.profile.SSHPort, r.families)
	r.notice(notices...)
	return err
}

func (r *resolution) checkExisting(ctx context.Context, group *instance.SecurityGroup, pos value.Pos) error {
	rules, err := r.lookups.rules.Get(ctx, r.scope+group.ID, func() ([]*instance.SecurityGroupRule, error) {
		rules, err := r.listRules(ctx, r.zone, group.ID)
		slices.SortStableFunc(rules, func(a, b *instance.SecurityGroupRule) int { return cmp.Compare(a.Position, b.Position) })
		return rules, err
	})
	if err != nil {
		return err
	}
	firewall := translate.Firewall{Pos: pos}
	firewall.Inbound.DropRest = group.InboundDefaultPolicy == instance.SecurityGroupPolicyDrop
	firewall.Outbound.DropRest = group.OutboundDefaultPolicy == instance.SecurityGroupPolicyDrop
	for _, rule := range rules {
		if peer, ok := translate.ParsePeer(rule.IPRange.String()); ok && rule.Direction == instance.SecurityGroupRuleDirectionInbound {
			read := translate.Rule{
				Drop:     rule.Action == instance.SecurityGroupRuleActionDrop,
				Protocol: translate.Protocol(strings.ToLower(rule.Protocol.String())), Peers: []netip.Prefix{peer},
			}
			if rule.DestPortFrom != nil {
				read.Ports = translate.Ports{First: uint16(*rule.DestPortFrom), Last: uint16(*cmp.Or(rule.DestPortTo, rule.DestPortFrom))}
			}
			firewall.Inbound.Rules = append(firewall.Inbound.Rules, read)
		}
	}
	return r.checkSSH("the security group "+strconv.Quote(group.Name), firewall)
}

func declaredFirewall(order cloud.Order) (*translate.Firewall, error) {
	profile, err := translate.ReadProfile(order.Settings, tagSeparator)
	if err == nil && profile.Firewall == nil {
		err = errors.New("the settings no longer declare a security group; destroy the machine and create it again")
	}
	return profile.Firewall, err
}

func (d *driver) makeGroup(ctx context.Context, order cloud.Order, tags []string) (string, error) {
	firewall, err := declaredFirewall(order)
	if err != nil {
		return "", err
	}
	policy := func(p translate.Policy) instance.SecurityGroupPolicy {
		if p.DropRest {
			return instance.SecurityGroupPolicyDrop
		}
		return instance.SecurityGroupPolicyAccept
	}
	answer, err := d.instances.CreateSecurityGroup(&instance.CreateSecurityGroupRequest{
		Zone: zoneOf(order), Project: projectOf(order), Name: "natron-" + order.Name, Tags: tags, Stateful: true,
		InboundDefaultPolicy: policy(firewall.Inbound), OutboundDefaultPolicy: policy(firewall.Outbound),
	}, scw.WithContext(ctx))
	if err != nil || answer.SecurityGroup == nil {
		return "", d.explain(cmp.Or(err, errEmptyAnswer), "creating a security group")
	}
	return answer.SecurityGroup.ID, nil
}

// setRules replaces all the rules of the group that was made for a machine, if there is one.
func (d *driver) setRules(ctx context.Context, order cloud.Order) error {
	group := translate.MadeID(order, translate.FirewallRole)
	if group == "" {
		return nil
	}
	firewall, err := declaredFirewall(order)
	if err != nil {
		return err
	}
	rules := appendRules([]*instance.SetSecurityGroupRulesRequestRule{}, firewall.Inbound, instance.SecurityGroupRuleDirectionInbound)
	rules = appendRules(rules, firewall.Outbound, instance.SecurityGroupRuleDirectionOutbound)
	request := instance.SetSecurityGroupRulesRequest{Zone: zoneOf(order), SecurityGroupID: group, Rules: rules}
	_, err = d.instances.SetSecurityGroupRules(&request, scw.WithContext(ctx))
	return d.explain(err, "setting the rules of security group "+group)
}

func appendRules(rules []*instance.SetSecurityGroupRulesRequestRule, policy translate.Policy, direction instance.SecurityGroupRuleDirection) []*instance.SetSecurityGroupRulesRequestRule {
	for _, rule := range policy.Rules {
		for _, peer := range rule.Peers {
			sent := &instance.SetSecurityGroupRulesRequestRule{
				Action: instance.SecurityGroupRuleActionAccept, Direction: direction, Position: uint32(len(rules) + 1),
				Protocol: instance.SecurityGroupRuleProtocol(strings.ToUpper(string(rule.Protocol))),
				IPRange:  scw.IPNet{IPNet: net.IPNet{IP: peer.Addr().AsSlice(), Mask: net.CIDRMask(peer.Bits(), peer.Addr().BitLen())}},
			}
			if rule.Drop {
				sent.Action = instance.SecurityGroupRuleActionDrop
			}
			if !rule.Ports.All() {
				sent.DestPortFrom = new(uint32(rule.Ports.First))
			}
			if rule.Ports.Last > rule.Ports.First {
				sent.DestPortTo = new(uint32(rule.Ports.Last))
			}
			rules = append(rules, sent)
		}
	}
	return rules
}
