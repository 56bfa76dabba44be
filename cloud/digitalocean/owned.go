package digitalocean

import (
	"context"

	"github.com/digitalocean/godo"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
)

// Owned passes over what the token may not list, since it cannot have made such a thing either.
func (d *driver) Owned(ctx context.Context, owner cloud.Owner, zone string) ([]*pb.Resource, error) {
	var owned []*pb.Resource
	add := func(marks translate.Marks, kind pb.ResourceKind, region, id, description string) {
		if marks.BelongTo(owner) && (zone == "" || region == "" || region == zone) {
			resource := marks.Resource(kind, region, id, description)
			resource.Shared = kind == pb.ResourceKind_RESOURCE_KIND_SSH_KEY
			owned = append(owned, resource)
		}
	}
	keys, err := listAll(ctx, d, "the SSH keys", d.api.Keys.List, keyID)
	if err != nil && !forbidden(err) {
		return nil, err
	}
	for _, key := range keys {
		add(translate.MarksInName(key.Name), pb.ResourceKind_RESOURCE_KIND_SSH_KEY, "", keyID(key), keyDescription)
	}
	firewalls, err := listAll(ctx, d, "the firewalls", d.api.Firewalls.List, firewallID)
	if err != nil && !forbidden(err) {
		return nil, err
	}
	for _, firewall := range firewalls {
		add(translate.MarksInName(firewall.Name), pb.ResourceKind_RESOURCE_KIND_FIREWALL, "", firewall.ID, "firewall")
	}
	volumes, err := listAll(ctx, d, "the volumes", func(ctx context.Context, page *godo.ListOptions) ([]godo.Volume, *godo.Response, error) {
		return d.api.Storage.ListVolumes(ctx, &godo.ListVolumeParams{ListOptions: page})
	}, func(volume godo.Volume) string { return volume.ID })
	if err != nil && !forbidden(err) {
		return nil, err
	}
	for _, volume := range volumes {
		add(translate.MarksInTags(volume.Tags), pb.ResourceKind_RESOURCE_KIND_VOLUME, regionOf(volume.Region), volume.ID, describeVolume(volume.SizeGigaBytes))
	}
	droplets, err := d.droplets(ctx, func(ctx context.Context, page *godo.ListOptions) ([]godo.Droplet, *godo.Response, error) {
		return d.api.Droplets.ListByTag(ctx, translate.SearchTag(owner), page)
	})
	if err != nil {
		return nil, err
	}
	for _, droplet := range droplets {
		add(translate.MarksInTags(droplet.Tags), pb.ResourceKind_RESOURCE_KIND_SERVER, regionOf(droplet.Region), dropletID(droplet), droplet.SizeSlug+" droplet")
	}
	return owned, nil
}
