package ec2

import (
	"context"
	"errors"
	"fmt"

	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
)

// Power cannot follow a reboot, throughout which EC2 reports the instance as running.
func (d *driver) Power(ctx context.Context, server *pb.Resource, power pb.Power) error {
	d = d.in(server.GetZone())
	instance, err := d.live(ctx, server.GetId())
	if err != nil {
		return err
	}
	ids, state := []string{server.GetId()}, stateOf(instance)
	switch stopped := state == types.InstanceStateNameStopped; {
	case !stopped && state != types.InstanceStateNameRunning:
		return translate.Busyf("the instance is %s", state)
	case power == pb.Power_POWER_START && stopped:
		_, err = d.api().StartInstances(ctx, &sdk.StartInstancesInput{InstanceIds: ids})
	case power == pb.Power_POWER_START, power == pb.Power_POWER_STOP && stopped:
	case power == pb.Power_POWER_STOP:
		_, err = d.api().StopInstances(ctx, &sdk.StopInstancesInput{InstanceIds: ids})
	case power != pb.Power_POWER_REBOOT:
		return fmt.Errorf("unknown power action %v", power)
	case stopped:
		return errors.New("the instance is stopped, so it cannot reboot; start it")
	default:
		_, err = d.api().RebootInstances(ctx, &sdk.RebootInstancesInput{InstanceIds: ids})
	}
	return d.explainAbout(err, "switching the power of", server.GetId())
}
