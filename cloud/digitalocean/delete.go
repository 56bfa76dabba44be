package digitalocean

import (
	"context"

	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
)

func (d *driver) Delete(ctx context.Context, resource *pb.Resource) error {
	switch id := resource.GetId(); resource.GetKind() {
	case pb.ResourceKind_RESOURCE_KIND_SERVER:
		return d.deleteDroplet(ctx, resource)
	case pb.ResourceKind_RESOURCE_KIND_VOLUME:
		return d.deleteVolume(ctx, id)
	case pb.ResourceKind_RESOURCE_KIND_FIREWALL:
		_, err := d.api.Firewalls.Delete(ctx, id)
		return d.explainAbout(err, "deleting the firewall", id)
	}
	id, err := numberOf(resource)
	if err == nil {
		_, err = d.api.Keys.DeleteByID(ctx, id)
	}
	return d.explainAbout(err, "deleting the SSH key", resource.GetId())
}

func (d *driver) deleteDroplet(ctx context.Context, server *pb.Resource) error {
	droplet, latest, err := d.look(ctx, server)
	switch {
	case err != nil || latest.destroying():
		return err
	case latest.pending() && latest.Type != "create": // a create may never end, so the API is left to judge
		return busyWith(latest)
	}
	_, err = d.api.Droplets.Delete(ctx, droplet.ID)
	return d.explainAbout(err, "deleting the droplet", server.GetId())
}

func (d *driver) Exists(ctx context.Context, resource *pb.Resource) (bool, error) {
	switch id := resource.GetId(); resource.GetKind() {
	case pb.ResourceKind_RESOURCE_KIND_SERVER:
		_, err := d.getDroplet(ctx, resource)
		return translate.Exists(err)
	case pb.ResourceKind_RESOURCE_KIND_VOLUME:
		_, err := d.getVolume(ctx, id)
		return translate.Exists(err)
	case pb.ResourceKind_RESOURCE_KIND_FIREWALL:
		_, _, err := d.api.Firewalls.Get(ctx, id)
		return translate.Exists(d.explainAbout(err, "looking up the firewall", id))
	}
	id, err := numberOf(resource)
	if err == nil {
		_, _, err = d.api.Keys.GetByID(ctx, id)
	}
	return translate.Exists(d.explainAbout(err, "looking up the SSH key", resource.GetId()))
}
