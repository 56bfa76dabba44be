package cloud

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	pb "github.com/natron-fleet/natron/proto"
)

// replan returns the plan for a rerun. What an earlier run made is used again, and never replaced.
func replan(record *Record, fresh *pb.Plan) (*pb.Plan, error) {
	earlier := record.GetPlan()
	differs := func(what, was, now string) error {
		return fmt.Errorf("an earlier create left %s %s, and now %s is asked for: restore the settings, or remove it with `natron cloud -d %s`",
			what, was, now, record.GetSpec().GetName())
	}
	if (len(record.GetResources()) > 0 || record.GetAttempt() != "") && earlier.GetZone() != fresh.GetZone() {
		return nil, differs("resources in", earlier.GetZone(), fresh.GetZone())
	}
	for _, old := range earlier.GetResources() {
		made := withRole(record.GetResources(), old.GetRole()) != nil || old.GetRole() == record.GetAttempt()
		cameWithServer := old.GetWithServer() && serverOf(record.GetResources()) != nil
		switch now := withRole(fresh.GetResources(), old.GetRole()); {
		case old.GetShared():
		case made && now.GetDescription() != old.GetDescription():
			return nil, differs("a", old.GetDescription(), cmp.Or(now.GetDescription(), "none"))
		case (made || cameWithServer) && now != nil && now.GetKeep() != old.GetKeep():
			return nil, differs("a", old.Describe()+" "+fateOf(old), "one "+fateOf(now))
		}
	}
	switch {
	case serverOf(record.GetResources()) == nil:
		return fresh, nil
	case earlier.GetSize() != fresh.GetSize():
		return nil, differs("a server of size", earlier.GetSize(), fresh.GetSize())
	case earlier.GetImageName() != fresh.GetImageName():
		return nil, differs("a server with image", earlier.GetImageName(), fresh.GetImageName())
	}
	for _, now := range fresh.GetResources() {
		if withRole(earlier.GetResources(), now.GetRole()) == nil && !now.GetShared() {
			return nil, differs("a server", "as it was planned then", "a further "+now.Describe())
		}
	}
	return fresh, nil
}

func fateOf(resource *pb.Resource) string {
	if resource.GetKeep() {
		return "that is marked to keep"
	}
	return "that goes with the machine"
}

// reconcile makes the record of a rerun agree with the provider. One from a backup may lack what was
// made since, which would be made again and then deleted as a twin.
func (c *creation) reconcile(ctx context.Context) error {
	earlier := serverOf(c.record.GetResources())
	if err := c.dropVanished(ctx); err != nil {
		return err
	}
	owned, err := c.provider.existingOwned(ctx, c.owner(), c.record.GetPlan().GetZone())
	if err != nil {
		return err
	}
	// Make finds a shared resource again.
	c.trackMissing(slices.DeleteFunc(owned, (*pb.Resource).GetShared))
	switch now := serverOf(c.record.GetResources()); {
	case earlier == nil || earlier == now:
	case now == nil:
		c.notice("the earlier " + earlier.Describe() + " is gone, so a new one is made")
	default:
		c.notice("the earlier " + earlier.Describe() + " is gone, and " + now.Describe() + " has taken its place")
	}
	return nil
}

// existingOwned is Owned without what a listing goes on showing after its deletion.
func (p provider) existingOwned(ctx context.Context, owner Owner, zone string) (existing []*pb.Resource, _ error) {
	owned, err := p.Owned(ctx, owner, zone)
	if err != nil {
		return nil, err
	}
	for _, resource := range owned {
		if exists, err := p.Exists(ctx, resource); err != nil {
			return nil, err
		} else if exists {
			existing = append(existing, resource)
		}
	}
	return existing, nil
}

// trackMissing fills the roles that the record lacks.
func (o *operation) trackMissing(owned []*pb.Resource) {
	for _, resource := range owned {
		// Each server that the machine has had may have left a disk in the same role.
		outlived := resource.GetKeep() && withRole(o.record.GetPlan().GetResources(), resource.GetRole()).GetWithServer()
		if outlived || withRole(o.record.GetResources(), resource.GetRole()) == nil {
			o.track(resource)
		}
	}
}

// dropVanished takes what was deleted behind Natron's back off the record, so that a rerun makes it anew.
func (c *creation) dropVanished(ctx context.Context) error {
	var kept []*pb.Resource
	for _, resource := range c.record.GetResources() {
		// Make finds a shared resource again, and the rerun may need another.
		if resource.GetShared() && resource.GetCreateId() == "" {
			continue
		}
		exists, err := c.provider.Exists(ctx, resource)
		if err != nil {
			return err
		}
		if exists {
			kept = append(kept, resource)
			continue
		}
		// It may only be too new to show, and then it is a twin.
		c.record.RepeatedRequest = true
		if resource.GetKind() == pb.ResourceKind_RESOURCE_KIND_SERVER {
			c.record.Instance, c.record.HostKey = nil, nil
		}
	}
	c.record.Resources = kept
	return nil
}
