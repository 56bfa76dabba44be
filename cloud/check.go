package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/cloud/config"
	"github.com/natron-fleet/natron/cloud/userdata"
	"github.com/natron-fleet/natron/deploy"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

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
		c.notice(fresh.GetNotices()...)
	}
	var err error
	if c.hooks, err = c.loadHooks(ctx); err != nil {
		return err
	}
	if err := cmp.Or(c.checkLogin(plan), c.checkArch(plan), c.buildUserData(ctx, plan)); err != nil {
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
	switch path := c.provider.options.KeyFile; {
	case strings.Contains(path, "PRIVATE KEY"):
		return errors.New("key_filename holds a key where it should name the key's file")
	case path != "":
		if path, err = settings.Path(c.Environment.ConfigDir, path); err != nil {
			return err
		}
		c.signer, err = deploy.LoadKey(path)
	}
	return err
}

func (c *creation) checkLogin(plan *pb.Plan) error {
	o := c.provider.options
	switch _, agentRuns := c.Environment.Getenv("SSH_AUTH_SOCK"); {
	case !c.needsLogin():
	case o.Agent && !agentRuns:
		return value.Errorf(c.machine.Settings.Pos("ssh_agent"),
			"ssh_agent is set, but natron-master has no SSH_AUTH_SOCK: start it with an agent, or set key_filename")
	case existingHost(plan) || c.adopting():
		if c.signer == nil && o.Password == "" && !o.Agent {
			return errors.New("there is no way to log in: set key_filename, password or ssh_agent: True")
		}
	case o.Password != "":
		c.notice("the password is not used to log in, since this provider cannot set one; an SSH key is")
	}
	return nil
}

func (c *creation) checkArch(plan *pb.Plan) error {
	if plan.GetArch() == "" || !c.provider.options.Deploy {
		return nil
	}
	cpu, err := arch.Parse(plan.GetArch())
	if err == nil {
		_, err = c.Minion(cpu)
	}
	return err
}

func (c *creation) buildUserData(ctx context.Context, plan *pb.Plan) (err error) {
	o := c.provider.options
	own := userdata.Own{Text: []byte(o.UserData), From: c.machine.Settings.Pos("userdata").String()}
	if o.UserDataFile != "" {
		if own.From, err = settings.Path(c.Environment.ConfigDir, o.UserDataFile); err == nil {
			own.Text, err = os.ReadFile(own.From)
		}
		if err != nil {
			return value.Errorf(c.machine.Settings.Pos("userdata_file"), "userdata_file: %v", err)
		}
	}
	if o.UserDataTemplate == "jinja" {
		rendered, err := c.render(ctx, own.From, own.Text)
		if err != nil {
			return err
		}
		own.Text = []byte(rendered)
	}
	limit := int(plan.GetUserDataLimit())
	if limit == 0 {
		if len(own.Text) > 0 {
			c.notice("the user data is not used, since the driver " + c.machine.Driver + " takes none")
		}
		return nil
	}
	c.userData = own.Text
	if c.seedsHostKey(plan) {
		seeded, _ := c.Secrets.HostKeys(c.record.GetCreateId())
		if c.userData, err = userdata.Merge(own, seeded, c.loginKey().PublicKey()); err != nil {
			return err
		}
	}
	if len(c.userData) > limit {
		return fmt.Errorf("the user data comes to %d bytes, and the provider takes %d: shorten %s", len(c.userData), limit, own.From)
	}
	return nil
}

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

func withRole(resources []*pb.Resource, role string) *pb.Resource {
	if i := slices.IndexFunc(resources, func(r *pb.Resource) bool { return r.GetRole() == role }); i >= 0 {
		return resources[i]
	}
	return nil
}
