package cloud

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/cloud/config"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// operatorSettings are those that any operator may give in a request or a map. Each describes the new
// machine or runs on it. None is a path on the worker's host, says where the worker connects, or
// chooses what it logs in with. Any other setting is an admin's, so a new one starts out closed.
const operatorSettings = `size commercial_type instance_type num_cpus cores_per_socket memory annotation image ` + placeSettings + ` ` + diskSettings + `
	firewall firewalls firewall_rules security_group security_groups security_group_id securitygroup securitygroupid securitygroupname
	tags tag ipv4 ipv6 enable_ipv6 public_ip public_networking private_networking backups backups_enabled monitoring
	minion grains enable_cloud_grains use_fqdn domain requires provider deploy on_failure
	userdata preflight_cmds inline_script script_args script_env start_action
	wait_for_ip_timeout wait_for_cloud_init_timeout wait_for_minion_timeout ssh_connect_timeout wait_for_passwd_timeout`

const diskSettings = `root_volume root_disk root_volume_size root_disk_size root_size disk_size volumes additional_volumes extra_volumes disks`

// placeSettings become part of an API's address.
const placeSettings = `location region zone availability_zone`

var plainPlace = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// operatorMinionSettings leave out where the minion connects, and where it keeps and reads files.
const operatorMinionSettings = `id append_domain grains startup_states sls_list top_file
	saltenv environment pillarenv log_level mine_functions mine_interval schedule`

// builtInProvider exists without anybody having asked for it, and makes machines on the worker's host.
const builtInProvider = "local"

type adminKey struct{}

// AsAdmin marks the requests made under the returned context as an admin's. Without the mark, a
// Planner allows only what an operator may ask.
func AsAdmin(ctx context.Context) context.Context { return context.WithValue(ctx, adminKey{}, true) }

func forAdmin(ctx context.Context) bool { return ctx.Value(adminKey{}) != nil }

// checkOperator refuses what needs an admin. It looks at the very machines that will be made, since
// a map need not render the same way twice.
func (p *planning) checkOperator(machines []config.Machine) error {
	switch p.request.GetGoal() {
	case pb.Goal_GOAL_DESTROY, pb.Goal_GOAL_FIND:
		// These use the settings on record, whatever a map says.
		return nil
	case pb.Goal_GOAL_ADOPT:
		return errors.New("adopting needs the admin role, since it logs in to any server of the account with the master's keys")
	}
	if err := checkOperatorSettings(value.MapFromProto(p.request.GetDefaults())); err != nil {
		return err
	}
	for _, machine := range machines {
		if err := checkOperatorSettings(machine.Overrides); err != nil {
			return err
		}
		if err := p.checkOperatorMachine(machine); err != nil {
			return fmt.Errorf("%s needs the admin role: %w", machine.Name, err)
		}
	}
	return nil
}

// checkOperatorMachine refuses what is harmless in a request alone, and not with the files beneath it.
func (p *planning) checkOperatorMachine(machine config.Machine) error {
	var merged struct {
		Host     string `salt:"ssh_host"`
		Template string `salt:"userdata_template"`
	}
	if err := value.Decode(machine.Settings, &merged); err != nil {
		return err
	}
	_, ownUserData := machine.Overrides.Get("userdata")
	_, defaultUserData := value.MapFromProto(p.request.GetDefaults()).Get("userdata")
	switch {
	case machine.Provider == builtInProvider:
		return errors.New("it would run on the master's own host; to allow that, an admin defines a provider with `driver: local` under another name")
	case p.surveyed(machine).GetExisting() && (merged.Host == "" || strings.HasPrefix(merged.Host, "sdb://")):
		return errors.New("the master would log in wherever that name leads; to allow one host, an admin writes its ssh_host in a profile")
	case (ownUserData || defaultUserData) && merged.Template == "jinja":
		return errors.New("its userdata would be rendered with the provider's settings in reach")
	case machine.Profile == "":
		return nil
	}
	usual, err := p.files.Machine(config.Request{Name: machine.Name, Profile: machine.Profile})
	if err != nil || usual.Provider != machine.Provider || usual.Driver != machine.Driver {
		return fmt.Errorf("the secrets of the profile %s would go to a provider that it does not name", machine.Profile)
	}
	return nil
}

// checkOperatorSettings checks one layer of settings that came with a request.
func checkOperatorSettings(layer *value.Map) error {
	if err := checkAmong(layer, operatorSettings, ""); err != nil {
		return err
	}
	for setting := range layer.All() {
		name := setting.KeyText()
		if anywhere(setting, isReference) {
			return value.Errorf(setting.Pos, "sdb:// in %s needs the admin role", name)
		}
		if slices.Contains(strings.Fields(diskSettings), name) && anywhere(setting, namesExistingDisk) {
			return value.Errorf(setting.Pos, "an existing disk or snapshot in %s needs the admin role, since it could be the master's own", name)
		}
		if place, _ := setting.Text(); slices.Contains(strings.Fields(placeSettings), name) && !plainPlace.MatchString(place) {
			return value.Errorf(setting.Pos, "%s must be a plain name, such as fr-par-1", name)
		}
		if name != "minion" {
			continue
		}
		minion, ok := setting.Value.(*value.Map)
		if !ok {
			return value.Errorf(setting.Pos, "minion must be a mapping, not %s", setting.Value.TypeName())
		}
		if err := checkAmong(minion, operatorMinionSettings, "minion."); err != nil {
			return err
		}
	}
	return nil
}

func checkAmong(layer *value.Map, allowed, prefix string) error {
	for setting := range layer.All() {
		if name, names := setting.KeyText(), strings.Fields(allowed); !slices.Contains(names, name) {
			advice := "ask an admin to put it in a profile"
			if meant, ok := value.Suggest(name, names); ok {
				advice += fmt.Sprintf(", unless you meant %q", meant)
			}
			return value.Errorf(setting.Pos, "setting %s%s needs the admin role; %s", prefix, name, advice)
		}
	}
	return nil
}

func isReference(e value.Entry) bool {
	text, _ := e.Value.(value.String)
	return strings.HasPrefix(string(text), "sdb://")
}

func namesExistingDisk(e value.Entry) bool {
	return e.Key != nil && slices.Contains([]string{"snapshot", "volume_id", "Ebs.SnapshotId", "SnapshotId"}, e.KeyText())
}

// anywhere reports whether an entry, or any within it, is of a kind.
func anywhere(e value.Entry, is func(value.Entry) bool) bool {
	switch inner := e.Value.(type) {
	case *value.List:
		return is(e) || slices.ContainsFunc(inner.Items, func(item value.Value) bool { return anywhere(value.Entry{Value: item}, is) })
	case *value.Map:
		return is(e) || slices.ContainsFunc(inner.Entries(), func(entry value.Entry) bool { return anywhere(entry, is) })
	}
	return is(e)
}

// listedAgain returns the worker's own listing of a machine. A driver builds addresses and paths from
// a listing's ids and zones, so an operator's copy only says which machine is meant.
func (p *Planner) listedAgain(ctx context.Context, files *config.Files, given *pb.Listed) (*pb.Listed, error) {
	survey, err := p.Worker.survey(ctx, files, &pb.SurveyRequest{Provider: given.GetProvider()})
	if err != nil {
		return nil, err
	}
	for _, machine := range survey.GetMachines() {
		if machine.GetName() == given.GetName() && machine.GetCreateId() == given.GetCreateId() && machine.GetInstance().GetId() == given.GetInstance().GetId() {
			return machine, nil
		}
	}
	return nil, fmt.Errorf("%s is not listed as it was: look with `natron cloud -Q`, and try again", given.GetName())
}
