// Package cloudfiles checks providers, profiles and maps as far as the files alone allow. It asks no
// provider, and reads no credential but SSH keys.
package cloudfiles

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/cloud/config"
	"github.com/natron-fleet/natron/internal/doctor"
	"github.com/natron-fleet/natron/internal/settings"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

type checker struct {
	*doctor.Exam
	files  *config.Files
	strict bool
	// seen holds the settings that have been checked. Thousands of machines may share one.
	seen map[seenSetting]bool
}

type seenSetting struct {
	pos          value.Pos
	name, driver string
}

// Check adds the findings about an exam's cloud files, and about some maps.
func Check(exam *doctor.Exam, mapFiles []*pb.MapFile) {
	files, err := config.Load(exam.Dir)
	if err != nil {
		exam.AddError(doctor.Error, doctor.Provider, value.Pos{}, err)
		exam.Add(doctor.Undecided, doctor.Skipped, value.Pos{}, "providers, profiles and maps were not checked, since their files do not load")
		return
	}
	c := checker{Exam: exam, files: files, strict: doctor.IsStrict(files.Global()), seen: map[seenSetting]bool{}}
	c.AddReaderWarnings(files.Warnings())
	c.checkProviders()
	c.checkProfiles()
	for _, file := range mapFiles {
		machines, err := files.Map(file.GetName(), file.GetText(), nil)
		c.AddError(doctor.Error, doctor.Map, value.Pos{File: file.GetName()}, err)
		for _, machine := range machines {
			c.checkMachine(machine, value.Pos{File: file.GetName()})
		}
	}
}

func (c checker) checkProviders() {
	written := c.Written("cloud.providers")
	for _, provider := range c.files.Providers() {
		pos := written.Pos(provider.Alias)
		if !c.hasDriver(provider.Driver) {
			c.Add(doctor.Warning, doctor.Driver, pos, "the provider %s has the driver %q, and Natron has only %s",
				provider.Alias, provider.Driver, strings.Join(slices.Sorted(maps.Keys(c.Catalogue.Drivers)), ", "))
			continue
		}
		c.checkMachine(config.Machine{Name: "any", Provider: provider.Alias, Driver: provider.Driver, Settings: provider.Settings}, pos)
	}
}

func (c checker) hasDriver(name string) bool { return c.Catalogue.Drivers[name] != "" }

func (c checker) checkProfiles() {
	written := c.Written("cloud.profiles")
	for _, profile := range c.files.Profiles() {
		pos := written.Pos(profile.Name)
		machine, err := c.files.Machine(config.Request{Name: "any", Profile: profile.Name})
		// One that only lends its settings to others needs no provider.
		if err != nil && (!doctor.IsParent(written, profile.Name) || !strings.Contains(err.Error(), "names no provider")) {
			c.AddError(doctor.Error, doctor.Profile, pos, err)
		} else if err == nil {
			c.checkMachine(machine, pos)
		}
	}
}

func (c checker) checkMachine(machine config.Machine, pos value.Pos) {
	if !c.hasDriver(machine.Driver) {
		c.Add(doctor.Error, doctor.Driver, pos, "the profile %s needs the driver %q, which Natron lacks", machine.Profile, machine.Driver)
		return
	}
	// The master's environment is not this one, so only the kind of each reference is checked.
	_, err := c.files.ResolveSDB(machine.Settings, func(string) (string, bool) { return "", false })
	c.AddError(doctor.Error, doctor.UnsupportedSetting, pos, err)
	for setting := range machine.Settings.All() {
		if same := (seenSetting{setting.Pos, setting.KeyText(), machine.Driver}); !c.seen[same] {
			c.seen[same] = true
			c.checkName(setting, machine.Driver)
		}
	}
	var login loginSettings
	login.Deploy = true
	if err := value.Decode(machine.Settings, &login); err != nil {
		c.AddError(doctor.Error, doctor.Setting, pos, err)
		return
	}
	c.checkKeys(login)
	if login.Deploy {
		c.checkDeployFiles(login)
		c.checkMinion(machine, login, pos)
	}
}

func (c checker) checkName(setting value.Entry, driver string) {
	name := setting.KeyText()
	switch {
	case slices.Contains(strings.Fields(c.Catalogue.Unsupported), name) && value.Truthy(setting.Value):
		c.Add(doctor.Error, doctor.UnsupportedSetting, setting.Pos, "%s is not supported; remove it", name)
	case name == "make_minion" && setting.Value == value.Bool(false):
		c.Add(doctor.Error, doctor.UnsupportedSetting, setting.Pos, "make_minion: False is not supported; use deploy: False")
	default:
		alone := value.NewMap()
		alone.SetEntry(setting)
		warnings, err := value.CheckNames(alone, strings.Fields(c.Catalogue.Drivers[driver]), c.strict)
		c.AddError(doctor.Error, doctor.Setting, setting.Pos, err)
		c.AddTexts(doctor.Warning, doctor.Setting, setting.Pos, warnings...)
	}
}

// loginSettings are those that name something on the master's host.
type loginSettings struct {
	Deploy      bool        `salt:"deploy"`
	Key         value.Entry `salt:"key_filename,ssh_keyfile,ssh_key_file,private_key"`
	GatewayKey  value.Entry `salt:"ssh_gateway_private_key,ssh_gateway_key"`
	Script      value.Entry `salt:"script"`
	UserData    value.Entry `salt:"userdata_file"`
	FileMap     *value.Map  `salt:"file_map"`
	StartAction value.Entry `salt:"start_action"`
}

// textOf returns a setting's text, unless it is unset or only the master can tell it.
func textOf(setting value.Entry) (string, bool) {
	if setting.Value == nil || !value.Truthy(setting.Value) {
		return "", false
	}
	text, ok := setting.Text()
	return text, ok && !strings.HasPrefix(text, "sdb://")
}

func (c checker) checkMinion(machine config.Machine, login loginSettings, pos value.Pos) {
	if function, ok := textOf(login.StartAction); ok {
		c.AddError(doctor.Error, doctor.Function, login.StartAction.Pos, c.CheckFunction(function))
	}
	minion, err := config.MinionOf(machine)
	if err != nil {
		c.AddError(doctor.Error, doctor.Setting, pos, err)
		return
	}
	if _, set := minion.Config.Get("strict"); !set {
		minion.Config.Set("strict", value.Bool(c.strict))
	}
	// A reference has no value here to check.
	for _, setting := range minion.Config.Entries() {
		if text, _ := setting.Text(); strings.HasPrefix(text, "sdb://") {
			minion.Config.Remove(setting.Key)
		}
	}
	c.CheckMinion(minion.Config)
	c.CheckGrains(minion.Grains)
	masters, _ := settings.Masters(minion.Config, settings.DefaultBusPort)
	if _, proxied := minion.Config.Get("master_proxy"); machine.Driver != "local" && !proxied && slices.ContainsFunc(masters, settings.IsLoopback) {
		c.Add(doctor.Warning, doctor.Address, minion.Config.Pos("master"), "minion.master is loopback, where another machine would find only itself")
	}
}

func (c checker) scriptFolder() string { return filepath.Join(c.Dir, "cloud.deploy.d") }
