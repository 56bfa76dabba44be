package ec2

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
)

func (d *driver) Make(ctx context.Context, order cloud.Order, planned *pb.Resource) (*pb.Resource, error) {
	d = d.in(planned.GetZone())
	m, err := readMachine(order.Settings)
	if err != nil {
		return nil, err
	}
	var id string
	switch marks := translate.MarksFor(order.Owner, planned); planned.GetKind() {
	case pb.ResourceKind_RESOURCE_KIND_SSH_KEY:
		return d.makeKey(ctx, order, planned)
	case pb.ResourceKind_RESOURCE_KIND_FIREWALL:
		id, err = d.makeGroup(ctx, order, m, marks)
	default:
		id, err = d.launch(ctx, order, m, marks)
	}
	if err != nil {
		return nil, err
	}
	return translate.Made(planned, id, order.Owner.CreateID), nil
}

func (d *driver) launch(ctx context.Context, order cloud.Order, m machine, marks translate.Marks) (string, error) {
	request, err := m.launchRequest(order, marks)
	if err != nil {
		return "", err
	}
	if group := translate.MadeID(order, translate.FirewallRole); group != "" && m.profile.Firewall != nil {
		if err := d.fillGroup(ctx, group, *m.profile.Firewall); err != nil {
			return "", err
		}
	}
	launched, err := d.api().RunInstances(ctx, request)
	switch {
	case notFound(err) && d.isTooNew(ctx, order, err):
		return "", translate.Busyf("%v", d.explain(err, "launching the instance"))
	case err != nil:
		// User data is never built the same twice, so after a restart a used token comes with other parameters.
		return "", d.explainCreate(err, "launching the instance", "IdempotentParameterMismatch")
	case len(launched.Instances) == 0:
		return "", fmt.Errorf("%w: the launch names no instance", cloud.ErrUnsure)
	}
	return aws.ToString(launched.Instances[0].InstanceId), nil
}

// isTooNew reports whether what a launch did not find was made for it, and is there after all.
func (d *driver) isTooNew(ctx context.Context, order cloud.Order, refusal error) bool {
	switch codeOf(refusal) {
	case "InvalidGroup.NotFound", "InvalidSecurityGroupID.NotFound":
		own := translate.MadeID(order, translate.FirewallRole)
		return own != "" && strings.Contains(refusal.Error(), own)
	case "InvalidKeyPair.NotFound":
		// Another machine's destroy may have deleted it, and then the lifecycle imports it again.
		found, _ := d.keyPairs(ctx, filter("key-name", importedName(order)))
		return len(found) > 0 && translate.MadeID(order, keyRole) != ""
	}
	return false
}

func (m machine) launchRequest(order cloud.Order, marks translate.Marks) (request *sdk.RunInstancesInput, err error) {
	s, named := m.settings, m.userTags().with(tags{nameTag: order.Name})
	request = &sdk.RunInstancesInput{
		MinCount: new(int32(1)), MaxCount: new(int32(1)), ClientToken: new(order.Plan.GetDetails()[tokenDetail]),
		ImageId: new(order.Plan.GetImage()), InstanceType: types.InstanceType(order.Plan.GetSize()), KeyName: optional(strings.TrimSpace(s.KeyName)),
		UserData:     optional(base64.StdEncoding.EncodeToString(order.UserData)),
		EbsOptimized: s.EBSOptimized, DisableApiTermination: optional(s.Protected),
		// A launch tags all of its volumes alike, so each gets its marks in Boot.
		TagSpecifications: slices.Concat(named.with(markTags(marks)).on(types.ResourceTypeInstance), named.on(types.ResourceTypeVolume)),
		Placement:         &types.Placement{AvailabilityZone: optional(s.Zone), GroupName: optional(s.PlacementGroup), Tenancy: types.Tenancy(s.Tenancy)},
	}
	if translate.MadeID(order, keyRole) != "" && request.KeyName == nil {
		request.KeyName = new(importedName(order))
	}
	if strings.HasPrefix(s.IAMProfile, "arn:") {
		request.IamInstanceProfile = &types.IamInstanceProfileSpecification{Arn: &s.IAMProfile}
	} else if s.IAMProfile != "" {
		request.IamInstanceProfile = &types.IamInstanceProfileSpecification{Name: &s.IAMProfile}
	}
	m.connect(request, order)
	request.BlockDeviceMappings, err = m.mappings(order.Plan)
	return request, err
}

// Boot marks the volumes, which appear some time after the launch. Only a rerun can find the instance stopped.
func (d *driver) Boot(ctx context.Context, order cloud.Order) error {
	d = d.in(order.Server().GetZone())
	instance, err := d.describe(ctx, order.Server().GetId())
	if err != nil {
		return err
	}
	switch state := stateOf(instance); {
	case state == types.InstanceStateNameTerminated, state == types.InstanceStateNameShuttingDown:
		return errors.New("EC2 ended the instance " + order.Server().GetId() + ": " + stateText(instance))
	case state == types.InstanceStateNamePending, len(instance.BlockDeviceMappings) == 0:
		return translate.Busyf("the provider says that the server is %q", stateText(instance))
	}
	if err := d.markVolumes(ctx, order, instance); err != nil || stateOf(instance) == types.InstanceStateNameRunning {
		return err
	}
	return d.Power(ctx, order.Server(), pb.Power_POWER_START)
}

func (d *driver) markVolumes(ctx context.Context, order cloud.Order, instance types.Instance) error {
	m, err := readMachine(order.Settings)
	if err != nil {
		return err
	}
	volumes, _, err := m.plannedDisks(order.Plan)
	if err != nil {
		return err
	}
	for _, volume := range volumes {
		i := slices.IndexFunc(instance.BlockDeviceMappings, func(attached types.InstanceBlockDeviceMapping) bool {
			return attached.Ebs != nil && slotOf(aws.ToString(attached.DeviceName)) == slotOf(volume.Device)
		})
		if i < 0 {
			continue
		}
		id := aws.ToString(instance.BlockDeviceMappings[i].Ebs.VolumeId)
		all := tags{nameTag: cmp.Or(volume.Name, order.Name)}.with(volume.Tags).with(markTags(translate.MarksFor(order.Owner, volume.planned)))
		if _, err := d.api().CreateTags(ctx, &sdk.CreateTagsInput{Resources: []string{id}, Tags: all.list()}); notFound(err) {
			return translate.Busyf("EC2 does not show the new volume %s yet", id)
		} else if err != nil {
			return d.explain(err, "tagging "+id)
		}
	}
	return nil
}
