package digitalocean

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/digitalocean/godo"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
)

const (
	statusNew     = "new"
	statusActive  = "active"
	statusOff     = "off"
	statusArchive = "archive"
)

func numberOf(resource *pb.Resource) (int, error) {
	id, err := strconv.Atoi(resource.GetId())
	if err != nil {
		return 0, fmt.Errorf("%q is not an id at DigitalOcean", resource.GetId())
	}
	return id, nil
}

func (d *driver) getDroplet(ctx context.Context, server *pb.Resource) (*godo.Droplet, error) {
	id, err := numberOf(server)
	if err != nil {
		return nil, err
	}
	droplet, _, err := d.api.Droplets.Get(ctx, id)
	if err != nil || droplet == nil {
		return nil, d.explainAbout(cmp.Or(err, errEmptyAnswer), "looking up the droplet", server.GetId())
	}
	return droplet, nil
}

func (d *driver) Inspect(ctx context.Context, server *pb.Resource) (*pb.Instance, error) {
	droplet, err := d.getDroplet(ctx, server)
	var latest event
	if err == nil && !beingMade(droplet) {
		droplet, latest, err = d.look(ctx, server)
	}
	if err != nil {
		return nil, err
	}
	instances, err := d.instancesOf(ctx, []godo.Droplet{*droplet}, latest, cloud.Full)
	if err != nil {
		return nil, err
	}
	return instances[0], nil
}

// beingMade spares the polling of a create two requests in three. A wrong clock only shifts the time
// from which the droplet's events are searched for a failure.
func beingMade(droplet *godo.Droplet) bool {
	created, _ := time.Parse(time.RFC3339, droplet.Created)
	return droplet.Status == statusNew && time.Since(created) < 3*time.Minute
}

func (d *driver) List(ctx context.Context, detail cloud.Detail) ([]*pb.Instance, error) {
	droplets, err := d.droplets(ctx, d.api.Droplets.List)
	if err != nil {
		return nil, err
	}
	return d.instancesOf(ctx, droplets, event{}, detail)
}

func (d *driver) instancesOf(ctx context.Context, droplets []godo.Droplet, latest event, detail cloud.Detail) ([]*pb.Instance, error) {
	var instances []*pb.Instance
	for _, droplet := range droplets {
		instance, err := instanceOf(droplet, latest, detail)
		if err != nil {
			return nil, err
		}
		instances = append(instances, instance)
	}
	// A reserved address shows as a second public one, so most listings need not ask.
	if !slices.ContainsFunc(droplets, func(droplet godo.Droplet) bool { return len(addressesOf(droplet, "public")) > 1 }) {
		return instances, nil
	}
	reserved, err := listAll(ctx, d, "the reserved addresses", d.api.ReservedIPs.List, func(ip godo.ReservedIP) string { return ip.IP })
	if err != nil && !forbidden(err) {
		return nil, err
	}
	for _, ip := range reserved {
		if i := slices.IndexFunc(droplets, func(droplet godo.Droplet) bool { return ip.Droplet != nil && ip.Droplet.ID == droplet.ID }); i >= 0 {
			address := &pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_ADDRESS, Id: ip.IP, Zone: instances[i].Zone, Description: "reserved address"}
			instances[i].Attached = append(instances[i].Attached, address)
		}
	}
	return instances, nil
}

// addressesOf returns the IPv4 addresses of one type. Their order in the answer means nothing.
func addressesOf(droplet godo.Droplet, kind string) []string {
	var addresses []string
	for _, network := range cmp.Or(droplet.Networks, new(godo.Networks)).V4 {
		if network.Type == kind {
			addresses = append(addresses, network.IPAddress)
		}
	}
	return addresses
}

func regionOf(region *godo.Region) string { return cmp.Or(region, new(godo.Region)).Slug }

func instanceOf(droplet godo.Droplet, latest event, detail cloud.Detail) (*pb.Instance, error) {
	details, err := translate.Details(&droplet, detail)
	if err != nil {
		return nil, err
	}
	marks := translate.MarksInTags(droplet.Tags)
	instance := &pb.Instance{
		Id: dropletID(droplet), Name: droplet.Name, Zone: regionOf(droplet.Region), Size: droplet.SizeSlug, Arch: cpu,
		PublicIps: addressesOf(droplet, "public"), PrivateIps: addressesOf(droplet, "private"),
		Installation: marks.Installation, CreateId: marks.CreateID, Details: details,
	}
	instance.State, instance.StateText = stateOf(droplet, latest)
	if droplet.Image != nil {
		instance.Image = fullName(*droplet.Image)
	}
	for _, network := range cmp.Or(droplet.Networks, new(godo.Networks)).V6 {
		instance.PublicIps = append(instance.PublicIps, network.IPAddress)
	}
	for _, id := range droplet.VolumeIDs {
		instance.Attached = append(instance.Attached, &pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_VOLUME, Id: id, Zone: instance.Zone, Description: "block volume"})
	}
	return instance, nil
}

func stateOf(droplet godo.Droplet, latest event) (pb.InstanceState, string) {
	withEvent := fmt.Sprintf("%s (%s %s)", droplet.Status, latest.Type, latest.Status)
	switch {
	case droplet.Status == statusArchive:
		return pb.InstanceState_INSTANCE_STATE_TERMINATING, droplet.Status
	case latest.destroying():
		return pb.InstanceState_INSTANCE_STATE_TERMINATING, withEvent
	case latest.pending():
		return pb.InstanceState_INSTANCE_STATE_CHANGING, withEvent
	case droplet.Locked:
		return pb.InstanceState_INSTANCE_STATE_CHANGING, droplet.Status + " (locked)"
	case droplet.Status == statusActive:
		return pb.InstanceState_INSTANCE_STATE_RUNNING, droplet.Status
	case latest.Type == "create" && latest.Status == "errored":
		return pb.InstanceState_INSTANCE_STATE_BROKEN, withEvent
	case droplet.Status == statusOff:
		return pb.InstanceState_INSTANCE_STATE_STOPPED, droplet.Status
	}
	return pb.InstanceState_INSTANCE_STATE_CHANGING, droplet.Status
}
