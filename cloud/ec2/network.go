package ec2

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	"github.com/natron-fleet/natron/value"
)

// interfaceSettings is an item of network_interfaces.
type interfaceSettings struct {
	Index            int32       `salt:"DeviceIndex"`
	Existing         string      `salt:"NetworkInterfaceId"`
	SubnetID         string      `salt:"SubnetId"`
	SubnetName       string      `salt:"subnetname"`
	GroupIDs         value.Entry `salt:"SecurityGroupId"`
	GroupNames       value.Entry `salt:"securitygroupname"`
	PublicIP         *bool       `salt:"AssociatePublicIpAddress"`
	PrivateIP        string      `salt:"PrivateIpAddress"`
	PrivateIPs       value.Entry `salt:"PrivateIpAddresses"`
	MorePrivateIPs   int32       `salt:"SecondaryPrivateIpAddressCount"`
	Description      string      `salt:"Description"`
	GoesWithInstance bool        `salt:"delete_interface_on_terminate"`
}

// networkInterface is one of a machine's interfaces. Without network_interfaces it has just one.
type networkInterface struct {
	interfaceSettings
	// subnet has no text where EC2 is to choose one of the default VPC.
	subnet     translate.Word
	groups     []translate.Word
	privateIPs []types.PrivateIpAddressSpecification
}

func (n networkInterface) detail(prefix string) string { return prefix + strconv.Itoa(int(n.Index)) }

// readInterfaces puts the primary one first. The profile's own subnet serves those that name none,
// and its groups and public_ip apply to the primary.
func (m *machine) readInterfaces() error {
	s := m.settings
	for i, item := range s.Interfaces.Items() {
		read, err := readInterface(item, int32(i))
		if err != nil {
			return err
		}
		m.interfaces = append(m.interfaces, read)
	}
	if len(m.interfaces) == 0 {
		m.interfaces = []networkInterface{{interfaceSettings: interfaceSettings{GoesWithInstance: true}}}
	}
	slices.SortFunc(m.interfaces, func(a, b networkInterface) int { return cmp.Compare(a.Index, b.Index) })
	usual := translate.Word{Text: strings.TrimSpace(cmp.Or(s.SubnetID, s.SubnetName)), Pos: cmp.Or(m.origin.Entry("subnetid").Pos, m.origin.Entry("subnetname").Pos)}
	for i := range m.interfaces {
		n := &m.interfaces[i]
		if (i == 0) != (n.Index == 0) || i > 0 && n.Index == m.interfaces[i-1].Index {
			return value.Errorf(s.Interfaces.Pos, "each of network_interfaces needs a DeviceIndex of its own, and one of them 0")
		}
		if n.subnet.Text == "" && usual.Text != "" {
			n.subnet = usual
		}
	}
	groups, err := namesIn(s.Groups, s.GroupIDs, s.GroupNames)
	primary := &m.interfaces[0]
	primary.groups, primary.PublicIP = slices.Concat(primary.groups, groups, m.profile.Firewalls), cmp.Or(primary.PublicIP, s.PublicIP)
	return err
}

func readInterface(item value.Entry, index int32) (n networkInterface, err error) {
	fields, _ := item.Value.(*value.Map)
	fields = fields.Clone()
	for name, harmless := range map[string]bool{"associate_eip": false, "allocate_new_eip": false, "allocate_new_eips": false, "Name": false, "SourceDestCheck": true} {
		if given, ok := fields.Entry(name); ok && value.Truthy(given.Value) != harmless {
			return n, value.Errorf(given.Pos, "%s is not supported in network_interfaces; set the interface up yourself, and give its NetworkInterfaceId", name)
		} else if ok {
			fields.Delete(name)
			item.Value = fields
		}
	}
	n.Index, n.GoesWithInstance = index, true
	if err := decodeItem(item, "a network interface", &n.interfaceSettings); err != nil {
		return n, err
	}
	for _, item := range n.PrivateIPs.Items() {
		var address struct {
			Address string `salt:"PrivateIpAddress"`
			Primary bool   `salt:"Primary"`
		}
		if err := decodeItem(item, "an item of PrivateIpAddresses", &address); err != nil {
			return n, err
		}
		// Salt's own example has `Primary: True` alone, to mean any address.
		if address.Address != "" {
			n.privateIPs = append(n.privateIPs, types.PrivateIpAddressSpecification{PrivateIpAddress: &address.Address, Primary: &address.Primary})
		} else if !address.Primary {
			n.MorePrivateIPs++
		}
	}
	n.subnet = translate.Word{Text: cmp.Or(n.SubnetID, n.SubnetName), Pos: item.Pos}
	n.groups, err = namesIn(n.GroupIDs, n.GroupNames)
	return n, err
}

