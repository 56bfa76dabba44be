package ec2

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	groupDescription = "security group"
	// everyProtocol, as a protocol or an ICMP type, is EC2's word for any.
	everyProtocol = "-1"
)

// planGroups finds an interface's groups in its VPC. Those of the primary must together admit SSH.
func (r *resolution) planGroups(ctx context.Context, n networkInterface, vpc string) error {
	all, err := r.lookups.groups.Get(ctx, r.scope(vpc), func() ([]types.SecurityGroup, error) {
		all, err := r.groups(ctx, nil, filter("vpc-id", vpc))
		return all, r.explain(err, "listing the security groups")
	})
	if err != nil {
		return err
	}
	var ids []string
	var permissions []types.IpPermission
	for _, name := range n.groups {
		group, err := translate.Pick(name, "security group in "+vpc, all, func(g types.SecurityGroup) (string, string) {
			return aws.ToString(g.GroupId), aws.ToString(g.GroupName)
		})
		if err != nil {
			return err
		}
		ids, permissions = append(ids, aws.ToString(group.GroupId)), append(permissions, group.IpPermissions...)
	}
	slices.Sort(ids)
	r.plan.Details[n.detail(groupsDetail)] = strings.Join(slices.Compact(ids), " ")
	switch declared := r.profile.Firewall; {
	case n.Index != 0:
		return nil
	case declared != nil:
		return r.planOwnGroup(*declared, permissions, vpc)
	case len(ids) > 0:
		return r.checkSSH("the security group "+strings.Join(ids, " with "), translate.Firewall{Pos: n.groups[0].Pos}, permissions)
	case r.logsIn():
		r.notice("no security group is set, so the default one applies, which as it comes admits only its own members; " +
			"if the master is not one, set securitygroup or `firewall: [22]`")
	}
	return nil
}

func (r *resolution) planOwnGroup(declared translate.Firewall, others []types.IpPermission, vpc string) error {
	for _, rule := range slices.Concat(declared.Inbound.Rules, declared.Outbound.Rules) {
		if rule.Drop {
			return value.Errorf(rule.Pos, "a security group has only rules that accept; list what may pass, and the rest is dropped")
		}
	}
	if !r.interfaces[0].GoesWithInstance {
		return value.Errorf(declared.Pos, "an interface that outlives the machine would hold on to its firewall; name an existing security group")
	}
	r.plan.Details[vpcDetail] = vpc
	r.add(&pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_FIREWALL, Role: translate.FirewallRole, Description: groupDescription})
	return r.checkSSH("the firewall", declared, append(others, permissionsOf(declared.Inbound)...))
}

func (r *resolution) checkSSH(what string, firewall translate.Firewall, inbound []types.IpPermission) error {
	firewall.Inbound = translate.Policy{DropRest: true}
	for _, permission := range inbound {
		firewall.Inbound.Rules = append(firewall.Inbound.Rules, ruleOf(permission))
	}
	notices, err := firewall.CheckSSH(what, r.profile.SSHPort, translate.Families{IPv4: true})
	r.plan.Notices = append(r.plan.Notices, notices...)
	return err
}

// ruleOf reads as much of a permission as decides who can reach a TCP port over IPv4.
func ruleOf(p types.IpPermission) translate.Rule {
	rule := translate.Rule{Protocol: translate.Protocol(aws.ToString(p.IpProtocol))}
	switch rule.Protocol {
	case everyProtocol:
		rule.Protocol = translate.AnyProtocol
	case translate.TCP, "6":
		rule.Protocol, rule.Ports = translate.TCP, translate.Ports{First: uint16(aws.ToInt32(p.FromPort)), Last: uint16(aws.ToInt32(p.ToPort))}
	}
	for _, addresses := range p.IpRanges {
		if peer, ok := translate.ParsePeer(aws.ToString(addresses.CidrIp)); ok {
			rule.Peers = append(rule.Peers, peer)
		}
	}
	if len(p.UserIdGroupPairs)+len(p.PrefixListIds) > 0 { // the master may be among these
		rule.Peers = translate.Everywhere()
	}
	return rule
}

