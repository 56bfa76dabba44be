package ec2

import (
	"cmp"
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
)

func stateOf(instance types.Instance) types.InstanceStateName {
	return cmp.Or(instance.State, new(types.InstanceState)).Name
}

// stateText adds the reason for an ending that nobody asked for, such as a disk that could not be made.
func stateText(instance types.Instance) string {
	state, reason := stateOf(instance), cmp.Or(instance.StateReason, new(types.StateReason))
	if state == types.InstanceStateNamePending || state == types.InstanceStateNameRunning ||
		aws.ToString(reason.Message) == "" || aws.ToString(reason.Code) == "Client.UserInitiatedShutdown" {
		return string(state)
	}
	return fmt.Sprintf("%s (%s)", state, *reason.Message)
}

func (d *driver) live(ctx context.Context, id string) (types.Instance, error) {
	instance, err := d.describe(ctx, id)
	if stateOf(instance) == types.InstanceStateNameTerminated {
		err = d.gone(id + ", which is " + stateText(instance) + ",")
	}
	return instance, err
}

func (d *driver) Inspect(ctx context.Context, server *pb.Resource) (*pb.Instance, error) {
	d = d.in(server.GetZone())
	instance, err := d.live(ctx, server.GetId())
	if err != nil {
		return nil, err
	}
	return d.instanceOf(instance, cloud.Full)
}

func (d *driver) List(ctx context.Context, detail cloud.Detail) (listed []*pb.Instance, err error) {
	instances, err := d.liveInstances(ctx)
	if err != nil {
		return nil, err
	}
	for _, instance := range instances {
		one, err := d.instanceOf(instance, detail)
		if err != nil {
			return nil, err
		}
		listed = append(listed, one)
	}
	return listed, nil
}

// volumesOf goes by DeleteOnTermination, as EC2 will, so that a prompt names each disk that is lost.
func (d *driver) volumesOf(instance types.Instance) (volumes []*pb.Resource) {
	for _, mapping := range instance.BlockDeviceMappings {
		if ebs, device := mapping.Ebs, aws.ToString(mapping.DeviceName); ebs != nil {
			marks := marksOf(instance.Tags)
			marks.Role, marks.Keep = roleOf(device, aws.ToString(instance.RootDeviceName)), !aws.ToBool(ebs.DeleteOnTermination)
			volumes = append(volumes, marks.Resource(pb.ResourceKind_RESOURCE_KIND_VOLUME, d.Region, aws.ToString(ebs.VolumeId), describeVolume(marks.Role, device)))
		}
	}
	return volumes
}

func (d *driver) instanceOf(instance types.Instance, detail cloud.Detail) (*pb.Instance, error) {
	details, err := translate.Details(&instance, detail)
	if err != nil {
		return nil, err
	}
	id, marks := aws.ToString(instance.InstanceId), marksOf(instance.Tags)
	reported := &pb.Instance{
		Id: id, Name: cmp.Or(nameOf(instance.Tags), id), Zone: d.Region, Image: aws.ToString(instance.ImageId), Size: string(instance.InstanceType),
		Arch: string(instance.Architecture), StateText: stateText(instance), Parts: d.volumesOf(instance),
		PublicIps: addresses(instance.PublicIpAddress, instance.Ipv6Address), PrivateIps: addresses(instance.PrivateIpAddress),
		Installation: marks.Installation, CreateId: marks.CreateID, Details: details,
	}
	switch stateOf(instance) {
	case types.InstanceStateNameRunning:
		reported.State = pb.InstanceState_INSTANCE_STATE_RUNNING
	case types.InstanceStateNameStopped:
		reported.State = pb.InstanceState_INSTANCE_STATE_STOPPED
	case types.InstanceStateNameShuttingDown:
		reported.State = pb.InstanceState_INSTANCE_STATE_TERMINATING
	}
	for _, attached := range instance.NetworkInterfaces {
		// Amazon owns the address that comes and goes with an instance. An account's own is elastic.
		if a := attached.Association; a != nil && aws.ToString(a.IpOwnerId) == aws.ToString(attached.OwnerId) {
			reported.Attached = append(reported.Attached,
				&pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_ADDRESS, Id: aws.ToString(a.PublicIp), Zone: d.Region, Description: "Elastic IP address"})
		}
	}
	return reported, nil
}

func addresses(given ...*string) []string {
	return only(aws.ToStringSlice(given), func(address string) bool { return address != "" })
}
