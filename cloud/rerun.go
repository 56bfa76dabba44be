package cloud

import (
	"cmp"
	"context"
	"fmt"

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
		if withRole(record.GetResources(), old.GetRole()) == nil && old.GetRole() != record.GetAttempt() || old.GetShared() {
			continue
		}
		if now := withRole(fresh.GetResources(), old.GetRole()); now.GetDescription() != old.GetDescription() {
			return nil, differs("a", old.GetDescription(), cmp.Or(now.GetDescription(), "none"))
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
			c.notice("the earlier " + resource.Describe() + " is gone, so a new one is made")
			c.record.Instance, c.record.HostKey = nil, nil
		}
	}
	c.record.Resources = kept
	return nil
}
