package ec2

import (
	"context"
	"fmt"

	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
)

// Delete looks first, since EC2 reports success for a key pair or an instance that is long gone.
func (d *driver) Delete(ctx context.Context, resource *pb.Resource) error {
	d = d.in(resource.GetZone())
	switch id := resource.GetId(); resource.GetKind() {
	case pb.ResourceKind_RESOURCE_KIND_SERVER:
		return d.terminate(ctx, id)
	case pb.ResourceKind_RESOURCE_KIND_VOLUME:
		return d.deleteVolume(ctx, id, resource.GetKeep())
	case pb.ResourceKind_RESOURCE_KIND_FIREWALL:
		_, err := d.api().DeleteSecurityGroup(ctx, &sdk.DeleteSecurityGroupInput{GroupId: &id})
		return d.explainAbout(err, "deleting", id)
	}
	key, err := d.keyPair(ctx, resource.GetId())
	if err != nil {
		return err
	}
	_, err = d.api().DeleteKeyPair(ctx, &sdk.DeleteKeyPairInput{KeyName: key.KeyName})
	return d.explainAbout(err, "deleting", resource.GetId())
}

func (d *driver) terminate(ctx context.Context, id string) error {
	instance, err := d.live(ctx, id)
	if err != nil || stateOf(instance) == types.InstanceStateNameShuttingDown {
		return err
	}
	_, err = d.api().TerminateInstances(ctx, &sdk.TerminateInstancesInput{InstanceIds: []string{id}})
	switch {
	case notFound(err): // it was listed a moment ago, so it is too new and not gone
		return translate.Busyf("EC2 cannot terminate the new instance %s yet", id)
	case codeOf(err) == "OperationNotPermitted":
		return fmt.Errorf("%w; to lift termination protection, run `aws ec2 modify-instance-attribute --region %s --instance-id %s --no-disable-api-termination`",
			d.explain(err, "terminating "+id), d.Region, id)
	}
	return d.explain(err, "terminating "+id)
}

// deleteVolume leaves one without Natron's marks to EC2, which deletes it only if it was still attached
// and set to go with its instance. One that should have gone that way and is free was saved by someone.
func (d *driver) deleteVolume(ctx context.Context, id string, outlivesInstance bool) error {
	switch volume, err := d.volume(ctx, id); {
	case err != nil || volume.State == types.VolumeStateDeleting:
		return err
	case marksOf(volume.Tags).Role == "", volume.State == types.VolumeStateAvailable && !outlivesInstance:
		return d.gone(id)
	}
	_, err := d.api().DeleteVolume(ctx, &sdk.DeleteVolumeInput{VolumeId: &id})
	return d.explainAbout(err, "deleting", id)
}

func (d *driver) Exists(ctx context.Context, resource *pb.Resource) (exists bool, err error) {
	d = d.in(resource.GetZone())
	switch id := resource.GetId(); resource.GetKind() {
	case pb.ResourceKind_RESOURCE_KIND_SERVER:
		_, err = d.live(ctx, id)
	case pb.ResourceKind_RESOURCE_KIND_VOLUME:
		_, err = d.volume(ctx, id)
	case pb.ResourceKind_RESOURCE_KIND_FIREWALL:
		_, err = d.group(ctx, id)
	default:
		_, err = d.keyPair(ctx, id)
	}
	return translate.Exists(err)
}
