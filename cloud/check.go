package cloud

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/cloud/config"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// resolve runs the check of a real create, so that a plan cannot drift from it.
func (w *Worker) resolve(ctx context.Context, files *config.Files, spec *pb.Spec) (*pb.Plan, error) {
	return orElsewhere(ctx, w, files, spec, askResolve, spec, func() (*pb.Plan, error) { return w.resolveHere(ctx, files, spec) })
}

func (w *Worker) resolveHere(ctx context.Context, files *config.Files, spec *pb.Spec) (*pb.Plan, error) {
	record, err := w.Records.Load(ctx, spec.GetName())
	if err != nil {
		return nil, err
	}
	record.Spec, record.Phase, record.CreateId = spec, pb.Phase_PHASE_CREATING, cmp.Or(record.GetCreateId(), newID())
	dry := &creation{operation: &operation{Worker: w, record: record, files: files}, dry: true}
	if err := dry.check(ctx); err != nil {
		return nil, err
	}
	record.Plan.Notices = dry.notices
	return record.GetPlan(), nil
}

// check resolves everything that a create needs, before anything billable exists. It stores nothing.
func (c *creation) check(ctx context.Context) error {
	if err := c.readSettings(ctx); err != nil {
		return err
	}
	plan := c.record.GetPlan()
	// Once this operation has asked for something, it sticks to its plan.
	if c.record.GetPhase() == pb.Phase_PHASE_CREATING {
		fresh, err := c.provider.Resolve(ctx, c.order())
		if err != nil {
			return err
		}
		if plan, err = replan(c.record, fresh); err != nil {
			return err
		}
		c.rerun = c.record.GetPlan() != nil
		c.notice(fresh.GetNotices()...)
	}
	var err error
	if c.hooks, err = c.loadHooks(ctx); err != nil {
		return err
	}
	if err := cmp.Or(c.checkLogin(plan), c.buildUserData(ctx, plan)); err != nil {
		return err
	}
	if err := c.checkPaths(ctx, plan); err != nil {
		return err
	}
	// This comes last, since it may wait for the compiler.
	if err := c.checkArch(ctx, plan); err != nil {
		return err
	}
	c.record.Plan = plan
	return nil
}

// checkAdoption is check for a machine that runs already, and that gets nothing but the minion.
func (c *creation) checkAdoption(ctx context.Context) error {
	if err := c.readSettings(ctx); err != nil {
		return err
	}
	if err := c.checkLogin(c.record.GetPlan()); err != nil {
		return err
	}
	if err := c.checkPaths(ctx, c.record.GetPlan()); err != nil {
		return err
	}
	return c.save(ctx)
}

func (c *creation) readSettings(ctx context.Context) (err error) {
	if c.machine, err = c.Machine(c.files, c.record.GetSpec()); err != nil {
		return err
	}
	kind, err := c.kind(c.machine.Driver)
	if err != nil {
		return err
	}
	global := struct {
		Strict bool `salt:"strict"`
	}{Strict: true}
	if err := value.Decode(c.files.Global(), &global); err != nil {
		return err
	}
	warnings, err := checkSettings(c.machine.Settings, kind, global.Strict)
	if err != nil {
		return err
	}
	if c.provider, err = c.open(c.machine.Driver, c.machine.Settings); err != nil {
		return err
	}
	if c.minion, err = config.MinionOf(c.machine); err != nil {
		return err
	}
	if c.provider.options.Deploy {
		more, err := c.checkMinion(global.Strict)
		if err != nil {
			return err
		}
		warnings = append(warnings, more...)
	}
	if err := c.loadSigner(); err != nil {
		return err
	}
	c.notice(warnings...)
	account, err := c.provider.account(ctx, c.record)
	c.record.Account = cmp.Or(c.record.GetAccount(), account)
	return err
}

// checkMinion finds what would keep the minion from starting or from being accepted.
func (c *creation) checkMinion(strict bool) ([]string, error) {
	if _, set := c.minion.Config.Get("strict"); !set && !strict {
		c.minion.Config.Set("strict", value.Bool(false))
	}
	warnings, err := settings.CheckMinion(c.minion.Config)
	return warnings, cmp.Or(err, keys.CheckID(c.minion.ID), c.Fleet.CheckFree(c.minion.ID, c.record.GetCreateId()))
}

func (c *creation) loadSigner() (err error) {
	c.signer, err = c.loadKey("key_filename", c.provider.options.KeyFile)
	// A machine that this installation made and lost the record of, as in a restore, admits the deploy key.
	if c.signer == nil && c.record.GetAdopted() && c.record.GetInstance().GetInstallation() == c.Secrets.InstallationID() {
		c.signer = c.DeployKey
	}
	return codeLogin.Mark(err)
}

// checkPaths tries the ways from the minion to the master and from here to the machine. A create that
// resumes does without, since its machine is paid for and its waits are more patient.
func (c *creation) checkPaths(ctx context.Context, plan *pb.Plan) error {
	if c.record.GetPhase() != pb.Phase_PHASE_CREATING && !c.adopting() {
		return nil
	}
	if err := c.checkMasters(ctx, plan); err != nil {
		return err
	}
	return codeGateway.Mark(c.checkGateway(ctx, plan))
}

func (c *creation) checkLogin(plan *pb.Plan) error {
	o := c.provider.options
	switch _, agentRuns := c.Environment.Getenv("SSH_AUTH_SOCK"); {
	case !c.needsLogin():
	case strings.Contains(o.Host, "@") || strings.Count(o.Host, ":") == 1:
		return value.Errorf(c.machine.Settings.Pos("ssh_host"), "ssh_host is only a name or an address: give the user as ssh_username, and the port as ssh_port")
	case o.Agent && !agentRuns:
		return value.Errorf(c.machine.Settings.Pos("ssh_agent"),
			"ssh_agent is set, but natron-master has no SSH_AUTH_SOCK: start it with an agent, or set key_filename")
	case existingHost(plan) || c.adopting():
		if c.signer == nil && o.Password == "" && !o.Agent {
			return codeLogin.Mark(errors.New("there is no way to log in: set key_filename, password or ssh_agent: True"))
		}
	case o.Password != "" && !keepsImageLogin(plan):
		c.notice("the password is not used to log in, since this provider cannot set one; an SSH key is")
	}
	return nil
}

func (c *creation) checkArch(ctx context.Context, plan *pb.Plan) error {
	if plan.GetArch() == "" || !c.provider.options.Deploy {
		return nil
	}
	cpu, err := arch.Parse(plan.GetArch())
	if err == nil {
		_, err = c.minionBinary(ctx, cpu)
	}
	return err
}
