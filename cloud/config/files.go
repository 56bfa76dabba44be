// Package config reads salt-cloud's files: cloud, cloud.providers, cloud.profiles and maps.
//
// A machine's settings are one deep merge of these layers, lowest first: the request's defaults, the
// master file, cloud, the provider, the profile, and the map entry or the request's overrides. Every
// entry keeps the file and line that it came from. A Files does not change once loaded, so it is safe
// for concurrent use, and what its methods return shares nothing with it or with other results.
package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
)

// Files is the cloud configuration of one folder, as it was when it was loaded.
type Files struct {
	dir        string
	global     *value.Map // the cloud file, over what the master file says of clouds
	base       *value.Map // the part of global that applies to machines
	providers  []*provider
	profiles   map[string]*profile
	order      []string // of profiles, as written
	sdb        map[string]sdbProfile
	references map[reference]bool
	warnings   []string
	// The names in drop-in files that are not YAML. Like Salt, Natron goes on without such a file,
	// but it never uses a provider or profile that the file would have changed.
	unreadableProviders, unreadableProfiles map[string]error
}

// Load reads the cloud configuration in dir. Missing files count as empty.
func Load(dir string) (*Files, error) {
	var reader settings.Reader
	f := &Files{dir: dir, profiles: map[string]*profile{}, sdb: map[string]sdbProfile{}, references: map[reference]bool{}}
	f.unreadableProviders, f.unreadableProfiles = map[string]error{}, map[string]error{}
	cloud, err := reader.Read(dir, "cloud", "cloud.conf.d/*.conf")
	if err != nil {
		return nil, err
	}
	var where struct {
		MasterFile    string     `salt:"master_config"`
		ProvidersFile string     `salt:"providers_config"`
		ProfilesFile  string     `salt:"profiles_config"`
		Providers     *value.Map `salt:"providers"` // older installations keep them in the cloud file
	}
	if err := value.Decode(cloud, &where); err != nil {
		return nil, err
	}
	master, err := settings.Read(dir, cmp.Or(where.MasterFile, "master"), "master.d/*.conf")
	if err != nil {
		return nil, err
	}
	reader.Unreadable = f.unreadableProviders
	providers, err := reader.Read(dir, cmp.Or(where.ProvidersFile, "cloud.providers"), "cloud.providers.d/*.conf")
	if err != nil {
		return nil, err
	}
	reader.Unreadable = f.unreadableProfiles
	profiles, err := reader.Read(dir, cmp.Or(where.ProfilesFile, "cloud.profiles"), "cloud.profiles.d/*.conf")
	if err != nil {
		return nil, err
	}
	f.warnings = reader.Warnings
	f.loadGlobal(master, cloud)
	providers = value.Merge(where.Providers, providers)
	dropFileOptions(providers)
	dropFileOptions(profiles)
	if providers.Len()+len(f.unreadableProviders) == 0 {
		addLocal(providers, profiles)
	}
	if err := f.loadProviders(providers); err != nil {
		return nil, err
	}
	f.loadProfiles(profiles)
	return f, nil
}

// Global returns the cloud file's settings, such as pool_size and enable_hard_maps, over those that the
// master file gives for clouds. Providers and sdb profiles are left out.
func (f *Files) Global() *value.Map { return f.global.Clone() }

// Warnings lists what is odd about the files without being an error, each with its position.
func (f *Files) Warnings() []string { return slices.Clone(f.warnings) }

func (f *Files) loadGlobal(master, cloud *value.Map) {
	f.takeSDBProfiles(master)
	f.takeSDBProfiles(cloud)
	forClouds := append(settings.MachineNames(), "pool_size", "enable_hard_maps", "query.selection", "strict")
	for _, e := range master.Entries() {
		if !slices.Contains(forClouds, e.KeyText()) {
			master.Delete(e.KeyText())
		}
	}
	cloud.Delete("providers")
	f.global = layered(master, cloud)
	f.noteReferences(f.global)
	f.base = value.NewMap()
	for e := range f.global.All() {
		if !isProgramOption(e.KeyText()) {
			f.base.SetEntry(e)
		}
	}
}

// isProgramOption reports whether a setting of the cloud file is about salt-cloud and not about machines.
func isProgramOption(name string) bool {
	switch name {
	case "pool_size", "parallel", "enable_hard_maps", "query.selection", "strict", "master_config", "providers_config",
		"profiles_config", "vm_config", "profiles", "maps", "conf_file", "root_dir", "user", "verify_env", "cache", "cachedir",
		"update_cachedir", "diff_cache_events", "cache_event_strip_fields", "pki_dir", "sock_dir", "extension_modules",
		"deploy_scripts_search_path", "bootstrap_script_url", "renderer", "transport", "output", "output_indent", "color",
		"log_file", "log_level", "log_level_logfile", "log_granular_levels":
		return true
	}
	return strings.HasPrefix(name, "log_fmt_") || strings.HasPrefix(name, "log_datefmt") || strings.HasPrefix(name, "log_rotate_")
}

// dropFileOptions removes what Salt allows beside the entries of a providers or profiles file.
func dropFileOptions(entries *value.Map) {
	for _, name := range []string{"user", "conf_file"} {
		if v, _ := entries.Get(name); !isCollection(v) {
			entries.Delete(name)
		}
	}
}

func isCollection(v value.Value) bool {
	switch v.(type) {
	case *value.Map, *value.List:
		return true
	}
	return false
}

// addLocal gives a new installation something to try.
func addLocal(providers, profiles *value.Map) {
	only := func(key string) *value.Map {
		m := value.NewMap()
		m.Set(key, value.String("local"))
		return m
	}
	providers.Set("local", only("driver"))
	if _, defined := profiles.Get("local"); !defined {
		profiles.Set("local", only("provider"))
	}
}

// layered merges layers, lowest first. A layer's settings come after those of the layers beneath it,
// so that when value.Decode meets two synonyms the higher layer wins.
func layered(layers ...*value.Map) *value.Map {
	merged := value.NewMap()
	for _, layer := range layers {
		for e := range layer.All() {
			name := e.KeyText()
			if e.Value == (value.None{}) && (name == "minion" || name == "grains") {
				continue // a heading whose lines are commented out
			}
			beneath, _ := merged.Get(name)
			lower, _ := beneath.(*value.Map)
			if upper, ok := e.Value.(*value.Map); ok {
				e.Value = value.Merge(lower, upper)
			} else {
				e.Value = value.Clone(e.Value)
			}
			merged.Delete(name)
			merged.SetEntry(e)
		}
	}
	return merged
}

// unknown words the error for a name that is not among the known ones of its kind.
func (f *Files) unknown(at value.Pos, kind, name string, known []string) error {
	const mostListed = 10
	advice := fmt.Sprintf("define it in the master's %s/cloud.%ss", f.dir, kind)
	if kind == "profile" && slices.ContainsFunc(f.providers, func(p *provider) bool { return p.alias == name }) {
		advice = "that is a provider: give it as --provider, or " + advice
	} else if meant, ok := value.Suggest(name, known); ok {
		advice = fmt.Sprintf("did you mean %q?", meant)
	} else if len(known) > 0 && len(known) <= mostListed {
		advice += ", or use one of: " + strings.Join(known, ", ")
	}
	return value.Errorf(at, "there is no %s %q; %s", kind, name, advice)
}
