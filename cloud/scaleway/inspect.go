package scaleway

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/scaleway/scaleway-sdk-go/api/instance/v1"
	"github.com/scaleway/scaleway-sdk-go/api/ipam/v1"
	"github.com/scaleway/scaleway-sdk-go/scw"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
)

func (d *driver) getServer(ctx context.Context, server *pb.Resource) (*instance.Server, error) {
	answer, err := d.instances.GetServer(&instance.GetServerRequest{Zone: scw.Zone(server.GetZone()), ServerID: server.GetId()}, scw.WithContext(ctx))
	if err != nil || answer.Server == nil {
		return nil, d.explainAbout(cmp.Or(err, errEmptyAnswer), "looking up the server", server)
	}
	return answer.Server, nil
}

func (d *driver) Inspect(ctx context.Context, resource *pb.Resource) (*pb.Instance, error) {
	server, err := d.getServer(ctx, resource)
	if err != nil {
		return nil, err
	}
	instances, err := d.instancesOf(ctx, []*instance.Server{server}, cloud.Full)
	if err != nil {
		return nil, err
	}
	return instances[0], nil
}

func (d *driver) List(ctx context.Context, detail cloud.Detail) ([]*pb.Instance, error) {
	project, err := d.Account(ctx)
	if err != nil {
		return nil, err
	}
	return inEachZone(zones(), func(zone scw.Zone) ([]*pb.Instance, error) {
		servers, err := d.listServers(ctx, instance.ListServersRequest{Zone: zone, Project: &project})
		if err != nil {
			return nil, err
		}
		return d.instancesOf(ctx, servers, detail)
	})
}

// instancesOf reports on servers of one zone and project.
func (d *driver) instancesOf(ctx context.Context, servers []*instance.Server, detail cloud.Detail) ([]*pb.Instance, error) {
	private, err := d.privateIPs(ctx, servers)
	if err != nil {
		return nil, err
	}
	instances := make([]*pb.Instance, len(servers))
	for i, server := range servers {
		if instances[i], err = instanceOf(server, detail); err != nil {
			return nil, err
		}
		for _, nic := range server.PrivateNics {
			instances[i].PrivateIps = append(instances[i].PrivateIps, private[nic.ID]...)
		}
	}
	return instances, nil
}

// privateIPs returns addresses by network interface. They live in an API that a key may have no right to.
func (d *driver) privateIPs(ctx context.Context, servers []*instance.Server) (map[string][]string, error) {
	var nics []string
	for _, server := range servers {
		for _, nic := range server.PrivateNics {
			nics = append(nics, nic.ID)
		}
	}
	if len(nics) == 0 {
		return nil, nil
	}
	request := ipam.ListIPsRequest{Region: regionOf(servers[0].Zone), ProjectID: &servers[0].Project, ResourceType: ipam.ResourceTypeInstancePrivateNic}
	if len(nics) == 1 {
		request.ResourceID = &nics[0]
	}
	ips, err := d.listPrivateIPs(ctx, request)
	if err != nil && !forbidden(err) {
		return nil, err
	}
	byNIC := map[string][]string{}
	for _, ip := range ips {
		if ip.Resource != nil {
			byNIC[ip.Resource.ID] = append(byNIC[ip.Resource.ID], ip.Address.IP.String())
		}
	}
	return byNIC, nil
}

func instanceOf(server *instance.Server, detail cloud.Detail) (*pb.Instance, error) {
	details, err := translate.Details(server, detail, "admin_password_encrypted_value")
	if err != nil {
		return nil, err
	}
	marks := translate.MarksInTags(server.Tags)
	found := &pb.Instance{
		Id: server.ID, Name: server.Name, Zone: server.Zone.String(), Size: server.CommercialType, Arch: string(server.Arch),
		State: stateOf(server), StateText: stateText(server), Installation: marks.Installation, CreateId: marks.CreateID,
		Details: details,
	}
	if server.Image != nil {
		found.Image = server.Image.Name
	}
	found.Parts, found.Attached = disksOf(server)
	for _, family := range []instance.ServerIPIPFamily{instance.ServerIPIPFamilyInet, instance.ServerIPIPFamilyInet6} {
		for _, ip := range server.PublicIPs {
			if ip.Family != family || ip.Address == nil {
				continue
			}
			if found.PublicIps = append(found.PublicIps, ip.Address.String()); !ip.Dynamic {
				address := translate.MarksInTags(ip.Tags).Resource(pb.ResourceKind_RESOURCE_KIND_ADDRESS, found.Zone, ip.ID, "flexible address "+ip.Address.String())
				found.Attached = append(found.Attached, address)
			}
		}
	}
	return found, nil
}

func terminating(server *instance.Server) bool { return server.StateDetail == "terminating" }

// stateOf passes over the detail of a running server: a healthy one says "booting kernel" for good.
func stateOf(server *instance.Server) pb.InstanceState {
	switch {
	case terminating(server):
		return pb.InstanceState_INSTANCE_STATE_TERMINATING
	case server.State == instance.ServerStateRunning:
		return pb.InstanceState_INSTANCE_STATE_RUNNING
	case server.State == instance.ServerStateStopped, server.State == instance.ServerStateStoppedInPlace:
		return pb.InstanceState_INSTANCE_STATE_STOPPED
	case server.State == instance.ServerStateLocked:
		return pb.InstanceState_INSTANCE_STATE_BROKEN
	}
	return pb.InstanceState_INSTANCE_STATE_CHANGING
}

func stateText(server *instance.Server) string {
	if server.StateDetail == "" || server.StateDetail == server.State.String() {
		return server.State.String()
	}
	return server.State.String() + " (" + server.StateDetail + ")"
}

// disksOf tells the disks that go with a server from the rest. Those are its root disk, the local
// ones that Natron made with it, and scratch disks, which cannot outlive a power-off anyway.
func disksOf(server *instance.Server) (parts, others []*pb.Resource) {
	owner := translate.MarksInTags(server.Tags).Owner
	slots, root := slices.Sorted(maps.Keys(server.Volumes)), rootSlot
	// A server of Natron's may have been told to boot from a disk of the user's since.
	if i := slices.IndexFunc(slots, func(slot string) bool { return server.Volumes[slot].Boot }); i >= 0 && owner.CreateID == "" {
		root = slots[i]
	}
	for _, slot := range slots {
		volume, kind := server.Volumes[slot], localStorage
		if volume.VolumeType == instance.VolumeServerVolumeTypeSbsVolume {
			kind = blockStorage
		}
		var marks translate.Marks
		switch named := translate.MarksInName(*cmp.Or(volume.Name, new(""))); {
		case slot == root:
			marks = translate.Marks{Owner: owner, Role: translate.RootRole, Keep: slices.Contains(server.Tags, translate.KeepRootTag)}
		case volume.VolumeType == instance.VolumeServerVolumeTypeScratch:
			marks = translate.Marks{Owner: owner, Role: "scratch-" + slot}
		case named.Owner == owner:
			marks = named
		}
		resource := volumeResource(marks, kind, server.Zone, volume.ID, *cmp.Or(volume.Size, new(scw.Size)))
		if resource.WithServer = marks.Role != ""; resource.WithServer {
			parts = append(parts, resource)
		} else {
			others = append(others, resource)
		}
	}
	return parts, others
}

func volumeResource(marks translate.Marks, kind storage, zone scw.Zone, id string, bytes scw.Size) *pb.Resource {
	resource := marks.Resource(pb.ResourceKind_RESOURCE_KIND_VOLUME, zone.String(), id, kind.describe(gigabytes(bytes)))
	resource.Variant = string(kind)
	return resource
}
