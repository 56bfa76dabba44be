package vsphere

import (
	"context"
	"errors"
	"fmt"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func (d *driver) Inspect(ctx context.Context, server *pb.Resource) (*pb.Instance, error) {
	v, c, err := d.findOrClones(ctx, server.GetId(), devicesProperty, optionProperty(disksKey))
	if underWay(c.running) {
		return &pb.Instance{Id: server.GetId(), Zone: server.GetZone(), StateText: "being cloned"}, nil
	}
	if err != nil {
		return nil, err
	}
	instance := v.instance()
	for _, disk := range v.foreignDisks() {
		instance.Attached = append(instance.Attached, &pb.Resource{
			Kind: pb.ResourceKind_RESOURCE_KIND_VOLUME, Id: fileOf(disk), Zone: instance.GetZone(), Description: "disk",
		})
	}
	return instance, nil
}

func (d *driver) Exists(ctx context.Context, server *pb.Resource) (bool, error) {
	_, c, err := d.findOrClones(ctx, server.GetId())
	if underWay(c.running) {
		return true, nil
	}
	return translate.Exists(err)
}

func (d *driver) List(ctx context.Context, _ cloud.Detail) (instances []*pb.Instance, err error) {
	machines, err := d.machines(ctx)
	if err != nil {
		return nil, err
	}
	for _, v := range machines {
		if !v.template() {
			instances = append(instances, v.instance())
		}
	}
	return instances, nil
}

// Owned counts a clone under way as its machine, so that it is neither asked for twice nor left behind.
// It looks in every datacenter, since a VM may have been moved.
func (d *driver) Owned(ctx context.Context, owner cloud.Owner, zone string) (owned []*pb.Resource, err error) {
	var machines []vm
	if owner.CreateID == "" {
		machines, err = d.machines(ctx)
	} else {
		v, c, lookErr := d.findOrClones(ctx, idOf(owner))
		if underWay(c.running) {
			marks := translate.Marks{Owner: owner, Role: translate.ServerRole}
			return []*pb.Resource{marks.Resource(pb.ResourceKind_RESOURCE_KIND_SERVER, zone, idOf(owner), "VM")}, nil
		}
		if !errors.Is(lookErr, cloud.ErrGone) {
			machines, err = []vm{v}, lookErr
		}
	}
	if err != nil {
		return nil, err
	}
	for _, v := range machines {
		if marks := v.marks(); marks.BelongTo(owner) && !v.template() {
			owned = append(owned, marks.Resource(pb.ResourceKind_RESOURCE_KIND_SERVER, v.zone(), v.id(), "VM"))
		}
	}
	return owned, nil
}

// Catalogue lists templates as images and datacenters as locations. vSphere has no sizes to choose
// from, so those are the ones in use.
func (d *driver) Catalogue(ctx context.Context, which pb.Catalogue) (*value.Map, error) {
	if which == pb.Catalogue_CATALOGUE_LOCATIONS {
		return d.locations(ctx)
	}
	machines, err := d.machines(ctx)
	if err != nil {
		return nil, err
	}
	entries, templates := value.NewMap(), map[string]int{}
	for _, v := range machines {
		if v.template() {
			templates[v.name()]++
		}
	}
	for _, v := range machines {
		switch {
		case which == pb.Catalogue_CATALOGUE_SIZES:
			size := entries.Branch(sizeOf(v.cpus(), v.memoryMB()))
			size.Set("num_cpus", value.Int(v.cpus()))
			size.Set("memory", value.String(fmt.Sprint(v.memoryMB(), "MB")))
		case v.template() && templates[v.name()] > 1:
			entries.Set(v.around.path(v.object), v.details())
		case v.template():
			entries.Set(v.name(), v.details())
		}
	}
	return entries, nil
}

func (d *driver) locations(ctx context.Context) (*value.Map, error) {
	all, err := d.inventory(ctx)
	if err != nil {
		return nil, err
	}
	entries := value.NewMap()
	for _, datacenter := range all.all(object{}, "Datacenter") {
		list := func(key string, kinds ...string) {
			var names []string
			for _, o := range all.all(datacenter, kinds...) {
				names = append(names, o.name())
			}
			entries.Branch(datacenter.name()).Set(key, value.Strings(names))
		}
		list("clusters", "ClusterComputeResource")
		list("hosts", "HostSystem")
		list("datastores", "Datastore", "StoragePod")
		list("networks", standardNetwork, distributedNetwork)
	}
	return entries, nil
}
