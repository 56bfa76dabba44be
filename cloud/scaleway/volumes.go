package scaleway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	block "github.com/scaleway/scaleway-sdk-go/api/block/v1"
	"github.com/scaleway/scaleway-sdk-go/api/instance/v1"
	"github.com/scaleway/scaleway-sdk-go/scw"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// storage is a volume's Resource.Variant. Each kind lives in its own API, and the other says 404.
type storage string

const (
	blockStorage storage = "block"
	localStorage storage = "local"
)

const (
	rootSlot = "0"
	// maxVolumes counts the root volume.
	maxVolumes = 16
	usualIOPS  = 5000
	fastIOPS   = 15000
)

func (s storage) volumeType() instance.VolumeVolumeType {
	if s == localStorage {
		return instance.VolumeVolumeTypeLSSD
	}
	return instance.VolumeVolumeTypeSbsVolume
}

func (s storage) describe(gb int) string {
	if gb == 0 {
		return string(s) + " volume"
	}
	return fmt.Sprintf("%d GB %s volume", gb, s)
}

// storageOf is empty if the volume names no type, or an unknown one.
func storageOf(volume translate.Volume) storage {
	switch volume.Type {
	case "block", "sbs", "sbs_volume", "sbs_5k", "sbs_15k", "b":
		return blockStorage
	case "local", "l_ssd", "lssd", "l":
		return localStorage
	}
	return ""
}

func iopsOf(volume translate.Volume) uint32 {
	if volume.Type == "sbs_15k" {
		return cmp.Or(volume.IOPS, fastIOPS)
	}
	return cmp.Or(volume.IOPS, usualIOPS)
}

func bytesOf(gb int) scw.Size { return scw.Size(gb) * scw.GB }

// checkStorage refuses what no image could put right.
func (r *resolution) checkStorage(context.Context) error {
	volumes := r.profile.Volumes
	if len(volumes) >= maxVolumes {
		return value.Errorf(volumes[maxVolumes-1].Pos, "a Scaleway server takes at most %d volumes, the root volume included", maxVolumes)
	}
	if root := r.profile.Root; root != nil {
		r.rootStorage, volumes = storageOf(*root), append(slices.Clone(volumes), *root)
	}
	for _, volume := range volumes {
		switch kind, iops := storageOf(volume), iopsOf(volume); {
		case volume.Type == "b_ssd":
			return value.Errorf(volume.Pos, "Scaleway has retired the volume type b_ssd; use block")
		case volume.Type != "" && kind == "":
			return value.Errorf(volume.Pos, "a volume's type must be block or local")
		case volume.Filesystem != "":
			return value.Errorf(volume.Pos, "Scaleway does not format volumes; remove filesystem, and use fs_setup in the user data")
		case iops != usualIOPS && (iops != fastIOPS || kind == localStorage || volume.Role == translate.RootRole):
			return value.Errorf(volume.Pos, "iops must be %d or, for an extra block volume, %d", usualIOPS, fastIOPS)
		case kind == localStorage && r.size.localGB() == 0:
			return value.Errorf(volume.Pos, "%s has no local disk; use `type: block`", r.size.Name)
		}
	}
	return nil
}

func (r *resolution) planVolumes(context.Context) error {
	root := translate.Volume{Role: translate.RootRole, Pos: r.origin.Entry("image").Pos}
	if r.profile.Root != nil {
		root = *r.profile.Root
	}
	localGB, lastLocal := 0, root
	for _, volume := range r.profile.Volumes {
		if storageOf(volume) == localStorage {
			localGB, lastLocal = localGB+volume.GB, volume
		}
	}
	if root.GB != 0 && root.GB < r.image.GB {
		return value.Errorf(root.Pos, "the image %s needs a root volume of at least %d GB", r.image.Name, r.image.GB)
	}
	if r.image.Storage == localStorage {
		root.GB = cmp.Or(root.GB, max(r.size.localGB()-localGB, r.image.GB, 1))
		localGB += root.GB
	}
	if localGB > r.size.localGB() {
		return value.Errorf(lastLocal.Pos, "the local volumes come to %d GB, but %s has %d GB; make them smaller or use block volumes",
			localGB, r.size.Name, r.size.localGB())
	}
	if root.GB != 0 {
		r.plan.Details[rootGBDetail] = strconv.Itoa(root.GB)
	}
	r.addVolume(root, r.image.Storage)
	for _, volume := range r.profile.Volumes {
		r.addVolume(volume, cmp.Or(storageOf(volume), blockStorage))
	}
	return nil
}

func (r *resolution) addVolume(volume translate.Volume, kind storage) {
	r.add(&pb.Resource{
		Kind: pb.ResourceKind_RESOURCE_KIND_VOLUME, Role: volume.Role, Variant: string(kind), Description: kind.describe(volume.GB),
		Keep: volume.Keep, WithServer: kind == localStorage || volume.Role == translate.RootRole,
	})
}

func (d *driver) makeBlockVolume(ctx context.Context, order cloud.Order, volume translate.Volume, tags []string) (string, error) {
	made, err := d.blocks.CreateVolume(&block.CreateVolumeRequest{
		Zone: zoneOf(order), ProjectID: *projectOf(order), Name: cmp.Or(volume.Name, order.Name+"-"+volume.Role), Tags: tags,
		PerfIops: new(iopsOf(volume)), FromEmpty: &block.CreateVolumeRequestFromEmpty{Size: bytesOf(volume.GB)},
	}, scw.WithContext(ctx))
	if err != nil || made.ID == "" {
		return "", d.explain(cmp.Or(err, errEmptyAnswer), "creating a block volume")
	}
	return made.ID, nil
}

