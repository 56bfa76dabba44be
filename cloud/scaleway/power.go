package scaleway

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/scaleway/scaleway-sdk-go/api/instance/v1"
	"github.com/scaleway/scaleway-sdk-go/scw"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/translate"
	pb "github.com/natron-fleet/natron/proto"
)

func (d *driver) Power(ctx context.Context, resource *pb.Resource, power pb.Power) error {
	server, err := d.getServer(ctx, resource)
	switch {
	case err != nil:
		return err
	case power == pb.Power_POWER_START:
		return d.start(ctx, server)
	case power == pb.Power_POWER_STOP && server.State == instance.ServerStateStopped:
		return nil
	case power == pb.Power_POWER_STOP:
		return translate.AskAgain(d.act(ctx, server, instance.ServerActionPoweroff))
	case power != pb.Power_POWER_REBOOT:
		return fmt.Errorf("unknown power action %v", power)
	case server.State == instance.ServerStateStopped:
		return errors.New("the server is stopped, so it cannot reboot; start it")
	}
	return d.act(ctx, server, instance.ServerActionReboot)
}

func (d *driver) start(ctx context.Context, server *instance.Server) error {
	if server.State == instance.ServerStateRunning || server.State == instance.ServerStateStarting {
		return nil
	}
	return translate.AskAgain(d.act(ctx, server, instance.ServerActionPoweron))
}

// act asks for an action if the server allows it now, and otherwise says whether waiting can help.
func (d *driver) act(ctx context.Context, server *instance.Server, action instance.ServerAction) error {
	if !slices.Contains(server.AllowedActions, action) {
		if server.State == instance.ServerStateStarting || server.State == instance.ServerStateStopping {
			return translate.Busyf("Scaleway says that the server is %q", stateText(server))
		}
		return fmt.Errorf("the server is %q, and Scaleway does not allow %s then; look at its console", stateText(server), action)
	}
	_, err := d.instances.ServerAction(&instance.ServerActionRequest{Zone: server.Zone, ServerID: server.ID, Action: action}, scw.WithContext(ctx))
	return d.explainRefusal(ctx, err, server, "asking for "+action.String()+" of the server")
}

// explainRefusal takes a refusal as ErrBusy if the server has changed state since it was read.
func (d *driver) explainRefusal(ctx context.Context, err error, server *instance.Server, doing string) error {
	resource := &pb.Resource{Zone: server.Zone.String(), Id: server.ID}
	if err = d.explainAbout(err, doing, resource); err == nil || errors.Is(err, cloud.ErrUnsure) {
		return err
	}
	if now, readErr := d.getServer(ctx, resource); readErr == nil && now.State != server.State {
		return translate.Busyf("%v", err)
	}
	return err
}
