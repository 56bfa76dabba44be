package digitalocean

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/digitalocean/godo"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// The entries of Plan.Details. They are stored, so their names never change.
const (
	keysDetail      = "ssh_keys"
	firewallsDetail = "firewalls"
	vpcDetail       = "vpc"
)

const (
	// cpu is the only architecture that DigitalOcean offers.
	cpu           = "x86_64"
	userDataLimit = 64 << 10
	tagSeparator  = ":"
)

type machineSettings struct {
	Size              string      `salt:"size"`
	Image             string      `salt:"image"`
	Location          string      `salt:"location,region"`
	Keys              value.Value `salt:"ssh_key_names,ssh_keys"`
	Key               value.Value `salt:"ssh_key_name"`
	VPC               string      `salt:"vpc_uuid,vpc"`
	Public            bool        `salt:"public_networking,ipv4,public_ip"`
	IPv6              bool        `salt:"ipv6,enable_ipv6"`
	PrivateNetworking bool        `salt:"private_networking"`
	Backups           bool        `salt:"backups_enabled,backups"`
	Monitoring        bool        `salt:"monitoring"`
	Agent             *bool       `salt:"with_droplet_agent"`
	DNSRecord         bool        `salt:"create_dns_record"`
	// These mean nothing without create_dns_record.
	DNSNames value.Value `salt:"dns_hostname,dns_domain,delete_dns_record"`
}

// machine is a machine's settings, read.
type machine struct {
	settings machineSettings
	origin   translate.Origin
	profile  translate.Profile
}

func readMachine(settings *value.Map) (m machine, err error) {
	m.settings.Public = true
	if m.origin, err = translate.Decode(settings, &m.settings); err != nil {
		return m, err
	}
	m.profile, err = translate.ReadProfile(settings, tagSeparator)
	return m, err
}

// resolution is one Resolve under way.
type resolution struct {
	*driver
	machine
	order cloud.Order
	plan  *pb.Plan

	// regions are those that still fit, the preferred one first.
	regions []godo.Region
	size    godo.Size
}

func (d *driver) Resolve(ctx context.Context, order cloud.Order) (*pb.Plan, error) {
	m, err := readMachine(order.Settings)
	if err != nil {
		return nil, err
	}
	r := &resolution{driver: d, machine: m, order: order, plan: &pb.Plan{
		Arch: cpu, Currency: "USD", LoginUsers: []string{"root"}, HostKeySource: pb.HostKeySource_HOST_KEY_SOURCE_SEEDED,
		UserDataLimit: userDataLimit, Details: map[string]string{}, Notices: translate.Overruled(order.Settings, providerSettings{}, machineSettings{}),
	}}
	for _, step := range []func(context.Context) error{
		r.checkSettings, r.findRegions, r.chooseSize, r.chooseImage, r.settleRegion, r.planKeys, r.planFirewalls, r.planVolumes,
	} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	r.add(&pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_SERVER, Role: translate.ServerRole, Description: r.size.Slug + " droplet"})
	return r.plan, nil
}

func (r *resolution) add(resource *pb.Resource) {
	resource.Zone = r.plan.Zone
	r.plan.Resources = append(r.plan.Resources, resource)
}

var (
	dropletNamePattern = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?$`)
	tagPattern         = regexp.MustCompile(`^[a-zA-Z0-9_:-]{1,255}$`)
)

func (r *resolution) checkSettings(context.Context) error {
	switch s := r.settings; {
	case !dropletNamePattern.MatchString(r.order.Name):
		return fmt.Errorf("a droplet cannot be called %q: use letters and digits, with dots or hyphens between them", r.order.Name)
	case s.DNSRecord:
		return r.origin.Errorf("create_dns_record", "create_dns_record is not supported; remove it, and make the record from the created event")
	case !s.Public && s.IPv6:
		return r.origin.Errorf("public_networking", "DigitalOcean has no droplets with only IPv6; a droplet without public IPv4 needs `ipv6: False`")
	case !s.Public && !r.profile.PrivateSSH:
		return r.origin.Errorf("public_networking", "the droplet would have no public address; set `ssh_interface: private`")
	}
	for _, tag := range r.profile.Tags {
		if !tagPattern.MatchString(tag.Text) {
			return value.Errorf(tag.Pos, "DigitalOcean does not take the tag %q: use up to 255 letters, digits, colons, hyphens and underscores", tag.Text)
		}
	}
	return nil
}

// settleRegion takes the best region that is left, or the one that holds the VPC.
func (r *resolution) settleRegion(ctx context.Context) error {
	region := r.regions[0]
	if r.settings.VPC != "" {
		vpcs, err := cached(ctx, r.driver, &r.lookups.vpcs, "the VPCs", r.api.VPCs.List, func(v *godo.VPC) string { return v.ID })
		if err != nil {
			return err
		}
		word := translate.Word{Text: r.settings.VPC, Pos: r.origin.Entry("vpc_uuid").Pos}
		vpc, err := translate.Pick(word, "VPC", vpcs, func(v *godo.VPC) (string, string) { return v.ID, v.Name })
		if err != nil {
			return err
		}
		holding := only(r.regions, func(region godo.Region) bool { return region.Slug == vpc.RegionSlug })
		if len(holding) == 0 {
			return r.origin.Errorf("vpc_uuid", "the VPC %s is in %s, but the droplet would be in %s", vpc.Name, vpc.RegionSlug, slugs(r.regions))
		}
		region, r.plan.Details[vpcDetail] = holding[0], vpc.ID
	}
	if r.plan.Zone = region.Slug; r.settings.Location == "" {
		r.plan.Notices = append(r.plan.Notices, "location is not set, so the droplet goes to "+region.Name)
	}
	return nil
}

func slugs(regions []godo.Region) string {
	var names []string
	for _, region := range regions {
		names = append(names, region.Slug)
	}
	return strings.Join(names, ", ")
}
