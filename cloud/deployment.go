package cloud

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nkeys"

	"github.com/natron-fleet/natron/deploy"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// deployment is the part of a create that uses one SSH connection.
type deployment struct {
	*creation
	host *deploy.Host
}

func (d *deployment) start(ctx context.Context) error {
	if d.host.Arch != "" {
		d.record.Instance.Arch = string(d.host.Arch)
	}
	if d.provider.options.Deploy {
		// The key is looked up by this id, so a crash from here on leaves none behind unseen.
		if old := d.ownKey(); old != nil && old.GetId() != d.minion.ID {
			if err := d.Fleet.Revoke(ctx, old); err != nil {
				return err
			}
		}
		d.record.MinionId = d.minion.ID
	}
	if d.record.GetPhase() >= pb.Phase_PHASE_DEPLOYING {
		return d.save(ctx)
	}
	// Salt sends every setting here, secrets included.
	event, login := d.reach(pb.Phase_PHASE_DEPLOYING), value.NewMap()
	login.Set("name", value.String(d.machine.Name))
	login.Set("host", value.String(d.address))
	login.Set("port", value.Int(d.provider.options.Port))
	login.Set("username", value.String(d.host.User))
	event.Kwargs = value.MapToProto(login)
	return d.save(ctx, event)
}

func (d *deployment) awaitCloudInit(ctx context.Context) error {
	waiting, stop := d.progress(ctx)
	defer stop()
	waiting("cloud-init is still running")
	err := d.host.AwaitCloudInit(ctx, d.provider.options.CloudInitTimeout)
	if errors.Is(err, deploy.ErrCloudInitBusy) {
		d.notice(fmt.Sprintf("cloud-init was still running after %v (wait_for_cloud_init_timeout); the deploy went ahead", d.provider.options.CloudInitTimeout))
		return nil
	}
	return err
}

// replaceHostKey retires the seeded key, which stays readable in the machine's user data.
func (d *deployment) replaceHostKey(ctx context.Context) error {
	if d.record.GetHostKey() != nil || !d.seedsHostKey(d.record.GetPlan()) {
		return nil
	}
	_, lasting := d.Secrets.HostKeys(d.record.GetCreateId())
	const kept = "the seeded host key was not replaced, since %v; it can be read in the machine's user data"
	switch err := d.host.ReplaceHostKey(ctx, lasting); {
	case errors.Is(err, deploy.ErrPrivilege) && !d.host.Privileged:
		d.notice(fmt.Sprintf(kept, "that needs root"))
		return nil
	case errors.Is(err, deploy.ErrNotOpenSSH):
		d.notice(fmt.Sprintf(kept, err))
		return nil
	case err != nil:
		return fmt.Errorf("replacing the seeded host key: %w", err)
	}
	d.record.HostKey = &pb.HostKeyPin{Key: wireKey(lasting)}
	return d.save(ctx)
}

func (d *deployment) installMinion(ctx context.Context) error {
	if !d.provider.options.Deploy {
		return nil
	}
	if err := d.Fleet.Sync(ctx); err != nil {
		return err
	}
	// Before a crash, this create may have got this far. A key that works is left alone.
	if key := d.ownKey(); key != nil && d.host.Existing != nil && d.host.Existing.PublicKey == key.GetPublicKey() && d.Fleet.Ping(ctx, key) == nil {
		d.record.MinionKey = key.GetPublicKey()
		return nil
	}
	if err := d.checkReplaceable(); err != nil {
		return err
	}
	minion, err := d.newMinion(ctx)
	if err != nil {
		return err
	}
	if err := d.prepare(ctx); err != nil {
		return err
	}
	key := &pb.MinionKey{Id: minion.ID, PublicKey: minion.PublicKey, CreateId: d.record.GetCreateId(), Grains: value.MapToProto(d.minion.Grains)}
	key.Machine, key.Adopted = d.record.GetSpec().GetName(), d.adopting()
	if err := d.enrol(ctx, key); err != nil {
		return err
	}
	installed, err := d.host.Install(ctx, minion)
	if err != nil {
		return err
	}
	// They are about reboots and services, which a driver's own sandbox does not have.
	if _, sandboxed := d.provider.Driver.(Dialer); !sandboxed {
		d.notice(installed.Notices...)
	}
	return d.awaitMinion(ctx, key)
}

// enrol stores its intent first, which a worker that has been displaced cannot.
func (d *deployment) enrol(ctx context.Context, key *pb.MinionKey) error {
	earlier := d.ownKey().GetPublicKey()
	d.record.MinionKey = key.GetPublicKey()
	if err := d.save(ctx); err != nil {
		return err
	}
	if d.ownKey().GetPublicKey() != earlier {
		return interruption{errors.New("another worker has accepted a key for the machine meanwhile")}
	}
	return d.Fleet.Enrol(ctx, key)
}

// checkReplaceable keeps a deploy from taking over a host that is another of our machines. A new
// server can only have its minion from an image, so there the original loses nothing.
func (d *deployment) checkReplaceable() error {
	old := d.host.Existing
	if old == nil {
		return nil
	}
	key := d.Fleet.Key(old.ID)
	ours := key != nil && key.GetPublicKey() == old.PublicKey
	switch {
	case ours && key.GetCreateId() == d.record.GetCreateId():
	case ours && (existingHost(d.record.GetPlan()) || d.adopting()):
		return fmt.Errorf("%s is already this master's minion %s: check ssh_host, or destroy that machine first", d.address, old.ID)
	case old.ID != d.minion.ID:
		d.notice("replaced the minion " + old.ID + " that was on the host")
	}
	return nil
}

// newMinion makes a key for this attempt alone. Its private half goes to the host and is not kept.
func (d *deployment) newMinion(ctx context.Context) (minion deploy.Minion, err error) {
	if d.host.ArchError != nil {
		return minion, d.host.ArchError
	}
	minion = deploy.Minion{ID: d.minion.ID, CA: d.Master.CA, Yield: d.Sharing != nil}
	if minion.Binary, err = d.minionBinary(ctx, d.host.Arch); err != nil {
		return minion, err
	}
	masters, err := d.masters()
	if err != nil {
		return minion, err
	}
	config := d.minion.Config.Clone()
	config.Delete("append_domain")
	config.Set("master", value.Strings(masters))
	config.Set("grains", d.minion.Grains)
	minion.Config = value.EncodeYAML(config)
	pair, err := nkeys.CreateUser()
	if err != nil {
		return minion, err
	}
	if minion.PublicKey, err = pair.PublicKey(); err != nil {
		return minion, err
	}
	minion.Key, err = pair.Seed()
	return minion, err
}
