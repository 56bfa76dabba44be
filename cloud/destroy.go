package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/natron-fleet/natron/proto"
)

// retireTimeout bounds the removal of a minion from a host that stays.
const retireTimeout = 20 * time.Second

// destroy deletes what the machine has at its provider, and only then its key and its record.
func (o *operation) destroy(ctx context.Context) error {
	steps := []step{o.openProvider, o.takeStock, o.deleteResources}
	if existingHost(o.record.GetPlan()) {
		steps = []step{func(ctx context.Context) error { return o.save(ctx) }, o.removeMinion}
	}
	if err := runSteps(ctx, steps...); err != nil {
		return err
	}
	if err := o.revokeKey(ctx); err != nil {
		return interruption{err}
	}
	event := o.reach(pb.Phase_PHASE_DESTROYED)
	event.InstanceId = optional(o.record.GetInstance().GetId())
	o.forget()
	return o.save(ctx, event)
}

// revokeKey also sees to a key that the worker of a cancelled create was about to accept.
func (o *operation) revokeKey(ctx context.Context) error {
	if err := o.Fleet.Sync(ctx); err != nil {
		return err
	}
	key := o.ownKey()
	if intended := o.record.GetMinionKey(); intended != "" && intended != key.GetPublicKey() && o.Sharing != nil {
		if _, err := o.doubt(ctx, &pb.Machine{MinionKey: intended}); err != nil {
			return err
		}
	}
	if key == nil {
		return nil
	}
	return o.Fleet.Revoke(ctx, key)
}

func (o *operation) openProvider(ctx context.Context) (err error) {
	o.machine, o.provider, err = o.openRecorded(ctx, o.files, o.record)
	return err
}

// takeStock puts everything to delete on the record, since nothing may link a disk to its server
// once that is gone.
func (o *operation) takeStock(ctx context.Context) error {
	if err := o.settleAttempt(ctx); err != nil {
		return err
	}
	if server := serverOf(o.record.GetResources()); server != nil && o.record.GetInstance() == nil {
		// A provider may deny a server for a while after making it, which would pass for a delete.
		err := o.awaitFor(ctx, o.provider.options.ListingLag, func() error {
			if _, err := o.provider.Inspect(ctx, server); !errors.Is(err, ErrGone) {
				return err
			}
			return notYet("the provider does not show the new server yet")
		})
		if err != nil && !errors.Is(err, errTimeUp) {
			return err
		}
	}
	if !o.record.GetAdopted() {
		owned, err := o.provider.Owned(ctx, o.owner(), o.record.GetPlan().GetZone())
		if err != nil {
			return err
		}
		o.track(owned...)
	}
	parts, err := o.partsOf(ctx, o.record.GetResources())
	if err != nil {
		return err
	}
	o.track(parts...)
	return o.save(ctx)
}

// partsOf returns what came with the servers among resources, and notes what else they leave behind.
func (o *operation) partsOf(ctx context.Context, resources []*pb.Resource) ([]*pb.Resource, error) {
	var parts []*pb.Resource
	for _, server := range resources {
		if server.GetKind() != pb.ResourceKind_RESOURCE_KIND_SERVER {
			continue
		}
		instance, err := o.provider.Inspect(ctx, server)
		if err != nil && !errors.Is(err, ErrGone) {
			return nil, err
		}
		parts = append(parts, instance.GetParts()...)
		for _, other := range instance.GetAttached() {
			if !holds(resources, other) && !holds(o.record.GetResources(), other) {
				o.notice("left " + other.Describe() + ", which Natron did not make; it may still be billed")
			}
		}
	}
	return parts, nil
}

func (o *operation) deleteResources(ctx context.Context) error {
	for _, resource := range deletionOrder(o.record.GetResources()) {
		var err error
		switch {
		case resource.GetKeep():
			o.notice("kept " + resource.Describe() + ", as asked; it is still billed")
		case resource.GetShared():
			err = o.deleteShared(ctx, resource)
		default:
			err = o.delete(ctx, resource)
		}
		if err != nil {
			return fmt.Errorf("deleting %s: %w; run the destroy again once that is mended", resource.Describe(), err)
		}
		o.record.Resources = slices.DeleteFunc(o.record.GetResources(), func(r *pb.Resource) bool { return r == resource })
	}
	return nil
}

