package digitalocean

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/digitalocean/godo"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
)

func (d *driver) Make(ctx context.Context, order cloud.Order, planned *pb.Resource) (*pb.Resource, error) {
	m, err := readMachine(order.Settings)
	if err != nil {
		return nil, err
	}
	var id string
	switch marks := translate.MarksFor(order.Owner, planned); planned.GetKind() {
	case pb.ResourceKind_RESOURCE_KIND_SSH_KEY:
		return d.makeKey(ctx, order, planned)
	case pb.ResourceKind_RESOURCE_KIND_FIREWALL:
		id, err = d.makeFirewall(ctx, m.profile.Firewall, marks)
	case pb.ResourceKind_RESOURCE_KIND_VOLUME:
		id, err = d.makeVolume(ctx, order, m.profile, marks)
	default:
		id, err = d.makeDroplet(ctx, order, m, marks)
	}
	if err != nil {
		return nil, err
	}
	return translate.Made(planned, id, order.Owner.CreateID), nil
}

func (d *driver) makeDroplet(ctx context.Context, order cloud.Order, m machine, marks translate.Marks) (string, error) {
	image, err := strconv.Atoi(order.Plan.GetImage())
	if err != nil {
		return "", err
	}
	s, details := m.settings, order.Plan.GetDetails()
	request := godo.DropletCreateRequest{
		Name: order.Name, Region: order.Plan.GetZone(), Size: order.Plan.GetSize(), Image: godo.DropletCreateImage{ID: image},
		Backups: s.Backups, IPv6: s.IPv6, PrivateNetworking: s.PrivateNetworking, Monitoring: s.Monitoring, WithDropletAgent: s.Agent,
		VPCUUID: details[vpcDetail], Tags: m.profile.TagsWith(marks), UserData: string(order.UserData),
	}
	if !s.Public {
		request.PublicNetworking = new(false)
	}
	keys := strings.Fields(translate.MadeID(order, keyRole) + " " + details[keysDetail])
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		id, err := strconv.Atoi(key)
		if err != nil {
			return "", err
		}
		request.SSHKeys = append(request.SSHKeys, godo.DropletCreateSSHKey{ID: id})
	}
	for _, planned := range order.Plan.GetResources() {
		if planned.GetKind() == pb.ResourceKind_RESOURCE_KIND_VOLUME {
			request.Volumes = append(request.Volumes, godo.DropletCreateVolume{ID: translate.MadeID(order, planned.GetRole())})
		}
	}
	droplet, _, err := d.api.Droplets.Create(ctx, &request)
	if err != nil || droplet == nil {
		return "", d.explain(cmp.Or(err, errEmptyAnswer), "creating the droplet")
	}
	return dropletID(*droplet), nil
}

// Boot has little to do, since a droplet starts by itself. Only a rerun can find it off.
func (d *driver) Boot(ctx context.Context, order cloud.Order) error {
	droplet, err := d.getDroplet(ctx, order.Server())
	if err != nil {
		return err
	}
	if err := d.bindFirewalls(ctx, order, droplet); err != nil {
		return err
	}
	if droplet.Status == statusOff {
		return d.Power(ctx, order.Server(), pb.Power_POWER_START)
	}
	return nil
}
