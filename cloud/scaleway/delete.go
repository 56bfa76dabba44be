package scaleway

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/scaleway/scaleway-sdk-go/api/instance/v1"
	"github.com/scaleway/scaleway-sdk-go/scw"

	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
)

func (d *driver) Delete(ctx context.Context, resource *pb.Resource) error {
	switch resource.GetKind() {
	case pb.ResourceKind_RESOURCE_KIND_SERVER:
		return translate.AskAgain(d.deleteServer(ctx, resource))
	case pb.ResourceKind_RESOURCE_KIND_VOLUME:
		return d.deleteVolume(ctx, resource)
	}
	holder, err := d.holderOf(ctx, resource)
	switch zone := scw.Zone(resource.GetZone()); {
	case err != nil:
		return err
	case holder != nil:
		return translate.Busyf("the %s %s is still in use by the server %s", resource.GetDescription(), resource.GetId(), holder.Name)
	case resource.GetKind() == pb.ResourceKind_RESOURCE_KIND_ADDRESS:
		err = d.instances.DeleteIP(&instance.DeleteIPRequest{Zone: zone, IP: resource.GetId()}, scw.WithContext(ctx))
	default:
		err = d.instances.DeleteSecurityGroup(&instance.DeleteSecurityGroupRequest{Zone: zone, SecurityGroupID: resource.GetId()}, scw.WithContext(ctx))
	}
	return d.explainAbout(err, "deleting", resource)
}

func (d *driver) Exists(ctx context.Context, resource *pb.Resource) (bool, error) {
	var err error
	switch resource.GetKind() {
	case pb.ResourceKind_RESOURCE_KIND_SERVER:
		_, err = d.getServer(ctx, resource)
	case pb.ResourceKind_RESOURCE_KIND_VOLUME:
		_, err = d.getDisk(ctx, resource)
	default:
		_, err = d.holderOf(ctx, resource)
	}
	return translate.Exists(err)
}

// holderOf returns a server that uses an address or a security group, or nil.
func (d *driver) holderOf(ctx context.Context, resource *pb.Resource) (*instance.ServerSummary, error) {
	zone := scw.Zone(resource.GetZone())
	if resource.GetKind() == pb.ResourceKind_RESOURCE_KIND_ADDRESS {
		answer, err := d.instances.GetIP(&instance.GetIPRequest{Zone: zone, IP: resource.GetId()}, scw.WithContext(ctx))
		if err != nil || answer.IP == nil {
			return nil, d.explainAbout(cmp.Or(err, errEmptyAnswer), "looking up the address", resource)
		}
		return answer.IP.Server, nil
	}
	answer, err := d.instances.GetSecurityGroup(&instance.GetSecurityGroupRequest{Zone: zone, SecurityGroupID: resource.GetId()}, scw.WithContext(ctx))
	if err != nil || answer.SecurityGroup == nil {
		return nil, d.explainAbout(cmp.Or(err, errEmptyAnswer), "looking up the security group", resource)
	}
	return cmp.Or(answer.SecurityGroup.Servers...), nil
}

// deleteServer takes the next step of the way that suits the server's state. Terminating is quick
// but takes every local disk along; deleting takes none, but needs the server stopped.
func (d *driver) deleteServer(ctx context.Context, resource *pb.Resource) error {
	server, err := d.getServer(ctx, resource)
	switch {
	case err != nil || terminating(server):
		return err
	case server.Protected:
		return fmt.Errorf("the server %s is protected; lift its protection in Scaleway's console", server.ID)
	case server.State == instance.ServerStateStopped:
		// One that never started has untagged disks. The caller knows them from Inspect, so the tags
		// are only a second chance to find them, and no reason to leave the server.
		_ = d.markParts(ctx, server)
		err := d.instances.DeleteServer(&instance.DeleteServerRequest{Zone: server.Zone, ServerID: server.ID}, scw.WithContext(ctx))
		return d.explainRefusal(ctx, err, server, "deleting the server")
	case server.State == instance.ServerStateStarting:
		// This is the only way out for one that never finishes starting. If it is refused, waiting may still do.
		if err := d.act(ctx, server, instance.ServerActionStopInPlace); err != nil {
			return translate.Busyf("%v", err)
		}
		return translate.Busyf("stopping the server, which is %q", stateText(server))
	case hasLocalDiskToSpare(server):
		return cmp.Or(d.act(ctx, server, instance.ServerActionPoweroff), translate.Busyf("stopping the server, so that its local volumes survive"))
	}
	return d.act(ctx, server, instance.ServerActionTerminate)
}

func hasLocalDiskToSpare(server *instance.Server) bool {
	parts, others := disksOf(server)
	return slices.ContainsFunc(slices.Concat(parts, others), func(volume *pb.Resource) bool {
		return storage(volume.GetVariant()) == localStorage && (volume.GetKeep() || !volume.GetWithServer())
	})
}
