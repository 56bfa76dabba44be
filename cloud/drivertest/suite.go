package drivertest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/cloud"
	pb "github.com/natron-fleet/natron/proto"
)

// Suite takes one machine through the whole of the Driver contract.
type Suite struct {
	Kind cloud.Kind
	// Provider and Profile are settings in YAML. The more the profile asks for, the more is tried.
	Provider, Profile string
	Env               cloud.Environment
	// Live polls slowly, waits long, and logs in to the machine.
	Live bool
}

// Run leaves nothing behind, even if it fails.
func (s Suite) Run(t *testing.T) {
	r := &run{Account: Open(t, s.Kind, s.Provider, s.Env), t: t, suite: s}
	if s.Live {
		r.Poll, r.Patience = 3*time.Second, 10*time.Minute
	}
	r.order = r.Order("natron-test-"+r.Installation[:8], s.Profile)
	t.Logf("the installation is %s", r.Installation)
	t.Cleanup(func() {
		if t.Failed() && s.Live {
			time.Sleep(s.Kind.ListingLag) // what was made last may not be listed yet
		}
		r.Sweep()
	})
	for _, step := range []func(){
		r.resolveChangesNothing, r.makeMarksEverything, r.bootTwice, r.loginKeyWorks, r.ownedFindsEverything,
		r.listShowsTheServerOnce, r.vendorHasCatalogues, r.powerSwitches, r.deleteTwice, r.nothingIsLeft,
	} {
		step()
	}
}

type run struct {
	*Account
	t        *testing.T
	suite    Suite
	order    cloud.Order
	instance *pb.Instance
}

func (r *run) owned(owner cloud.Owner, zone string) (owned []*pb.Resource) {
	r.must("Owned", func(ctx context.Context) (err error) {
		owned, err = r.Owned(ctx, owner, zone)
		return err
	})
	return owned
}

// everything is what was made, and what came with the server.
func (r *run) everything() []*pb.Resource { return slices.Concat(r.order.Made, r.instance.GetParts()) }

var rolePattern = regexp.MustCompile(`^[a-z0-9-]+$`)

func (r *run) resolveChangesNothing() {
	early := r.order
	early.Owner.CreateID = ""
	plan, err := r.Resolve(r.t.Context(), early)
	if err != nil {
		r.t.Fatalf("Resolve: %v", err)
	}
	roles := map[string]bool{}
	for _, planned := range plan.GetResources() {
		if !rolePattern.MatchString(planned.GetRole()) || roles[planned.GetRole()] || planned.GetId() != "" || planned.GetDescription() == "" {
			r.t.Errorf("a planned resource needs a role of its own, a description and no id: %v", planned)
		}
		roles[planned.GetRole()] = true
	}
	if _, err := arch.Parse(plan.GetArch()); err != nil || len(plan.GetLoginUsers()) == 0 {
		r.t.Errorf("the plan needs a known architecture and a login user: %v", plan)
	}
	if owned := r.owned(early.Owner, ""); len(owned) > 0 {
		r.t.Fatalf("Resolve made %v", owned)
	}
}

func (r *run) makeMarksEverything() {
	r.order.UserData = []byte("#cloud-config\n{}\n")
	if r.order = r.MakeAll(r.order); r.order.Server() == nil {
		r.t.Fatalf("no server is among %v", r.order.Made)
	}
	for _, made := range r.order.Made {
		if made.GetId() == "" || made.GetCreateId() != r.order.Owner.CreateID {
			r.t.Errorf("what Make returns needs its id and the create id: %v", made)
		}
	}
	// Before Boot, since a crash can come at any time after the request.
	r.awaitOwned(r.order.Owner, r.order.Plan.GetZone(), r.order.Made)
}

func (r *run) awaitOwned(owner cloud.Owner, zone string, wanted []*pb.Resource) {
	r.must("Owned", func(context.Context) error {
		owned := r.owned(owner, zone)
		for _, w := range wanted {
			if !slices.ContainsFunc(owned, func(o *pb.Resource) bool {
				return alike(o, w) && o.GetId() == w.GetId() && o.GetCreateId() == w.GetCreateId()
			}) {
				return fmt.Errorf("%w: %v is not among %v", errNotYet, w, owned)
			}
		}
		return nil
	})
}

func alike(a, b *pb.Resource) bool {
	return a.GetKind() == b.GetKind() && a.GetRole() == b.GetRole() && a.GetKeep() == b.GetKeep() &&
		a.GetShared() == b.GetShared() && a.GetVariant() == b.GetVariant()
}

func (r *run) bootTwice() {
	r.Start(r.order)
	r.Start(r.order)
	r.Await(r.order.Server(), pb.InstanceState_INSTANCE_STATE_RUNNING)
	r.Start(r.order)
	r.instance = r.Await(r.order.Server(), pb.InstanceState_INSTANCE_STATE_RUNNING)
	i, plan := r.instance, r.order.Plan
	if i.GetId() != r.order.Server().GetId() || i.GetName() != r.order.Name || i.GetZone() != plan.GetZone() || i.GetSize() != plan.GetSize() || i.GetStateText() == "" {
		r.t.Errorf("the server is not what was planned:\n%v\n%v", i, plan)
	}
	if i.GetInstallation() != r.Installation || i.GetCreateId() != r.order.Owner.CreateID {
		r.t.Errorf("the server is marked %q and %q, and not %v", i.GetInstallation(), i.GetCreateId(), r.order.Owner)
	}
	for _, planned := range plan.GetResources() {
		if isPart := slices.ContainsFunc(i.GetParts(), func(part *pb.Resource) bool { return alike(part, planned) }); isPart != planned.GetWithServer() {
			r.t.Errorf("the parts %v do not agree with the planned %v", i.GetParts(), planned)
		}
	}
}

