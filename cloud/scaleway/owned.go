package scaleway

import (
	"context"

	block "github.com/scaleway/scaleway-sdk-go/api/block/v1"
	"github.com/scaleway/scaleway-sdk-go/api/instance/v1"
	"github.com/scaleway/scaleway-sdk-go/scw"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
)

func (d *driver) Owned(ctx context.Context, owner cloud.Owner, zone string) ([]*pb.Resource, error) {
	project, err := d.Account(ctx)
	if err != nil {
		return nil, err
	}
	searched := zones()
	if zone != "" {
		searched = []scw.Zone{scw.Zone(zone)}
	}
	return inEachZone(searched, func(zone scw.Zone) ([]*pb.Resource, error) { return d.ownedIn(ctx, owner, zone, project) })
}

// ownedIn filters by one tag, since some listings want all of several and others any of them.
func (d *driver) ownedIn(ctx context.Context, owner cloud.Owner, zone scw.Zone, project string) ([]*pb.Resource, error) {
	var owned []*pb.Resource
	add := func(tags []string, kind pb.ResourceKind, id, description string) {
		if marks := translate.MarksInTags(tags); marks.BelongTo(owner) {
			owned = append(owned, marks.Resource(kind, zone.String(), id, description))
		}
	}
	addVolume := func(tags []string, kind storage, id string, bytes scw.Size) {
		if marks := translate.MarksInTags(tags); marks.BelongTo(owner) {
			owned = append(owned, volumeResource(marks, kind, zone, id, bytes))
		}
	}
	tags := []string{translate.SearchTag(owner)}

	groups, err := d.listGroups(ctx, instance.ListSecurityGroupsRequest{Zone: zone, Project: &project, Tags: tags})
	if err != nil {
		return nil, err
	}
	for _, group := range groups {
		add(group.Tags, pb.ResourceKind_RESOURCE_KIND_FIREWALL, group.ID, "security group")
	}
	ips, err := d.listIPs(ctx, instance.ListIPsRequest{Zone: zone, Project: &project, Tags: tags})
	if err != nil {
		return nil, err
	}
	for _, ip := range ips {
		add(ip.Tags, pb.ResourceKind_RESOURCE_KIND_ADDRESS, ip.ID, "flexible address")
	}
	blocks, err := d.listBlockVolumes(ctx, block.ListVolumesRequest{Zone: zone, ProjectID: &project, Tags: tags})
	if err != nil {
		return nil, err
	}
	for _, volume := range blocks {
		addVolume(volume.Tags, blockStorage, volume.ID, volume.Size)
	}
	locals, err := d.listLocalVolumes(ctx, instance.ListVolumesRequest{Zone: zone, Project: &project, Tags: tags})
	if err != nil {
		return nil, err
	}
	for _, volume := range locals {
		addVolume(volume.Tags, localStorage, volume.ID, volume.Size)
	}
	servers, err := d.listServers(ctx, instance.ListServersRequest{Zone: zone, Project: &project, Tags: tags})
	if err != nil {
		return nil, err
	}
	for _, server := range servers {
		add(server.Tags, pb.ResourceKind_RESOURCE_KIND_SERVER, server.ID, server.CommercialType+" server")
	}
	return owned, nil
}
