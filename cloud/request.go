package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/natron-fleet/natron/proto"
)

// unclearAnswers is how often a resource is asked for when each answer is lost and nothing appears.
const unclearAnswers = 8

func (c *creation) order() Order {
	return Order{
		Name: c.machine.Name, Owner: c.owner(), Settings: c.machine.Settings, LoginKey: c.loginKey().PublicKey(),
		Plan: c.record.GetPlan(), Made: c.record.GetResources(), UserData: c.userData,
	}
}

// request makes what the plan lists and the record lacks, and starts the server.
func (c *creation) request(ctx context.Context) error {
	if c.record.GetPhase() > pb.Phase_PHASE_REQUESTING {
		return c.save(ctx)
	}
	if c.record.GetPhase() == pb.Phase_PHASE_CREATING {
		if err := c.dropVanished(ctx); err != nil {
			return err
		}
	}
	if err := c.enter(ctx, pb.Phase_PHASE_REQUESTING); err != nil {
		return err
	}
	if err := c.settleAttempt(ctx); err != nil {
		return err
	}
	for _, planned := range c.record.GetPlan().GetResources() {
		if planned.GetWithServer() || withRole(c.record.GetResources(), planned.GetRole()) != nil {
			continue
		}
		if err := c.make(ctx, planned); err != nil {
			return fmt.Errorf("making the %s: %w", planned.Describe(), err)
		}
	}
	if existingHost(c.record.GetPlan()) {
		return nil
	}
	made := time.Now()
	return c.await(ctx, func() error {
		err := c.provider.Boot(ctx, c.order())
		if errors.Is(err, ErrUnsure) || errors.Is(err, ErrGone) && time.Since(made) < c.provider.options.ListingLag {
			return notYet(err.Error())
		}
		return err
	})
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

// make asks for one resource until it is known to exist. The intent is on record throughout.
func (c *creation) make(ctx context.Context, planned *pb.Resource) error {
	for unclear := 1; ; unclear++ {
		if err := c.intend(ctx, planned); err != nil {
			return err
		}
		var made *pb.Resource
		err := c.await(ctx, func() (err error) {
			made, err = c.provider.Make(ctx, c.order(), planned)
			return err
		})
		switch {
		case err == nil:
			c.record.Attempt, c.record.Resources = "", append(c.record.GetResources(), made)
			return c.save(ctx)
		case !errors.Is(err, ErrUnsure):
			c.record.Attempt = ""
			return err
		}
		if err := c.settleAttempt(ctx); err != nil {
			return err
		}
		if withRole(c.record.GetResources(), planned.GetRole()) != nil {
			return c.save(ctx)
		}
		if unclear == unclearAnswers {
			return fmt.Errorf("asked %d times: %w", unclear, err)
		}
	}
}

func (c *creation) intend(ctx context.Context, planned *pb.Resource) error {
	if planned.GetShared() {
		c.shared.RLock()
		defer c.shared.RUnlock()
	}
	c.record.Attempt = planned.GetRole()
	return c.save(ctx)
}

// settleAttempt finds out what came of a request whose answer was lost, or that a crash cut short.
// Listings lag, so only a long enough absence counts as a no.
func (o *operation) settleAttempt(ctx context.Context) error {
	role := o.record.GetAttempt()
	// Asking for a shared resource again finds it, and makes no second one.
	if role == "" || withRole(o.record.GetPlan().GetResources(), role).GetShared() {
		o.record.Attempt = ""
		return nil
	}
	err := o.awaitFor(ctx, o.provider.options.ListingLag, func() error {
		owned, err := o.provider.Owned(ctx, o.owner(), o.record.GetPlan().GetZone())
		if err != nil {
			return err
		}
		if found := withRole(owned, role); found != nil {
			o.track(found)
			return nil
		}
		return notYet("looking for the " + role + " that an unanswered request may have made")
	})
	if errors.Is(err, errTimeUp) {
		o.record.RepeatedRequest = true
	} else if err != nil {
		return err
	}
	o.record.Attempt = ""
	return nil
}

// track adds resources to the record, unless they are on it.
func (o *operation) track(resources ...*pb.Resource) {
	for _, resource := range resources {
		if !holds(o.record.GetResources(), resource) {
			resource.Keep = resource.GetKeep() || withRole(o.record.GetPlan().GetResources(), resource.GetRole()).GetKeep()
			o.record.Resources = append(o.record.GetResources(), resource)
		}
	}
}

func holds(resources []*pb.Resource, wanted *pb.Resource) bool {
	return slices.ContainsFunc(resources, func(r *pb.Resource) bool {
		return r.GetKind() == wanted.GetKind() && r.GetId() == wanted.GetId()
	})
}

// awaitRunning waits until the server runs and has an address to log in at.
func (c *creation) awaitRunning(ctx context.Context) error {
	o := c.provider.options
	server := serverOf(c.record.GetResources())
	if server == nil {
		c.address = cmp.Or(o.Host, c.machine.Name)
		c.record.Instance = &pb.Instance{Name: c.machine.Name, StateText: "running", State: pb.InstanceState_INSTANCE_STATE_RUNNING, PublicIps: []string{c.address}}
		return nil
	}
	_, dials := c.provider.Driver.(Dialer)
	lastGood := time.Now()
	return c.await(ctx, func() error {
		instance, err := c.provider.Inspect(ctx, server)
		// Just after a request, a provider may still report what was true before it.
		settled := time.Since(lastGood) >= o.ListingLag || c.adopting()
		if errors.Is(err, ErrGone) && !settled {
			return notYet("the provider does not show the server yet")
		}
		if err != nil {
			return fmt.Errorf("%s: %w", server.Describe(), err)
		}
		c.observe(instance)
		state := fmt.Sprintf("the provider says that the server is %q", instance.GetStateText())
		switch instance.GetState() {
		case pb.InstanceState_INSTANCE_STATE_RUNNING:
			if c.address = cmp.Or(o.Host, usableAddress(instance, o.Interface)); c.address != "" || dials {
				return nil
			}
			state += ", with no usable address (see ssh_interface)"
		case pb.InstanceState_INSTANCE_STATE_CHANGING:
		default:
			if settled || instance.GetState() != pb.InstanceState_INSTANCE_STATE_STOPPED {
				return errors.New(state + ", and not running: look at the provider's console")
			}
			return notYet(state)
		}
		lastGood = time.Now()
		return notYet(state)
	})
}

// observe puts what the provider says of the server on the record.
func (o *operation) observe(instance *pb.Instance) {
	o.track(instance.GetParts()...)
	o.record.Instance = proto.CloneOf(instance)
	o.record.Instance.Details, o.record.Instance.Parts = nil, nil
}

// usableAddress picks the address to log in at: of the configured kind, routable, and IPv4 first.
func usableAddress(instance *pb.Instance, sshInterface string) string {
	candidates := instance.GetPublicIps()
	if strings.HasPrefix(sshInterface, "private") {
		candidates = instance.GetPrivateIps()
	}
	var best netip.Addr
	for _, candidate := range candidates {
		address, err := netip.ParseAddr(candidate)
		if err == nil && (address.IsGlobalUnicast() || address.IsLoopback()) && (!best.IsValid() || address.Is4() && !best.Is4()) {
			best = address
		}
	}
	if !best.IsValid() {
		return ""
	}
	return best.String()
}

// deleteTwins removes what a repeated request made a second time.
func (c *creation) deleteTwins(ctx context.Context) error {
	if !c.record.GetRepeatedRequest() {
		return nil
	}
	owned, err := c.provider.Owned(ctx, c.owner(), c.record.GetPlan().GetZone())
	if err != nil {
		return err
	}
	twins := slices.DeleteFunc(owned, func(r *pb.Resource) bool { return r.GetShared() || holds(c.record.GetResources(), r) })
	parts, err := c.partsOf(ctx, twins)
	if err != nil {
		return err
	}
	for _, twin := range deletionOrder(append(parts, twins...)) {
		if err := c.delete(ctx, twin); err != nil {
			return err
		}
		c.notice("deleted " + twin.Describe() + ", which a repeated request had made twice")
	}
	c.record.RepeatedRequest = false
	return nil
}
