package scaleway

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/scaleway/scaleway-sdk-go/api/instance/v1"
	"github.com/scaleway/scaleway-sdk-go/api/vpc/v2"
	"github.com/scaleway/scaleway-sdk-go/scw"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// The entries of Plan.Details. They are stored, so their names never change.
const (
	projectDetail   = "project"
	snapshotDetail  = "snapshot"
	rootGBDetail    = "root_gb"
	groupDetail     = "security_group"
	dynamicIPDetail = "dynamic_ipv4"
	ownIPDetail     = "existing_ip"
	networksDetail  = "private_networks"
)

const (
	ipv4Role = "ipv4"
	ipv6Role = "ipv6"
	// userDataLimit is Natron's own: the API reference gives none.
	userDataLimit = 120 << 10
	tagSeparator  = "="
)

type machineSettings struct {
	Size     string      `salt:"size,commercial_type,instance_type"`
	Image    string      `salt:"image"`
	IPv4     string      `salt:"ipv4,public_ip,ip,dynamic_ip_required"`
	IPv6     bool        `salt:"ipv6,enable_ipv6"`
	Networks value.Value `salt:"private_networks,private_network,private_network_id"`
}

// resolution is one Resolve under way.
type resolution struct {
	*driver
	name     string
	settings machineSettings
	origin   translate.Origin
	profile  translate.Profile
	plan     *pb.Plan

	zone        scw.Zone
	project     string
	groups      []*instance.SecurityGroup
	size        *size
	rootStorage storage // empty if the profile leaves it to the image
	image       image
	families    translate.Families
}

func (d *driver) Resolve(ctx context.Context, order cloud.Order) (*pb.Plan, error) {
	r := &resolution{driver: d, name: order.Name, plan: &pb.Plan{
		Currency: "EUR", LoginUsers: []string{"root"}, HostKeySource: pb.HostKeySource_HOST_KEY_SOURCE_SEEDED,
		UserDataLimit: userDataLimit, Details: map[string]string{}, Notices: translate.Overruled(order.Settings, providerSettings{}, machineSettings{}),
	}}
	if err := r.read(order.Settings); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{
		r.checkCredentials, r.chooseSize, r.checkStorage, r.chooseImage, r.planAddresses, r.planGroup, r.planVolumes,
	} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	r.add(&pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_SERVER, Role: translate.ServerRole, Description: r.size.Name + " server"})
	return r.plan, nil
}

func (r *resolution) read(settings *value.Map) (err error) {
	if r.origin, err = translate.Decode(settings, &r.settings); err != nil {
		return err
	}
	if r.profile, err = translate.ReadProfile(settings, tagSeparator); err != nil {
		return err
	}
	location, err := locationIn(settings)
	if err != nil {
		return err
	}
	r.zone, err = r.parseZone(cmp.Or(location, r.location))
	r.plan.Zone = r.zone.String()
	return err
}

func locationIn(settings *value.Map) (translate.Word, error) {
	var s providerSettings
	origin, err := translate.Decode(settings, &s)
	return translate.Word{Text: s.Location, Pos: origin.Entry("location").Pos}, err
}

func (r *resolution) add(resource *pb.Resource) {
	resource.Zone = r.plan.Zone
	r.plan.Resources = append(r.plan.Resources, resource)
}

func (r *resolution) notice(texts ...string) { r.plan.Notices = append(r.plan.Notices, texts...) }

// checkCredentials lists something of the project's, since sizes and images are open to anyone.
func (r *resolution) checkCredentials(ctx context.Context) (err error) {
	if r.project, err = r.Account(ctx); err != nil {
		return err
	}
	r.plan.Details[projectDetail] = r.project
	r.groups, err = r.lookups.groups.Get(ctx, r.scope+r.plan.Zone, func() ([]*instance.SecurityGroup, error) {
		return r.listGroups(ctx, instance.ListSecurityGroupsRequest{Zone: r.zone, Project: &r.project})
	})
	return err
}

func (r *resolution) planAddresses(ctx context.Context) error {
	r.families = translate.Families{IPv4: true, IPv6: r.settings.IPv6}
	switch strings.ToLower(r.settings.IPv4) {
	case "", "true", "yes", "on", "1", "dynamic":
		r.plan.Details[dynamicIPDetail] = "true"
	case "false", "no", "off", "0", "none", "absent":
		r.families.IPv4 = false
	case "flexible", "new", "static", "reserved":
		r.add(&pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_ADDRESS, Role: ipv4Role, Description: "flexible IPv4 address"})
	default:
		if err := r.chooseOwnIP(ctx); err != nil {
			return err
		}
	}
	if r.settings.IPv6 {
		r.add(&pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_ADDRESS, Role: ipv6Role, Description: "flexible IPv6 range"})
	}
	if err := r.chooseNetworks(ctx); err != nil {
		return err
	}
	switch private := r.plan.Details[networksDetail] != ""; {
	case r.profile.PrivateSSH && !private:
		return r.origin.Errorf("private_networks", "ssh_interface is private, but a Scaleway server has a private address only in a private network; set private_networks")
	case !r.profile.PrivateSSH && r.families == translate.Families{}:
		return r.origin.Errorf("ipv4", "the machine would have no public address; set `ipv6: True`, or private_networks and `ssh_interface: private`")
	}
	return nil
}

func (r *resolution) chooseOwnIP(ctx context.Context) error {
	ips, err := r.listIPs(ctx, instance.ListIPsRequest{Zone: r.zone, Project: &r.project, Type: new(instance.IPTypeRoutedIPv4.String())})
	if err != nil {
		return err
	}
	for _, ip := range ips {
		if ip.ID != r.settings.IPv4 && ip.Address.String() != r.settings.IPv4 {
			continue
		}
		// A rerun finds the address on the machine's own server.
		if ip.Server != nil && ip.Server.Name != r.name {
			return r.origin.Errorf("ipv4", "the address %s is in use by the server %s; detach it first", ip.Address, ip.Server.Name)
		}
		r.plan.Details[ownIPDetail] = ip.ID
		return nil
	}
	return r.origin.Errorf("ipv4", "ipv4 must be True, False, flexible, or one of the project's flexible addresses in %s, which %q is not", r.zone, r.settings.IPv4)
}

func (r *resolution) chooseNetworks(ctx context.Context) error {
	names, err := translate.Words(r.origin.Entry("private_networks"))
	if err != nil || len(names) == 0 {
		return err
	}
	networks, err := r.networks(ctx, regionOf(r.zone), r.project)
	if err != nil {
		return err
	}
	var ids []string
	for _, name := range names {
		network, err := translate.Pick(name, "private network in "+regionOf(r.zone).String(), networks,
			func(n *vpc.PrivateNetwork) (string, string) { return n.ID, n.Name })
		if err != nil {
			return err
		}
		ids = append(ids, network.ID)
	}
	r.plan.Details[networksDetail] = strings.Join(slices.Compact(slices.Sorted(slices.Values(ids))), " ")
	return nil
}