// delete returns once the provider confirms that a resource is gone.
func (o *operation) delete(ctx context.Context, resource *pb.Resource) error {
	asked := false
	return o.await(ctx, func() error {
		if !asked {
			switch err := o.provider.Delete(ctx, resource); {
			case errors.Is(err, ErrGone):
				return nil
			case errors.Is(err, ErrUnsure):
				return notYet(err.Error())
			case err != nil:
				return err
			}
			asked = true
		}
		exists, err := o.provider.Exists(ctx, resource)
		if err == nil && exists {
			return notYet("the provider still has " + resource.Describe())
		}
		return err
	})
}

// deleteShared deletes a resource that Natron made, unless a machine that is staying has it or is
// about to. Machines that are being destroyed do not count, or two of them would each leave it.
func (o *operation) deleteShared(ctx context.Context, resource *pb.Resource) error {
	if resource.GetCreateId() == "" {
		return nil
	}
	// Of a large map's machines, few need to read every record: one deletes it, or finds a user for the rest.
	// Alone, a listing that lacks it proves nothing, since it may lag.
	gone := func() bool {
		if !proto.Equal(o.lastDeleted.Load(), resource) {
			return false
		}
		exists, err := o.provider.Exists(ctx, resource)
		return err == nil && !exists
	}
	if gone() {
		return nil
	}
	o.shared.Lock()
	defer o.shared.Unlock()
	uses := func(other *Record) bool {
		return other.GetPhase() != pb.Phase_PHASE_DESTROYING && (holds(other.GetResources(), resource) || other.GetAttempt() == resource.GetRole())
	}
	if o.lastUser != "" {
		if other, err := o.Records.Load(ctx, o.lastUser); err == nil && uses(other) {
			return nil
		}
	}
	if gone() {
		return nil
	}
	records, err := o.Records.All(ctx)
	if err != nil {
		return interruption{err}
	}
	for name, other := range records {
		if uses(other) {
			o.lastUser = name
			return nil
		}
	}
	if err = o.delete(ctx, resource); err == nil {
		o.lastDeleted.Store(proto.CloneOf(resource))
	}
	return err
}

// removeMinion takes the minion off a host that stays: over the bus, or else over SSH. A host that is
// gone for good must not keep its key, so failing at both is only a notice.
func (o *operation) removeMinion(ctx context.Context) error {
	key := o.ownKey()
	if key == nil && o.record.GetMinionKey() == "" {
		return nil
	}
	opening := o.openProvider(ctx)
	if opening == nil && !o.provider.options.RemoveMinion {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, retireTimeout)
	defer cancel()
	if key != nil && o.Fleet.Retire(limited, key) == nil {
		return nil
	}
	err := opening
	if err == nil {
		err = (&creation{operation: o}).uninstall(ctx, cmp.Or(key.GetPublicKey(), o.record.GetMinionKey()))
	}
	if err != nil {
		o.notice(fmt.Sprintf("the minion is cut off, but its files are still on the host; run `natron-minion uninstall` there (%v)", err))
	}
	return ctx.Err()
}

func (c *creation) uninstall(ctx context.Context, publicKey string) error {
	ctx, cancel := context.WithTimeout(ctx, retireTimeout)
	defer cancel()
	// One try each: nothing is booting here.
	c.provider.options.ConnectTimeout, c.provider.options.LoginTimeout = time.Nanosecond, time.Nanosecond
	c.address = c.provider.options.Host
	if err := cmp.Or(c.loadSigner(), c.checkLogin(c.record.GetPlan())); err != nil {
		return err
	}
	host, err := c.login(ctx)
	if err != nil {
		return err
	}
	defer host.Close()
	return host.Uninstall(ctx, publicKey)
}
