// Package saltify is the driver for hosts that exist already. It makes and deletes nothing: the
// lifecycle logs in at ssh_host, and on destroy removes the minion and leaves the host running.
package saltify

import (
	"context"
	"errors"

	"github.com/natron-fleet/natron/cloud"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Kind describes the driver.
func Kind() cloud.Kind {
	return cloud.Kind{
		Name:     "saltify",
		Settings: []string{"wake_on_lan_mac", "wol_sender_node", "wol_boot_wait", "shutdown_on_destroy"},
		Existing: true,
		Open:     func(*value.Map, cloud.Environment) (cloud.Driver, error) { return driver{}, nil },
	}
}

type driver struct{}

var errNoResources = errors.New("saltify makes no resources")

func (driver) Resolve(_ context.Context, order cloud.Order) (*pb.Plan, error) {
	for _, name := range []string{"wake_on_lan_mac", "shutdown_on_destroy"} {
		if given, ok := order.Settings.Get(name); ok && value.Truthy(given) {
			return nil, value.Errorf(order.Settings.Pos(name), "%s is not supported; remove it", name)
		}
	}
	return &pb.Plan{}, nil
}

func (driver) Make(context.Context, cloud.Order, *pb.Resource) (*pb.Resource, error) {
	return nil, errNoResources
}

func (driver) Boot(context.Context, cloud.Order) error { return errNoResources }

func (driver) Inspect(context.Context, *pb.Resource) (*pb.Instance, error) { return nil, cloud.ErrGone }

func (driver) List(context.Context, cloud.Detail) ([]*pb.Instance, error) { return nil, nil }

func (driver) Owned(context.Context, cloud.Owner, string) ([]*pb.Resource, error) { return nil, nil }

func (driver) Delete(context.Context, *pb.Resource) error { return cloud.ErrGone }

func (driver) Exists(context.Context, *pb.Resource) (bool, error) { return false, nil }