func (r *resolution) planNetwork(ctx context.Context) error {
	for _, n := range r.interfaces {
		if n.Existing != "" {
			if len(n.groups) > 0 || n.PublicIP != nil || (n.Index == 0 && r.profile.Firewall != nil) {
				return value.Errorf(r.settings.Interfaces.Pos, "the interface %s brings its own security groups and addresses; remove those from the settings", n.Existing)
			}
			continue
		}
		subnet, err := r.chooseSubnet(ctx, n)
		if err != nil {
			return err
		}
		if n.subnet.Text != "" || len(r.interfaces) > 1 {
			r.plan.Details[n.detail(subnetDetail)] = aws.ToString(subnet.SubnetId)
		}
		if err := cmp.Or(r.checkPublicAddress(n, subnet), r.planGroups(ctx, n, aws.ToString(subnet.VpcId))); err != nil {
			return err
		}
	}
	return nil
}

// chooseSubnet returns the named subnet, or else one of those that EC2 would choose from.
func (r *resolution) chooseSubnet(ctx context.Context, n networkInterface) (subnet types.Subnet, err error) {
	all, err := r.subnets(ctx)
	if err != nil {
		return subnet, err
	}
	zone := r.settings.Zone
	inZone := func(s types.Subnet) bool { return zone == "" || aws.ToString(s.AvailabilityZone) == zone }
	if n.subnet.Text != "" {
		// One name is often given to a subnet in each zone.
		if named := only(all, func(s types.Subnet) bool { return inZone(s) && nameOf(s.Tags) == n.subnet.Text }); len(named) == 1 {
			return named[0], nil
		}
		subnet, err = translate.Pick(n.subnet, "subnet in "+r.Region, all, func(s types.Subnet) (string, string) {
			return aws.ToString(s.SubnetId), cmp.Or(nameOf(s.Tags), aws.ToString(s.SubnetId))
		})
		if err == nil && !inZone(subnet) {
			err = r.origin.Errorf("availability_zone", "the subnet %s is in %s, not in %s", n.subnet.Text, aws.ToString(subnet.AvailabilityZone), zone)
		}
		return subnet, err
	}
	var zones []string
	for _, subnet := range only(all, func(s types.Subnet) bool { return aws.ToBool(s.DefaultForAz) }) {
		if inZone(subnet) {
			return subnet, nil
		}
		zones = append(zones, aws.ToString(subnet.AvailabilityZone))
	}
	if len(zones) == 0 {
		return subnet, r.origin.Errorf("subnetid", "the account has no default VPC in %s; set subnetid or subnetname", r.Region)
	}
	return subnet, r.origin.Errorf("availability_zone", "%s has no default subnet in the zone %q; set subnetid, or %s",
		r.Region, zone, translate.Try(translate.NearestNames(zone, zones)))
}

func (r *resolution) checkPublicAddress(n networkInterface, subnet types.Subnet) error {
	several := len(r.interfaces) > 1
	pos := cmp.Or(n.subnet.Pos, r.origin.Entry("public_ip").Pos)
	switch {
	case several && aws.ToBool(n.PublicIP):
		return value.Errorf(pos, "EC2 gives no public address to an instance with several interfaces; do not ask for one")
	case n.Index != 0 || r.profile.PrivateSSH || r.settings.Host != "":
	case several || !aws.ToBool(cmp.Or(n.PublicIP, subnet.MapPublicIpOnLaunch)):
		return value.Errorf(pos, "the instance would have no public address in %s; set `ssh_interface: private_ips`, or `public_ip: True` with one interface",
			aws.ToString(subnet.SubnetId))
	}
	return nil
}

// connect puts the network into a launch. EC2 takes the subnet and groups either beside the
// interfaces or inside them, and only an interface can ask for a public address.
func (m machine) connect(launch *sdk.RunInstancesInput, order cloud.Order) {
	details := order.Plan.GetDetails()
	for _, n := range m.interfaces {
		subnet, groups := optional(details[n.detail(subnetDetail)]), strings.Fields(details[n.detail(groupsDetail)])
		if own := translate.MadeID(order, translate.FirewallRole); own != "" && n.Index == 0 {
			groups = append(groups, own)
		}
		if len(groups) == 0 {
			groups = nil // the SDK sends an empty list as a parameter with no value
		}
		request := types.InstanceNetworkInterfaceSpecification{
			DeviceIndex: &n.Index, SubnetId: subnet, Groups: groups, AssociatePublicIpAddress: n.PublicIP, Description: optional(n.Description),
			PrivateIpAddress: optional(n.PrivateIP), PrivateIpAddresses: n.privateIPs, SecondaryPrivateIpAddressCount: optional(n.MorePrivateIPs),
			DeleteOnTermination: &n.GoesWithInstance,
		}
		switch {
		case n.Existing != "":
			request = types.InstanceNetworkInterfaceSpecification{DeviceIndex: &n.Index, NetworkInterfaceId: &n.Existing}
		case n.PublicIP == nil && len(m.settings.Interfaces.Items()) == 0:
			launch.SubnetId, launch.SecurityGroupIds = subnet, groups
			return
		}
		launch.NetworkInterfaces = append(launch.NetworkInterfaces, request)
	}
}
