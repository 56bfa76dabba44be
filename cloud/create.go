package cloud

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/cloud/config"
	"github.com/natron-fleet/natron/deploy"
	pb "github.com/natron-fleet/natron/proto"
)

// reconnects is how often a deploy starts over after losing its connection, as it does when
// cloud-init reboots the machine.
const reconnects = 3

// creation is a create or an adoption. The two differ only in their steps.
type creation struct {
	*operation
	minion config.Minion
	hooks  hooks
	// signer is the configured SSH key, or Natron's own, or nil.
	signer   ssh.Signer
	userData []byte
	// rerun is set if an earlier run has planned the machine, and so may have made part of it.
	rerun bool
	// dry is set for a check that no create follows.
	dry bool
}

// step is one part of an operation. It can be repeated, since a resume starts from the first.
type step func(ctx context.Context) error

func runSteps(ctx context.Context, steps ...step) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *creation) create(ctx context.Context) error {
	steps, final := []step{c.check, c.request, c.awaitRunning, c.configure, c.deleteTwins, c.startAction}, pb.Phase_PHASE_CREATED
	if c.adopting() {
		steps, final = []step{c.checkAdoption, c.awaitRunning, c.configure}, pb.Phase_PHASE_ADOPTED
	}
	if err := runSteps(ctx, steps...); err != nil {
		return err
	}
	if c.adopting() || !c.provider.options.Deploy {
		return c.enter(ctx, final)
	}
	return c.save(ctx, announceDeployed(c.record.Machine, c.address), c.reach(final))
}

// adopting holds throughout an adoption, since its phase comes after all those of a create.
func (c *creation) adopting() bool { return c.record.GetPhase() == pb.Phase_PHASE_ADOPTING }

// existingHost reports whether the machine is a host that no provider made.
func existingHost(plan *pb.Plan) bool { return serverOf(plan.GetResources()) == nil }

func (c *creation) needsLogin() bool {
	return c.provider.options.Deploy || len(c.hooks.inline) > 0
}

// configure does everything that needs SSH, over one login unless the connection breaks.
func (c *creation) configure(ctx context.Context) error {
	if !c.needsLogin() {
		return nil
	}
	if err := c.enter(ctx, pb.Phase_PHASE_WAITING_FOR_SSH); err != nil {
		return err
	}
	for lost := 0; ; lost++ {
		err := c.loginAndDeploy(ctx)
		if !errors.Is(err, deploy.ErrConnectionLost) || lost == reconnects {
			return err
		}
		c.notice(fmt.Sprintf("starting the deploy again: %v", err))
	}
}

func (c *creation) loginAndDeploy(ctx context.Context) error {
	host, err := c.login(ctx)
	if err != nil {
		return err
	}
	defer host.Close()
	d := &deployment{creation: c, host: host}
	return runSteps(ctx, d.start, d.awaitCloudInit, d.replaceHostKey, d.installMinion, d.runInlineScript)
}

// startAction sends the job that start_action names, once those of the machines that this one requires
// have ended. It does not wait for it: the job has an outcome of its own.
func (c *creation) startAction(ctx context.Context) (err error) {
	o, operation := c.provider.options, c.record.GetOperation()
	if o.StartAction == "" || !o.Deploy {
		return nil
	}
	waiting, stop := c.progress(ctx)
	defer stop()
	for _, predecessor := range operation.GetAfter() {
		if !predecessor.GetRequired() {
			continue
		}
		required, err := c.Records.Load(ctx, predecessor.GetName())
		if err != nil {
			return interruption{err}
		}
		if jid := required.GetOperation().GetStartJob(); jid != "" {
			waiting("the start_action of " + predecessor.GetName() + " is still running")
			if err := c.Fleet.AwaitJob(ctx, jid, required.GetMinionId()); err != nil {
				return codeScript.Mark(fmt.Errorf("waiting for the start_action of %s: %w", predecessor.GetName(), err))
			}
		}
	}
	if operation.StartJob, err = c.Fleet.Send(ctx, bus.Principal(operation.GetUser()), c.minion.ID, o.StartAction, "start-"+operation.GetId()); err != nil {
		return codeScript.Mark(fmt.Errorf("start_action: %w", err))
	}
	return nil
}
