// Package stubcloud is a driver for tests of the lifecycle. Its cloud is a table in memory, and its
// machines cannot be logged in to.
package stubcloud

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/natron-fleet/natron/cloud"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Cloud holds one account's resources. The zero value is an empty account.
type Cloud struct {
	// Before and After, if set, are called round each change. An error from Before prevents the
	// change; one from After comes too late to.
	Before, After func(ctx context.Context, call, machine string) error
	// Lag is how long a new resource is missing from listings.
	Lag time.Duration
	// AccountName is what the credentials reach.
	AccountName string

	mu        sync.Mutex
	resources map[string]*resource
	lastID    int
}

type resource struct {
	*pb.Resource
	machine, installation string
	made                  time.Time
	running               bool
}

// Kind returns a driver of this name for the cloud.
func (c *Cloud) Kind(name string) cloud.Kind {
	return cloud.Kind{
		Name: name, Settings: []string{"size", "token", "keep_volume", "share_volume"}, ListingLag: 2 * c.Lag,
		Open: func(*value.Map, cloud.Environment) (cloud.Driver, error) { return c, nil },
	}
}

// AddStranger adds a running server that Natron did not make.
func (c *Cloud) AddStranger(name, id string) {
	c.add(&resource{Resource: &pb.Resource{Kind: pb.ResourceKind_RESOURCE_KIND_SERVER, Role: "server", Id: id}, machine: name, running: true})
}

func (c *Cloud) add(r *resource) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lastID++; r.GetId() == "" {
		r.Id = strconv.Itoa(c.lastID)
	}
	if c.resources == nil {
		c.resources = map[string]*resource{}
	}
	c.resources[r.GetId()] = r
}

// Inventory lists what exists as "MACHINE ROLE", sorted.
func (c *Cloud) Inventory() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var all []string
	for _, r := range c.resources {
		all = append(all, r.machine+" "+r.GetRole())
	}
	slices.Sort(all)
	return all
}

func (c *Cloud) change(ctx context.Context, call, machine string, apply func()) error {
	if c.Before != nil {
		if err := c.Before(ctx, call, machine); err != nil {
			return err
		}
	}
	apply()
	if c.After != nil {
		return c.After(ctx, call, machine)
	}
	return nil
}

// Resolve plans a volume and a server.
func (c *Cloud) Resolve(_ context.Context, order cloud.Order) (*pb.Plan, error) {
	var settings struct {
		Size  string `salt:"size"`
		Keep  bool   `salt:"keep_volume"`
		Share bool   `salt:"share_volume"`
	}
	err := value.Decode(order.Settings, &settings)
	return &pb.Plan{Size: settings.Size, Resources: []*pb.Resource{
		{Kind: pb.ResourceKind_RESOURCE_KIND_VOLUME, Role: "volume", Keep: settings.Keep, Shared: settings.Share},
		{Kind: pb.ResourceKind_RESOURCE_KIND_SERVER, Role: "server"},
	}}, err
}

// Make implements cloud.Driver.
func (c *Cloud) Make(ctx context.Context, order cloud.Order, planned *pb.Resource) (*pb.Resource, error) {
	made := &resource{Resource: proto.CloneOf(planned), machine: order.Name, installation: order.Owner.Installation, made: time.Now()}
	made.CreateId = order.Owner.CreateID
	if err := c.change(ctx, "make "+planned.GetRole(), order.Name, func() { c.add(made) }); err != nil {
		return nil, err
	}
	return proto.CloneOf(made.Resource), nil
}

// Boot implements cloud.Driver.
func (c *Cloud) Boot(ctx context.Context, order cloud.Order) error {
	return c.change(ctx, "boot", order.Name, func() { c.setRunning(order.Server(), true) })
}

func (c *Cloud) setRunning(server *pb.Resource, running bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.resources[server.GetId()]; r != nil {
		r.running = running
	}
}

// Inspect implements cloud.Driver.
func (c *Cloud) Inspect(_ context.Context, server *pb.Resource) (*pb.Instance, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.resources[server.GetId()]; r != nil {
		return r.instance(), nil
	}
	return nil, cloud.ErrGone
}

func (r *resource) instance() *pb.Instance {
	instance := &pb.Instance{
		Id: r.GetId(), Name: r.machine, Installation: r.installation, CreateId: r.GetCreateId(),
		State: pb.InstanceState_INSTANCE_STATE_STOPPED, StateText: "off", PublicIps: []string{"127.0.0.1"},
	}
	if r.running {
		instance.State, instance.StateText = pb.InstanceState_INSTANCE_STATE_RUNNING, "on"
	}
	return instance
}

// listed calls visit for each resource that listings show.
func (c *Cloud) listed(visit func(*resource)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(c.resources)) {
		if time.Since(c.resources[id].made) >= c.Lag {
			visit(c.resources[id])
		}
	}
}

// List implements cloud.Driver.
func (c *Cloud) List(context.Context, cloud.Detail) (instances []*pb.Instance, _ error) {
	c.listed(func(r *resource) {
		if r.GetKind() == pb.ResourceKind_RESOURCE_KIND_SERVER {
			instances = append(instances, r.instance())
		}
	})
	return instances, nil
}

// Owned implements cloud.Driver.
func (c *Cloud) Owned(_ context.Context, owner cloud.Owner, _ string) (owned []*pb.Resource, _ error) {
	c.listed(func(r *resource) {
		if r.installation == owner.Installation && (owner.CreateID == "" || owner.CreateID == r.GetCreateId()) {
			owned = append(owned, proto.CloneOf(r.Resource))
		}
	})
	return owned, nil
}

// Delete implements cloud.Driver.
func (c *Cloud) Delete(ctx context.Context, target *pb.Resource) error {
	c.mu.Lock()
	r := c.resources[target.GetId()]
	c.mu.Unlock()
	if r == nil {
		return cloud.ErrGone
	}
	return c.change(ctx, "delete "+r.GetRole(), r.machine, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.resources, target.GetId())
	})
}

// Exists implements cloud.Driver.
func (c *Cloud) Exists(_ context.Context, target *pb.Resource) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.resources[target.GetId()]
	return r != nil && time.Since(r.made) >= c.Lag, nil
}

// Account implements cloud.Vendor.
func (c *Cloud) Account(context.Context) (string, error) { return c.AccountName, nil }

// Catalogue implements cloud.Vendor.
func (c *Cloud) Catalogue(context.Context, pb.Catalogue) (*value.Map, error) {
	return value.NewMap(), nil
}

// Power implements cloud.Vendor.
func (c *Cloud) Power(_ context.Context, server *pb.Resource, power pb.Power) error {
	c.setRunning(server, power != pb.Power_POWER_STOP)
	return nil
}
