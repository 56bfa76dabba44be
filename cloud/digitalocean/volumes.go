package digitalocean

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/digitalocean/godo"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const (
	maxVolumeGB   = 16 << 10
	maxVolumeName = 64
)

var (
	volumeNamePattern = regexp.MustCompile(`^[a-z][a-z0-9-]{0,63}$`)
	notInVolumeName   = regexp.MustCompile(`[^a-z0-9-]`)
)

func describeVolume(gb int64) string { return fmt.Sprintf("%d GB block volume", gb) }

func (r *resolution) planVolumes(context.Context) error {
	if root := r.profile.Root; root != nil && (root.Keep || root.Filesystem != "" || root.IOPS != 0 || (root.GB != 0 && root.GB != r.size.Disk)) {
		return value.Errorf(root.Pos, "a droplet's root disk comes with its size (%d GB for %s) and goes with the droplet; remove root_volume, and add to volumes",
			r.size.Disk, r.size.Slug)
	}
	for _, volume := range r.profile.Volumes {
		switch {
		case volume.Type != "" && volume.Type != "block":
			return value.Errorf(volume.Pos, "DigitalOcean has only block volumes; remove type")
		case volume.IOPS != 0:
			return value.Errorf(volume.Pos, "DigitalOcean offers no choice of iops; remove it")
		case !slices.Contains([]string{"", "ext4", "xfs"}, volume.Filesystem):
			return value.Errorf(volume.Pos, "a volume's filesystem must be ext4 or xfs")
		case volume.GB > maxVolumeGB:
			return value.Errorf(volume.Pos, "a DigitalOcean volume has at most %d GB", maxVolumeGB)
		case volume.Name != "" && !volumeNamePattern.MatchString(volume.Name):
			return value.Errorf(volume.Pos, "a volume's name must start with a letter, and have up to 64 lower-case letters, digits and hyphens")
		}
		r.add(&pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_VOLUME, Role: volume.Role, Description: describeVolume(int64(volume.GB)), Keep: volume.Keep})
	}
	return nil
}

// volumeName must be unique in its region, even beside a kept volume of an earlier machine of the same name.
func volumeName(order cloud.Order, volume translate.Volume) string {
	name := notInVolumeName.ReplaceAllString(strings.ToLower(order.Name), "-")
	if name[0] < 'a' {
		name = "v" + name
	}
	suffix := "-" + cmp.Or(volume.Name[:min(len(volume.Name), 24)], "volume") + strings.TrimPrefix(volume.Role, "volume") + "-" + order.Owner.CreateID[:8]
	return name[:min(len(name), maxVolumeName-len(suffix))] + suffix
}

func (d *driver) makeVolume(ctx context.Context, order cloud.Order, profile translate.Profile, marks translate.Marks) (string, error) {
	volume, err := profile.Volume(marks.Role)
	if err != nil {
		return "", err
	}
	request := godo.VolumeCreateRequest{
		Region: order.Plan.GetZone(), Name: volumeName(order, volume), SizeGigaBytes: int64(volume.GB),
		FilesystemType: volume.Filesystem, Tags: profile.TagsWith(marks),
	}
	made, _, err := d.api.Storage.CreateVolume(ctx, &request)
	// The name holds the create id, so its bearer comes from an earlier request that went unanswered.
	if hasStatus(err, http.StatusConflict) {
		err = fmt.Errorf("the volume %s exists but is not listed yet: %w", request.Name, cloud.ErrUnsure)
	}
	if err != nil || made == nil {
		return "", d.explain(cmp.Or(err, errEmptyAnswer), "creating a volume")
	}
	return made.ID, nil
}

func (d *driver) getVolume(ctx context.Context, id string) (*godo.Volume, error) {
	volume, _, err := d.api.Storage.GetVolume(ctx, id)
	if err != nil || volume == nil {
		return nil, d.explainAbout(cmp.Or(err, errEmptyAnswer), "looking up the volume", id)
	}
	return volume, nil
}

func (d *driver) deleteVolume(ctx context.Context, id string) error {
	volume, err := d.getVolume(ctx, id)
	if err != nil {
		return err
	}
	if len(volume.DropletIDs) > 0 {
		return translate.Busyf("the volume %s is still attached to the droplet %d", volume.Name, volume.DropletIDs[0])
	}
	if _, err = d.api.Storage.DeleteVolume(ctx, id); hasStatus(err, http.StatusConflict) {
		return translate.Busyf("the volume %s is still being detached", volume.Name)
	}
	return d.explainAbout(err, "deleting the volume", id)
}
