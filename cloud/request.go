package cloud

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "github.com/natron-fleet/natron/proto"
)

const (
	// unclearAnswers is how often a resource is asked for when each answer is lost and nothing appears.
	unclearAnswers = 8
	// sharedRounds is how often a create tries when a shared resource vanishes each time.
	sharedRounds = 3
)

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
	if c.rerun {
		if err := c.reconcile(ctx); err != nil {
			return err
		}
	}
	if err := c.enter(ctx, pb.Phase_PHASE_REQUESTING); err != nil {
		return err
	}
	return runSteps(ctx, c.settleAttempt, c.makeMissing, c.boot)
}

// makeMissing starts over if a request fails because a shared resource has gone since it was found.
// Another worker's destroy, or the user, may delete one at any moment.
func (c *creation) makeMissing(ctx context.Context) error {
	for round := 1; ; round++ {
		err := c.makeEach(ctx)
		if err == nil || round == sharedRounds || c.record.GetAttempt() != "" || !c.dropVanishedShared(ctx) {
			return err
		}
	}
}

func (c *creation) makeEach(ctx context.Context) error {
	for _, planned := range c.record.GetPlan().GetResources() {
		if planned.GetWithServer() || withRole(c.record.GetResources(), planned.GetRole()) != nil {
			continue
		}
		if err := c.make(ctx, planned); err != nil {
			return fmt.Errorf("making the %s: %w", planned.Describe(), err)
		}
	}
	return nil
}

// dropVanishedShared reports whether it took anything off the record.
func (c *creation) dropVanishedShared(ctx context.Context) bool {
	before := len(c.record.GetResources())
	c.record.Resources = slices.DeleteFunc(c.record.GetResources(), func(resource *pb.Resource) bool {
		if !resource.GetShared() {
			return false
		}
		exists, err := c.provider.Exists(ctx, resource)
		return err == nil && !exists
	})
	return len(c.record.GetResources()) < before
}

func (c *creation) boot(ctx context.Context) error {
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
		// A repeat may be refused because the first request has come through, and holds its name or its volumes.
		case !errors.Is(err, ErrUnsure) && (!c.record.GetRepeatedRequest() || ctx.Err() != nil):
			// Work that outlasts the wait, such as a clone, may still end in a resource.
			if !errors.Is(err, errTimeUp) {
				c.record.Attempt = ""
			}
			return err
		}
		if err := c.settleAttempt(ctx); err != nil {
			return err
		}
		if withRole(c.record.GetResources(), planned.GetRole()) != nil {
			return c.save(ctx)
		}
		if !errors.Is(err, ErrUnsure) {
			return err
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
		if _, err := o.doubt(ctx, &pb.Machine{Attempt: role}); err != nil {
			return err
		}
		o.record.RepeatedRequest = true
	} else if err != nil {
		return err
	}
	o.record.Attempt = ""
	return nil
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
	if err := c.deleteStrays(ctx, twins, "a repeated request"); err != nil {
		return err
	}
	c.record.RepeatedRequest = false
	return nil
}
