package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/value"
)

// Provider is one account with one driver.
type Provider struct {
	// Driver has its current spelling, whichever the file used.
	Alias, Driver string
	// Settings is the provider's own over the cloud file's.
	Settings *value.Map
}

type provider struct {
	alias, driver string // the driver is empty if the entry names none
	pos           value.Pos
	extends       string // cleared once the parent's settings are merged in
	extendsPos    value.Pos
	settings      *value.Map
	extending     bool
}

// Providers returns every provider that has a driver, in written order.
func (f *Files) Providers() []Provider {
	var providers []Provider
	for _, p := range f.providers {
		if p.driver != "" && f.unreadableProviders[p.alias] == nil {
			providers = append(providers, f.export(p))
		}
	}
	return providers
}

// UnreadableProviders says, by alias, why some providers are missing from Providers.
func (f *Files) UnreadableProviders() map[string]error { return maps.Clone(f.unreadableProviders) }

// Provider returns the provider called alias:driver, or the first one of a bare alias.
func (f *Files) Provider(name string) (Provider, error) {
	p, err := f.findProvider(name, value.Pos{})
	if err != nil {
		return Provider{}, err
	}
	return f.export(p), nil
}

func (f *Files) export(p *provider) Provider {
	return Provider{Alias: p.alias, Driver: p.driver, Settings: layered(f.base, p.settings)}
}

func (f *Files) findProvider(name string, usedAt value.Pos) (*provider, error) {
	alias, driver, qualified := strings.Cut(name, ":")
	if err := f.unreadableProviders[alias]; err != nil {
		return nil, err
	}
	var known []string
	for _, p := range f.providers {
		switch {
		case p.alias == alias && p.driver == "":
			return nil, p.noDriver()
		case p.alias == alias && (!qualified || p.driver == currentDriverName(driver)):
			return p, nil
		case qualified:
			known = append(known, p.alias+":"+p.driver)
		default:
			known = append(known, p.alias)
		}
	}
	return nil, f.unknown(usedAt, "provider", name, slices.Compact(known))
}

func (p *provider) noDriver() error {
	return value.Errorf(p.pos, "the provider %q names no driver; add a line such as `driver: digitalocean` under it", p.alias)
}

func currentDriverName(name string) string {
	switch name {
	case "digital_ocean", "digital_ocean_v2", "do":
		return "digitalocean"
	}
	return name
}

// loadProviders refuses a malformed provider at once, where a broken profile waits until it is used:
// listing and destroying go over every provider, and would otherwise miss machines.
func (f *Files) loadProviders(entries *value.Map) error {
	for e := range entries.All() {
		first := len(f.providers)
		for _, item := range e.Items() {
			p, err := parseProvider(e.KeyText(), item)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(f.providers[first:], func(other *provider) bool { return other.driver == p.driver }) {
				return value.Errorf(p.pos, "the provider %q lists the driver %q twice; give one of them another alias", p.alias, p.driver)
			}
			if p.driver == "" {
				f.warnings = append(f.warnings, p.noDriver().Error())
			}
			f.providers = append(f.providers, p)
		}
	}
	for _, p := range f.providers {
		if err := f.extendProvider(p); err != nil {
			return err
		}
		f.noteReferences(p.settings)
	}
	return nil
}

func parseProvider(alias string, item value.Entry) (*provider, error) {
	own, ok := item.Value.(*value.Map)
	if !ok {
		return nil, value.Errorf(item.Pos, "the provider %q must be a mapping of settings, not %s; check the indentation", alias, item.Value.TypeName())
	}
	var links struct {
		Driver    string `salt:"driver"`
		OldDriver string `salt:"provider"`
		Extends   string `salt:"extends"`
	}
	if err := value.Decode(own, &links); err != nil {
		return nil, err
	}
	p := &provider{alias: alias, pos: item.Pos, extends: links.Extends, extendsPos: own.Pos("extends"), settings: own}
	if links.Driver == "" {
		links.Driver = links.OldDriver
	}
	p.driver = currentDriverName(links.Driver)
	if p.extends != "" {
		_, inherited, qualified := strings.Cut(p.extends, ":")
		if !qualified {
			return nil, value.Errorf(p.extendsPos, "a provider extends ALIAS:DRIVER; write %s:DRIVER", p.extends)
		}
		if p.driver != "" && p.driver != currentDriverName(inherited) {
			return nil, value.Errorf(p.extendsPos, "the provider %q has the driver %q, so it cannot extend %s", alias, p.driver, p.extends)
		}
		p.driver = currentDriverName(inherited)
	}
	// Under its own name, a vCenter's password would be tried on machines, and a profile's on the vCenter.
	if password, ok := own.Entry("password"); ok && p.driver == "vmware" {
		own.Delete("password")
		password.Key = value.String("vcenter_password")
		own.SetEntry(password)
	}
	dropLinks(own)
	return p, nil
}

func (f *Files) extendProvider(p *provider) error {
	if p.extends == "" {
		return nil
	}
	if p.extending {
		return value.Errorf(p.extendsPos, "the provider %q extends itself, directly or through others; remove one `extends`", p.alias)
	}
	p.extending = true
	parent, err := f.findProvider(p.extends, p.extendsPos)
	if err != nil {
		return err
	}
	if err := f.extendProvider(parent); err != nil {
		return err
	}
	p.settings, p.extends = layered(parent.settings, p.settings), ""
	return nil
}

// dropLinks removes the keys that tie layers together, which are no settings of a machine.
func dropLinks(m *value.Map) {
	for _, name := range []string{"driver", "provider", "profile", "extends"} {
		m.Delete(name)
	}
}
