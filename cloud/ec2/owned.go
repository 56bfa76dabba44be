package ec2

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
)

// Owned sees only the provider's region when it is given none. A volume that has been detached, has
// outlived its instance or has moved to another counts as one to keep.
func (d *driver) Owned(ctx context.Context, owner cloud.Owner, zone string) (owned []*pb.Resource, err error) {
	d = d.in(zone)
	add := func(marks translate.Marks, kind pb.ResourceKind, id *string, description string) {
		if marks.BelongTo(owner) {
			resource := marks.Resource(kind, d.Region, aws.ToString(id), description)
			resource.Shared = kind == pb.ResourceKind_RESOURCE_KIND_SSH_KEY
			owned = append(owned, resource)
		}
	}
	keys, err := d.keyPairs(ctx, ownedBy(owner))
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		add(marksOf(key.Tags), pb.ResourceKind_RESOURCE_KIND_SSH_KEY, key.KeyPairId, keyDescription)
	}
	groups, err := d.groups(ctx, nil, ownedBy(owner))
	if err != nil {
		return nil, d.explain(err, "listing the security groups")
	}
	for _, group := range groups {
		add(marksOf(group.Tags), pb.ResourceKind_RESOURCE_KIND_FIREWALL, group.GroupId, groupDescription)
	}
	instances, err := d.liveInstances(ctx, ownedBy(owner))
	if err != nil {
		return nil, err
	}
	holders := map[string]cloud.Owner{}
	for _, instance := range instances {
		holders[aws.ToString(instance.InstanceId)] = marksOf(instance.Tags).Owner
		add(marksOf(instance.Tags), pb.ResourceKind_RESOURCE_KIND_SERVER, instance.InstanceId, string(instance.InstanceType)+" instance")
	}
	volumes, err := d.volumes(ctx, nil, ownedBy(owner))
	if err != nil {
		return nil, d.explain(err, "listing the volumes")
	}
	for _, volume := range volumes {
		marks := marksOf(volume.Tags)
		moved := slices.ContainsFunc(volume.Attachments, func(a types.VolumeAttachment) bool {
			return holders[aws.ToString(a.InstanceId)] != marks.Owner && !aws.ToBool(a.DeleteOnTermination)
		})
		marks.Keep = marks.Keep || moved || volume.State == types.VolumeStateAvailable
		add(marks, pb.ResourceKind_RESOURCE_KIND_VOLUME, volume.VolumeId, fmt.Sprintf("%d GB volume", aws.ToInt32(volume.Size)))
	}
	return owned, nil
}