// layout returns the volumes of a server's create request, by slot.
func layout(order cloud.Order, profile translate.Profile) (map[string]*instance.VolumeServerTemplate, error) {
	slots, extras := map[string]*instance.VolumeServerTemplate{}, 0
	for _, planned := range order.Plan.GetResources() {
		if planned.GetKind() != pb.ResourceKind_RESOURCE_KIND_VOLUME {
			continue
		}
		template := &instance.VolumeServerTemplate{VolumeType: storage(planned.GetVariant()).volumeType()}
		// The request takes no tags for a disk, so the marks go in its name.
		name := translate.MarksFor(order.Owner, planned).Name()
		if planned.GetRole() == translate.RootRole {
			if gb, err := strconv.Atoi(order.Plan.GetDetails()[rootGBDetail]); err == nil {
				template.Size, slots[rootSlot] = new(bytesOf(gb)), template
			}
			// Without a snapshot, a name here asks for an empty disk: the server would run and never boot.
			if snapshot := order.Plan.GetDetails()[snapshotDetail]; snapshot != "" {
				template.BaseSnapshot, template.Name, slots[rootSlot] = &snapshot, &name, template
			}
			continue
		}
		if planned.GetWithServer() {
			volume, err := profile.Volume(planned.GetRole())
			if err != nil {
				return nil, err
			}
			template.Name, template.Size = &name, new(bytesOf(volume.GB))
		} else {
			template.ID = new(translate.MadeID(order, planned.GetRole()))
		}
		extras++
		slots[strconv.Itoa(extras)] = template
	}
	return slots, nil
}

// disk is a volume of either API.
type disk struct {
	tags []string
	// state is the provider's word. server is the id of the one that holds the volume.
	state, server string
}

func (d *driver) getDisk(ctx context.Context, volume *pb.Resource) (disk, error) {
	zone := scw.Zone(volume.GetZone())
	if storage(volume.GetVariant()) == localStorage {
		answer, err := d.instances.GetVolume(&instance.GetVolumeRequest{Zone: zone, VolumeID: volume.GetId()}, scw.WithContext(ctx))
		if err != nil || answer.Volume == nil {
			return disk{}, d.explainAbout(cmp.Or(err, errEmptyAnswer), "looking up the volume", volume)
		}
		found := disk{tags: answer.Volume.Tags, state: answer.Volume.State.String()}
		if answer.Volume.Server != nil {
			found.server = answer.Volume.Server.ID
		}
		return found, nil
	}
	answer, err := d.blocks.GetVolume(&block.GetVolumeRequest{Zone: zone, VolumeID: volume.GetId()}, scw.WithContext(ctx))
	if err == nil && answer.Status == block.VolumeStatusDeleted {
		err = &scw.ResourceNotFoundError{}
	}
	if err != nil {
		return disk{}, d.explainAbout(err, "looking up the volume", volume)
	}
	found := disk{tags: answer.Tags, state: answer.Status.String()}
	for _, reference := range answer.References {
		found.server = reference.ProductResourceID
	}
	return found, nil
}

// markParts tags the disks that were born with a server, so that they can be found once it is gone.
func (d *driver) markParts(ctx context.Context, server *instance.Server) error {
	owner := translate.MarksInTags(server.Tags).Owner
	if owner.CreateID == "" {
		return nil
	}
	parts, _ := disksOf(server)
	for _, part := range parts {
		found, err := d.getDisk(ctx, part)
		if errors.Is(err, cloud.ErrGone) {
			return translate.Busyf("Scaleway does not show the volume %s yet", part.GetId())
		} else if err != nil {
			return err
		}
		if translate.MarksInTags(found.tags).Role != "" {
			continue
		}
		tags := slices.Concat(found.tags, translate.MarksFor(owner, part).Tags())
		if storage(part.GetVariant()) == localStorage {
			_, err = d.instances.UpdateVolume(&instance.UpdateVolumeRequest{Zone: server.Zone, VolumeID: part.GetId(), Tags: &tags}, scw.WithContext(ctx))
		} else {
			_, err = d.blocks.UpdateVolume(&block.UpdateVolumeRequest{Zone: server.Zone, VolumeID: part.GetId(), Tags: &tags}, scw.WithContext(ctx))
		}
		if err != nil {
			return d.explain(err, "tagging the volume "+part.GetId())
		}
	}
	return nil
}

func (d *driver) deleteVolume(ctx context.Context, volume *pb.Resource) error {
	found, err := d.getDisk(ctx, volume)
	switch zone := scw.Zone(volume.GetZone()); {
	case err != nil || found.state == block.VolumeStatusDeleting.String():
		return err
	case found.server != "":
		return translate.Busyf("the volume %s is still attached to the server %s", volume.GetId(), found.server)
	case found.state != "available" && found.state != "error":
		return translate.Busyf("Scaleway says that the volume %s is %q", volume.GetId(), found.state)
	case storage(volume.GetVariant()) == localStorage:
		err = d.instances.DeleteVolume(&instance.DeleteVolumeRequest{Zone: zone, VolumeID: volume.GetId()}, scw.WithContext(ctx))
	default:
		err = d.blocks.DeleteVolume(&block.DeleteVolumeRequest{Zone: zone, VolumeID: volume.GetId()}, scw.WithContext(ctx))
	}
	return d.explainAbout(err, "deleting the volume", volume)
}
