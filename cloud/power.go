package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/natron-fleet/natron/cloud/config"
	pb "github.com/natron-fleet/natron/proto"
)

func (w *Worker) power(ctx context.Context, files *config.Files, request *pb.PowerRequest) (*pb.Instance, error) {
	return orElsewhere(ctx, w, files, listedSpec(request.GetMachine()), askPower, request, func() (*pb.Instance, error) { return w.powerHere(ctx, files, request) })
}

func listedSpec(machine *pb.Listed) *pb.Spec {
	return providerSpec(machine.GetProvider(), machine.GetDriver(), cmp.Or(machine.GetProfile(), machine.GetSeenThrough()))
}

func (w *Worker) powerHere(ctx context.Context, files *config.Files, request *pb.PowerRequest) (*pb.Instance, error) {
	opened, err := w.openListed(ctx, files, request.GetMachine())
	if err != nil {
		return nil, err
	}
	server := serverOf(request.GetMachine().GetResources())
	vendor, ok := opened.Driver.(Vendor)
	if !ok || server == nil {
		return nil, fmt.Errorf("this %s machine has no power switch", opened.kind.Name)
	}
	wanted := pb.InstanceState_INSTANCE_STATE_RUNNING
	if request.GetPower() == pb.Power_POWER_STOP {
		wanted = pb.InstanceState_INSTANCE_STATE_STOPPED
	}
	var instance *pb.Instance
	asked := false
	err = opened.poll(ctx, opened.options.ProviderTimeout, func(string) {}, func() (err error) {
		if !asked {
			err = vendor.Power(ctx, server, request.GetPower())
			// A second start or stop is harmless. A second reboot is not.
			if errors.Is(err, ErrUnsure) && request.GetPower() != pb.Power_POWER_REBOOT {
				return notYet(err.Error())
			}
			if asked = err == nil; !asked {
				return err
			}
		}
		if instance, err = opened.Inspect(ctx, server); err == nil && instance.GetState() != wanted {
			return notYet(fmt.Sprintf("the provider says that the server is %q", instance.GetStateText()))
		}
		return err
	})
	return instance, err
}

func (w *Worker) openListed(ctx context.Context, files *config.Files, machine *pb.Listed) (provider, error) {
	if machine.GetCreateId() != "" {
		record, err := w.Records.Load(ctx, machine.GetName())
		if err != nil {
			return provider{}, err
		}
		if record.GetCreateId() != machine.GetCreateId() || record.UnderWay() {
			return provider{}, errors.New("the machine is being created or destroyed: try again when that has ended")
		}
		_, opened, err := w.openRecorded(ctx, files, record)
		return opened, err
	}
	return w.openRequested(files, strangerRequest(machine.GetName(), machine))
}
