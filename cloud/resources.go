package cloud

import (
	"cmp"
	"slices"

	pb "github.com/natron-fleet/natron/proto"
)

func serverOf(resources []*pb.Resource) *pb.Resource {
	for _, resource := range resources {
		if resource.GetKind() == pb.ResourceKind_RESOURCE_KIND_SERVER {
			return resource
		}
	}
	return nil
}

func withRole(resources []*pb.Resource, role string) *pb.Resource {
	if i := slices.IndexFunc(resources, func(r *pb.Resource) bool { return r.GetRole() == role }); i >= 0 {
		return resources[i]
	}
	return nil
}

// track adds resources to the record, unless they are on it. One that has since been marked at the
// provider to outlive its server is kept.
func (o *operation) track(resources ...*pb.Resource) {
	for _, resource := range resources {
		if held := sameAs(o.record.GetResources(), resource); held != nil {
			held.Keep = held.GetKeep() || resource.GetKeep()
			continue
		}
		resource.Keep = resource.GetKeep() || withRole(o.record.GetPlan().GetResources(), resource.GetRole()).GetKeep()
		o.record.Resources = append(o.record.GetResources(), resource)
	}
}

func sameAs(resources []*pb.Resource, wanted *pb.Resource) *pb.Resource {
	for _, resource := range resources {
		if resource.GetKind() == wanted.GetKind() && resource.GetId() == wanted.GetId() {
			return resource
		}
	}
	return nil
}

func holds(resources []*pb.Resource, wanted *pb.Resource) bool {
	return sameAs(resources, wanted) != nil
}

// deletionOrder puts servers first, since they hold the rest, and then the newest.
func deletionOrder(resources []*pb.Resource) []*pb.Resource {
	ordered := slices.Clone(resources)
	slices.Reverse(ordered)
	rank := func(r *pb.Resource) pb.ResourceKind { return min(r.GetKind(), pb.ResourceKind_RESOURCE_KIND_SERVER+1) }
	slices.SortStableFunc(ordered, func(a, b *pb.Resource) int { return cmp.Compare(rank(a), rank(b)) })
	return ordered
}
