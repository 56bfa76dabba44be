package config

import "github.com/natron-fleet/natron/value"

// Profile names a profile and the provider that it uses.
type Profile struct {
	// Provider is the alias. It and Driver are empty if Err is set.
	Name, Provider, Driver string
	// Err says why no machine can be made from the profile as it stands.
	Err error
}

type profile struct {
	entry     value.Entry
	settings  *value.Map // with its parents' merged in; nil until resolved, and if err is set
	err       error
	resolving bool
}

// Profiles returns every profile, usable or not, in written order.
func (f *Files) Profiles() []Profile {
	profiles := make([]Profile, len(f.order))
	for i, name := range f.order {
		m, err := f.Machine(Request{Name: "any", Profile: name})
		profiles[i] = Profile{Name: name, Provider: m.Provider, Driver: m.Driver, Err: err}
	}
	return profiles
}

func (f *Files) loadProfiles(entries *value.Map) {
	for e := range entries.All() {
		f.profiles[e.KeyText()] = &profile{entry: e}
		f.order = append(f.order, e.KeyText())
	}
	for _, name := range f.order {
		if own, err := f.findProfile(name, value.Pos{}); err == nil {
			f.noteReferences(own)
		}
	}
}

// findProfile returns a profile's settings. Load has called it for every profile, so later calls only read.
func (f *Files) findProfile(name string, usedAt value.Pos) (*value.Map, error) {
	p, ok := f.profiles[name]
	switch {
	case f.unreadableProfiles[name] != nil:
		return nil, f.unreadableProfiles[name]
	case !ok:
		return nil, f.unknown(usedAt, "profile", name, f.order)
	case p.settings != nil || p.err != nil:
	case p.resolving:
		return nil, value.Errorf(usedAt, "the profile %q extends itself, directly or through others; remove one `extends`", name)
	default:
		p.resolving = true
		p.settings, p.err = f.extendProfile(p.entry)
	}
	return p.settings, p.err
}

func (f *Files) extendProfile(e value.Entry) (*value.Map, error) {
	own, ok := e.Value.(*value.Map)
	if !ok {
		return nil, value.Errorf(e.Pos, "the profile %q must be a mapping of settings, not %s; check the indentation", e.KeyText(), e.Value.TypeName())
	}
	var links struct {
		Extends string `salt:"extends"`
	}
	if err := value.Decode(own, &links); err != nil {
		return nil, err
	}
	if links.Extends == "" {
		return own, nil
	}
	parent, err := f.findProfile(links.Extends, own.Pos("extends"))
	if err != nil {
		return nil, err
	}
	return layered(parent, own), nil
}
