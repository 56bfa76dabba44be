package doctor

import (
	"net"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/doctor/outline"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
)

// readMaster returns as much of the master's settings as can be read.
func (e *Exam) readMaster() settings.Master {
	options := e.readOptions("master")
	e.checkOptions(options, e.runners)
	master, err := settings.LoadMaster(e.Dir)
	if err != nil {
		e.AddError(Error, Setting, value.Pos{}, err)
		master = settings.Master{Dir: e.Dir, Options: options}
		master.Trees, _ = settings.DecodeTrees(e.Dir, options) // What is left of them is still worth checking.
		master.Advertise, master.Interface = textOf(options, "advertise"), textOf(options, "interface")
	}
	if settings.IsLoopback(master.Advertise) {
		e.Add(Warning, Address, options.Pos("advertise"), "advertise is loopback, so a create is refused for any machine but this host")
	}
	if settings.IsLoopback(master.Interface) && !net.ParseIP(master.Interface).IsUnspecified() {
		e.Add(Warning, Address, options.Pos("interface"), "the master listens only on loopback, where no other machine can reach it")
	}
	return master
}

func textOf(options *value.Map, name string) string {
	setting, ok := options.Entry(name)
	if !ok {
		return ""
	}
	text, _ := setting.Text()
	return text
}

func (e *Exam) readMinion() settings.Minion {
	options := e.readOptions("minion")
	e.CheckMinion(options)
	minion, err := settings.LoadMinion(e.Dir)
	if err != nil {
		e.AddError(Error, Setting, value.Pos{}, err)
		minion = settings.Minion{Options: options}
		minion.Trees, _ = settings.DecodeTrees(e.Dir, options)
	}
	e.CheckGrains(minion.Grains)
	return minion
}

// checkDropIns finds files that were probably meant to be read, such as web.yaml or Notepad's web.conf.txt.
func (e *Exam) checkDropIns() {
	for _, name := range []string{"master", "minion", "cloud", "cloud.providers", "cloud.profiles"} {
		folder := name + ".d"
		if name == "cloud" {
			folder = "cloud.conf.d"
		}
		// Includes may name any file.
		if main, _ := value.ReadYAML(filepath.Join(e.Dir, name)); isSet(main, "include") || isSet(main, "default_include") {
			continue
		}
		paths, _ := settings.Glob(e.Dir, folder+"/*") // A folder that cannot be read has a finding of its own.
		for _, path := range paths {
			if ending := filepath.Ext(path); slices.Contains([]string{".conf", ".yaml", ".yml", ".txt", ".cfg", ".config"}, strings.ToLower(ending)) && ending != ".conf" {
				e.Add(Warning, IgnoredFile, value.Pos{File: path}, "this file is not read, since its name does not end in .conf")
			}
		}
	}
}

// readOptions goes on past a broken drop-in file, which the program itself would not.
func (e *Exam) readOptions(name string) *value.Map {
	reader := settings.Reader{Unreadable: map[string]error{}}
	options, err := reader.Read(e.Dir, name, name+".d/*.conf")
	if err != nil {
		e.AddError(Error, Syntax, value.Pos{}, err)
		e.Add(Undecided, Skipped, value.Pos{}, "the %s's settings cannot be read, so the defaults were checked in their place", name)
		return value.NewMap()
	}
	e.AddReaderWarnings(reader.Warnings)
	return options
}

// AddReaderWarnings notes what a settings.Reader has passed over.
func (r *Report) AddReaderWarnings(warnings []string) {
	for _, warning := range warnings {
		if cause, skipped := strings.CutPrefix(warning, "skipped a file: "); skipped {
			r.AddTexts(Error, Syntax, value.Pos{}, cause)
		} else {
			r.AddTexts(Warning, Setting, value.Pos{}, warning)
		}
	}
}

// CheckMinion checks a minion's settings, from its files or from a profile.
func (e *Exam) CheckMinion(options *value.Map) { e.checkOptions(options, e.minion) }

// checkOptions takes the settings one by one, since the programs stop at their first mistake.
func (e *Exam) checkOptions(options *value.Map, scheduled *execution.Table) {
	for option := range options.All() {
		name := option.KeyText()
		if level, message := unsupported(option); message != "" {
			e.Add(level, UnsupportedSetting, option.Pos, "%s", message)
			continue
		}
		alone := value.NewMap()
		for _, name := range []string{"strict", "sls_list", "top_file", name} {
			if entry, ok := options.Entry(name); ok {
				alone.SetEntry(entry)
			}
		}
		warnings, err := settings.CheckMinion(alone)
		e.AddError(Error, Setting, option.Pos, err)
		e.AddTexts(Warning, Setting, option.Pos, warnings...)
		if name == "schedule" || name == "mine_functions" {
			setting := value.NewMap()
			setting.SetEntry(option)
			routines{Exam: e, file: option.Pos.File, scheduled: scheduled}.check(outline.FromValue(setting))
		}
	}
}

// unsupported words what becomes of a feature of Salt's that a setting switches on.
func unsupported(option value.Entry) (Level, string) {
	name := option.KeyText()
	if !value.Truthy(option.Value) {
		return OK, ""
	}
	switch name {
	case "ext_pillar", "decrypt_pillar", "pillar_opts":
		return Error, name + " is not supported, and no minion gets a pillar while it is set; move its data to pillar_roots"
	case "pillar_source_merging_strategy":
		if strategy := value.Text(option.Value); strategy != "smart" && strategy != "recurse" && strategy != "overwrite" {
			return Error, "pillar_source_merging_strategy " + strategy + " is not supported; use recurse or overwrite"
		}
	case "fileserver_backend":
		for _, backend := range option.Items() {
			if backend := value.Text(backend.Value); backend != "roots" {
				return Error, "the file server " + backend + " is not supported, and no file is served while it is listed; check its files out under file_roots"
			}
		}
	}
	if instead := replacement(name); instead != "" {
		return Warning, name + " is not supported, and has no effect; " + instead
	}
	return OK, ""
}

func replacement(setting string) string {
	switch setting {
	case "gitfs_remotes", "hgfs_remotes", "svnfs_remotes":
		return "check the repositories out under file_roots"
	case "master_tops":
		return "put its rules in top.sls"
	case "beacons":
		return "schedule a state that calls event.send"
	case "engines":
		return "run a program of your own that follows `natron events`"
	case "return", "event_return", "ext_job_cache":
		return "follow the events salt/job/*/ret/* instead"
	case "external_auth", "publisher_acl", "client_acl":
		return "give each user a credential with `natron access`"
	case "rest_cherrypy", "rest_tornado", "rest_wsgi":
		return "Natron's HTTP API listens on http_port"
	case "peer", "peer_run":
		return "minions can share data through the mine"
	case "syndic_master", "order_masters":
		return "masters can share a cluster through bus_urls"
	case "module_dirs", "states_dirs", "grains_dirs", "runner_dirs", "render_dirs", "returner_dirs":
		return "Natron runs no Python"
	}
	return ""
}
