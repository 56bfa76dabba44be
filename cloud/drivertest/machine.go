package drivertest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/natron-fleet/natron/cloud"
	pb "github.com/natron-fleet/natron/proto"
)

// Create makes a machine, boots it, and waits until it runs with an address.
func (a *Account) Create(name, profile string) (cloud.Order, *pb.Instance) {
	a.tb.Helper()
	order := a.MakeAll(a.Order(name, profile))
	a.Start(order)
	return order, a.Await(order.Server(), pb.InstanceState_INSTANCE_STATE_RUNNING)
}

// MakeAll resolves an order and makes each resource of the plan.
func (a *Account) MakeAll(order cloud.Order) cloud.Order {
	a.tb.Helper()
	a.must("Resolve", func(ctx context.Context) (err error) {
		order.Plan, err = a.Resolve(ctx, order)
		return err
	})
	for _, planned := range order.Plan.GetResources() {
		if planned.GetWithServer() {
			continue
		}
		a.must("Make "+planned.GetRole(), func(ctx context.Context) error {
			made, err := a.Make(ctx, order, planned)
			if err == nil {
				order.Made = append(order.Made, made)
			}
			return err
		})
	}
	return order
}

// Start calls Boot until it is done.
func (a *Account) Start(order cloud.Order) {
	a.tb.Helper()
	a.must("Boot", func(ctx context.Context) error { return a.Boot(ctx, order) }, cloud.ErrGone)
}

// Await waits for a state. A running server must also have an address, unless the driver dials it.
func (a *Account) Await(server *pb.Resource, state pb.InstanceState) (instance *pb.Instance) {
	a.tb.Helper()
	_, dials := a.Driver.(cloud.Dialer)
	a.must("waiting for "+state.String(), func(ctx context.Context) (err error) {
		if instance, err = a.Inspect(ctx, server); err != nil {
			return err
		}
		reachable := dials || len(instance.GetPublicIps())+len(instance.GetPrivateIps()) > 0
		if instance.GetState() != state || (state == pb.InstanceState_INSTANCE_STATE_RUNNING && !reachable) {
			return fmt.Errorf("%w: the server is %q", errNotYet, instance.GetStateText())
		}
		return nil
	}, cloud.ErrGone)
	return instance
}

// Switch asks a Vendor for a power action until it takes it.
func (a *Account) Switch(server *pb.Resource, power pb.Power) {
	a.tb.Helper()
	a.must(power.String(), func(ctx context.Context) error { return a.Driver.(cloud.Vendor).Power(ctx, server, power) })
}

// Destroy deletes some resources and the parts of the servers among them, except those to keep and
// shared ones that are not the installation's.
func (a *Account) Destroy(resources ...*pb.Resource) {
	a.tb.Helper()
	if err := a.destroy(resources, false); err != nil {
		a.tb.Fatal(err)
	}
}

func (a *Account) destroy(resources []*pb.Resource, evenKept bool) error {
	var servers, others []*pb.Resource
	var failures []error
	for _, resource := range resources {
		if resource.GetKind() != pb.ResourceKind_RESOURCE_KIND_SERVER {
			others = append(others, resource)
			continue
		}
		servers = append(servers, resource)
		failures = append(failures, a.retry(func(ctx context.Context) error {
			instance, err := a.Inspect(ctx, resource)
			others = append(others, instance.GetParts()...)
			return unlessGone(err)
		}))
	}
	for _, resource := range slices.Concat(servers, others) {
		if (resource.GetKeep() && !evenKept) || (resource.GetShared() && resource.GetCreateId() == "") {
			continue
		}
		if err := a.delete(resource); err != nil {
			failures = append(failures, fmt.Errorf("deleting %s %s: %w", resource.GetRole(), resource.GetId(), err))
		}
	}
	return errors.Join(failures...)
}

func unlessGone(err error) error {
	if errors.Is(err, cloud.ErrGone) {
		return nil
	}
	return err
}

func (a *Account) delete(resource *pb.Resource) error {
	if err := a.retry(func(ctx context.Context) error { return a.Delete(ctx, resource) }); err != nil {
		return unlessGone(err)
	}
	return a.retry(func(ctx context.Context) error {
		exists, err := a.Exists(ctx, resource)
		if exists {
			return fmt.Errorf("%w: it still exists", errNotYet)
		}
		return err
	})
}

// Sweep deletes all that the installation has, kept or not, and checks that nothing is left.
func (a *Account) Sweep() {
	a.tb.Helper()
	err := a.retry(func(ctx context.Context) error {
		owned, err := a.Owned(ctx, cloud.Owner{Installation: a.Installation}, "")
		if err != nil || len(owned) == 0 {
			return err
		}
		return errors.Join(errNotYet, a.destroy(owned, true))
	})
	if err != nil {
		a.tb.Errorf("what is marked %s may still exist and be billed: %v", a.Installation, err)
	}
}