// permissionsOf gives each peer of each rule once, since EC2 refuses a request that repeats one.
func permissionsOf(policy translate.Policy) (permissions []types.IpPermission) {
	if !policy.DropRest {
		policy.Rules = []translate.Rule{{Protocol: translate.AnyProtocol, Peers: translate.Everywhere()}}
	}
	type traffic struct {
		protocol translate.Protocol
		ports    translate.Ports
		peer     netip.Prefix
	}
	seen := map[traffic]bool{}
	for _, rule := range policy.Rules {
		for _, peer := range rule.Peers {
			if one := (traffic{rule.Protocol, rule.Ports, peer}); !seen[one] {
				seen[one], permissions = true, append(permissions, permissionOf(rule, peer))
			}
		}
	}
	return permissions
}

func permissionOf(rule translate.Rule, peer netip.Prefix) types.IpPermission {
	p := types.IpPermission{IpProtocol: new(string(rule.Protocol)), FromPort: new(int32(rule.Ports.First)), ToPort: new(int32(cmp.Or(rule.Ports.Last, 65535)))}
	switch rule.Protocol {
	case translate.AnyProtocol:
		p = types.IpPermission{IpProtocol: new(everyProtocol)}
	case translate.ICMP:
		if p.FromPort, p.ToPort = new(int32(-1)), new(int32(-1)); peer.Addr().Is6() {
			p.IpProtocol = new("icmpv6")
		}
	}
	if peer.Addr().Is6() {
		p.Ipv6Ranges = []types.Ipv6Range{{CidrIpv6: new(peer.String())}}
	} else {
		p.IpRanges = []types.IpRange{{CidrIp: new(peer.String())}}
	}
	return p
}

// makeGroup makes an empty group. Its name is unique, so a repeated request makes no second one.
func (d *driver) makeGroup(ctx context.Context, order cloud.Order, m machine, marks translate.Marks) (string, error) {
	group, err := d.api().CreateSecurityGroup(ctx, &sdk.CreateSecurityGroupInput{
		GroupName: new(marks.Name()), Description: new("Made by Natron for one machine"), VpcId: new(order.Plan.GetDetails()[vpcDetail]),
		TagSpecifications: m.userTags().with(tags{nameTag: order.Name}).with(markTags(marks)).on(types.ResourceTypeSecurityGroup),
	})
	if err != nil {
		return "", d.explainCreate(err, "creating the security group", "InvalidGroup.Duplicate")
	}
	return aws.ToString(group.GroupId), nil
}

// fillGroup gives the machine's own group its rules, before anything runs in it. It can be repeated.
func (d *driver) fillGroup(ctx context.Context, id string, declared translate.Firewall) error {
	steps := []func() error{func() error { return d.allowInbound(ctx, id, permissionsOf(declared.Inbound)) }}
	if declared.Outbound.DropRest {
		steps = append(steps, func() error { return d.limitOutbound(ctx, id, permissionsOf(declared.Outbound)) })
	}
	for _, step := range steps {
		switch err := step(); codeOf(err) {
		case "InvalidPermission.Duplicate": // a request adds all of its rules or none
		case "InvalidGroup.NotFound":
			return translate.Busyf("EC2 does not show the new security group %s yet", id)
		default:
			if err != nil {
				return d.explain(err, "setting the rules of "+id)
			}
		}
	}
	return nil
}

func (d *driver) allowInbound(ctx context.Context, id string, permissions []types.IpPermission) (err error) {
	if len(permissions) > 0 {
		_, err = d.api().AuthorizeSecurityGroupIngress(ctx, &sdk.AuthorizeSecurityGroupIngressInput{GroupId: &id, IpPermissions: permissions})
	}
	return err
}

// limitOutbound first takes away what a new group has: a rule for IPv4, and in some VPCs one for IPv6.
func (d *driver) limitOutbound(ctx context.Context, id string, permissions []types.IpPermission) error {
	groups, err := d.groups(ctx, []string{id})
	if err != nil {
		return err
	}
	for _, group := range groups {
		if had := group.IpPermissionsEgress; len(had) > 0 {
			_, err := d.api().RevokeSecurityGroupEgress(ctx, &sdk.RevokeSecurityGroupEgressInput{GroupId: &id, IpPermissions: had})
			if err != nil && codeOf(err) != "InvalidPermission.NotFound" {
				return err
			}
		}
	}
	if len(permissions) > 0 {
		_, err = d.api().AuthorizeSecurityGroupEgress(ctx, &sdk.AuthorizeSecurityGroupEgressInput{GroupId: &id, IpPermissions: permissions})
	}
	return err
}
