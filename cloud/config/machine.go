package config

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/natron-fleet/natron/value"
)

const maxNameLength = 253

// Request names a machine and the layers that its settings come from.
type Request struct {
	// Profile or Provider must be given. With both, Provider takes the place of the profile's own.
	// Provider is an alias or alias:driver.
	Name, Profile, Provider string
	// Defaults is the lowest layer, from flags such as --no-deploy. Overrides is the highest: a map
	// entry, or key=value words. It may name another provider.
	Defaults, Overrides *value.Map
}

// Machine is everything that the files say about one machine.
type Machine struct {
	// Provider is the alias. Profile is empty if none was used.
	Name, Profile, Provider, Driver string
	// Settings is the merge of all layers, credentials included, with sdb:// references unresolved.
	// Defaults and Overrides are the request's own layers; giving them to Files.Machine again gives the same machine.
	Settings, Defaults, Overrides *value.Map
	// Requires names the machines to create first. In a map, Level is one more than their highest.
	Requires []string
	Level    int

	requiresPos value.Pos
}

// Machine merges the layers of one machine.
func (f *Files) Machine(r Request) (Machine, error) { return f.machine(r, value.Pos{}) }

// machine is Machine for a request that was written at a known position.
func (f *Files) machine(r Request, at value.Pos) (Machine, error) {
	if err := checkName(r.Name, at); err != nil {
		return Machine{}, err
	}
	var fromProfile *value.Map
	if r.Profile != "" {
		var err error
		if fromProfile, err = f.findProfile(r.Profile, at); err != nil {
			return Machine{}, err
		}
	}
	p, err := f.chooseProvider(r, fromProfile)
	if err != nil {
		return Machine{}, err
	}
	merged := layered(r.Defaults, f.base, p.settings, fromProfile, r.Overrides)
	replaceEntries(minionGrains(merged), minionGrains(r.Overrides))
	var order struct {
		Requires []string `salt:"requires"`
	}
	if err := value.Decode(merged, &order); err != nil {
		return Machine{}, err
	}
	m := Machine{
		Name: r.Name, Profile: r.Profile, Provider: p.alias, Driver: p.driver,
		Settings: merged, Defaults: r.Defaults.Clone(), Overrides: r.Overrides.Clone(), Requires: order.Requires, requiresPos: merged.Pos("requires"),
	}
	dropLinks(merged)
	merged.Delete("requires")
	return m, nil
}

func checkName(name string, at value.Pos) error {
	switch {
	case strings.TrimSpace(name) == "":
		return value.Errorf(at, "a machine needs a name")
	case utf8.RuneCountInString(name) > maxNameLength:
		return value.Errorf(at, "the name %.40q... is longer than the limit of %d characters", name, maxNameLength)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return value.Errorf(at, "the name %q holds a control character or is not UTF-8", name)
	}
	return nil
}

func (f *Files) chooseProvider(r Request, fromProfile *value.Map) (*provider, error) {
	var profile, overrides struct {
		Provider string `salt:"provider"`
	}
	if err := errors.Join(value.Decode(fromProfile, &profile), value.Decode(r.Overrides, &overrides)); err != nil {
		return nil, err
	}
	profileAlias, _, _ := strings.Cut(profile.Provider, ":")
	switch {
	case overrides.Provider != "":
		return f.findProvider(overrides.Provider, r.Overrides.Pos("provider"))
	case r.Provider != "" && r.Provider != profileAlias: // the same alias keeps the profile's choice of driver
		return f.findProvider(r.Provider, value.Pos{})
	case profile.Provider != "":
		return f.findProvider(profile.Provider, fromProfile.Pos("provider"))
	case r.Profile != "":
		return nil, value.Errorf(f.profiles[r.Profile].entry.Pos, "the profile %q names no provider; add `provider: ALIAS` under it", r.Profile)
	}
	return nil, errors.New("a machine needs a profile or a provider")
}

func minionGrains(settings *value.Map) *value.Map {
	v, _ := settings.Get("minion")
	minion, _ := v.(*value.Map)
	v, _ = minion.Get("grains")
	grains, _ := v.(*value.Map)
	return grains
}

// replaceEntries is the shallow merge that Salt uses in two places: for a map entry's minion.grains,
// and for grains over minion.grains.
func replaceEntries(m, from *value.Map) {
	for e := range from.All() {
		e.Value = value.Clone(e.Value)
		m.SetEntry(e)
	}
}