// loginKeyWorks never dials an address that a fake has made up.
func (r *run) loginKeyWorks() {
	dialer, dials := r.Driver.(cloud.Dialer)
	if !dials && !r.suite.Live {
		return
	}
	r.must("logging in", func(ctx context.Context) (err error) {
		var conn net.Conn
		if dials {
			conn, err = dialer.DialSSH(ctx, r.order.Server())
		} else {
			address := slices.Concat(r.instance.GetPublicIps(), r.instance.GetPrivateIps())[0]
			conn, err = (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp", net.JoinHostPort(address, "22"))
		}
		if err == nil {
			defer conn.Close()
			_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
			// Only the login is on trial here, and nothing is sent after it.
			_, _, _, err = ssh.NewClientConn(conn, "", &ssh.ClientConfig{
				User: r.order.Plan.GetLoginUsers()[0], Auth: []ssh.AuthMethod{ssh.PublicKeys(r.LoginKey)}, HostKeyCallback: ssh.InsecureIgnoreHostKey(),
			})
		}
		if err != nil {
			return errors.Join(errNotYet, err)
		}
		return nil
	})
}

func (r *run) ownedFindsEverything() {
	r.awaitOwned(r.order.Owner, r.order.Plan.GetZone(), r.everything())
	r.awaitOwned(cloud.Owner{Installation: r.Installation}, "", r.everything())
	for _, stranger := range []cloud.Owner{{Installation: newID()}, {Installation: r.Installation, CreateID: newID()}, {Installation: newID(), CreateID: r.order.Owner.CreateID}} {
		if owned := r.owned(stranger, r.order.Plan.GetZone()); len(owned) > 0 {
			r.t.Errorf("%v does not own %v", stranger, owned)
		}
	}
	for _, resource := range r.everything() {
		if exists, err := r.Exists(r.t.Context(), resource); !exists || err != nil {
			r.t.Errorf("Exists(%v) = %v, %v", resource, exists, err)
		}
	}
}

func (r *run) awaitListed(times int) {
	r.must("List", func(ctx context.Context) error {
		instances, err := r.List(ctx, cloud.Brief)
		instances = slices.DeleteFunc(instances, func(i *pb.Instance) bool {
			return i.GetId() != r.instance.GetId() || i.GetCreateId() != r.order.Owner.CreateID
		})
		if err == nil && len(instances) != times {
			return fmt.Errorf("%w: the server is listed %d times", errNotYet, len(instances))
		}
		return err
	})
}

func (r *run) listShowsTheServerOnce() { r.awaitListed(1) }

func (r *run) vendorHasCatalogues() {
	vendor, ok := r.Driver.(cloud.Vendor)
	if !ok {
		return
	}
	if _, err := vendor.Account(r.t.Context()); err != nil {
		r.t.Errorf("Account: %v", err)
	}
	for which, name := range map[pb.Catalogue]string{
		pb.Catalogue_CATALOGUE_LOCATIONS: r.order.Plan.GetZone(), pb.Catalogue_CATALOGUE_SIZES: r.order.Plan.GetSize(), pb.Catalogue_CATALOGUE_IMAGES: "",
	} {
		entries, err := vendor.Catalogue(r.t.Context(), which)
		if _, listed := entries.Get(name); err != nil || entries.Len() == 0 || (name != "" && !listed) {
			r.t.Errorf("%v has %d entries, which should include %q: %v", which, entries.Len(), name, err)
		}
	}
}

func (r *run) powerSwitches() {
	if _, ok := r.Driver.(cloud.Vendor); !ok {
		return
	}
	const running, stopped = pb.InstanceState_INSTANCE_STATE_RUNNING, pb.InstanceState_INSTANCE_STATE_STOPPED
	for _, power := range []pb.Power{pb.Power_POWER_STOP, pb.Power_POWER_STOP, pb.Power_POWER_START, pb.Power_POWER_START, pb.Power_POWER_REBOOT} {
		if r.Switch(r.order.Server(), power); power == pb.Power_POWER_STOP {
			r.Await(r.order.Server(), stopped)
		} else {
			r.Await(r.order.Server(), running)
		}
	}
}

func (r *run) deleteTwice() {
	server := r.order.Server()
	r.must("Delete", func(ctx context.Context) error { return r.Delete(ctx, server) })
	r.must("Delete of a server on its way out", func(ctx context.Context) error { return unlessGone(r.Delete(ctx, server)) })
	r.Destroy(r.everything()...)
	if _, err := r.Inspect(r.t.Context(), server); !errors.Is(err, cloud.ErrGone) {
		r.t.Errorf("Inspect of a deleted server: %v", err)
	}
	for _, resource := range r.everything() {
		if exists, err := r.Exists(r.t.Context(), resource); exists != resource.GetKeep() || err != nil {
			r.t.Errorf("after the destroy, Exists(%v) = %v, %v", resource, exists, err)
		} else if !exists && !errors.Is(r.Delete(r.t.Context(), resource), cloud.ErrGone) {
			r.t.Errorf("a second Delete of %v is not ErrGone", resource)
		}
	}
}

func (r *run) nothingIsLeft() {
	r.awaitListed(0)
	r.must("Owned", func(context.Context) error {
		if left := slices.DeleteFunc(r.owned(r.order.Owner, ""), (*pb.Resource).GetKeep); len(left) > 0 {
			return fmt.Errorf("%w: left behind: %v", errNotYet, left)
		}
		return nil
	})
}
