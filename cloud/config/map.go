package config

import (
	"context"

	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/value"
)

const maxMachines = 10_000

// Map renders a map and returns its machines, in written order within each level. The map is given as text,
// since it may come from another host; file is only its name in positions and errors.
func (f *Files) Map(file string, text []byte, defaults *value.Map) ([]Machine, error) {
	// A render has a time limit of its own.
	document, err := render.StandaloneData(context.Background(), file, string(text))
	if err != nil {
		return nil, err
	}
	listed, err := f.listMachines(file, document)
	if err != nil {
		return nil, err
	}
	machines := make([]Machine, len(listed))
	for i, l := range listed {
		l.request.Defaults = defaults
		if machines[i], err = f.machine(l.request, l.pos); err != nil {
			return nil, err
		}
	}
	if err := sortByLevel(machines); err != nil {
		return nil, err
	}
	return machines, nil
}

// listing is one machine as a map lists it.
type listing struct {
	request Request
	pos     value.Pos
}

func (f *Files) listMachines(file string, document value.Value) ([]listing, error) {
	profiles, ok := document.(*value.Map)
	if !ok && document != (value.None{}) {
		return nil, value.Errorf(value.Pos{File: file, Line: 1}, "a map is made of `PROFILE: [NAME, ...]` entries, but this is %s", document.TypeName())
	}
	var listed []listing
	lines := map[string]int{}
	for group := range profiles.All() {
		if group.KeyText() == "include" {
			return nil, value.Errorf(group.Pos, "a map cannot include another; run each on its own, or join them in one file")
		}
		if _, err := f.findProfile(group.KeyText(), group.Pos); err != nil {
			return nil, err
		}
		_, inList := group.Value.(*value.List)
		for _, item := range group.Items() {
			found, err := listItem(group.KeyText(), item, inList)
			if err != nil {
				return nil, err
			}
			for _, l := range found {
				if line, repeated := lines[l.request.Name]; repeated {
					return nil, value.Errorf(l.pos, "the machine %q is already listed on line %d; keep one of them", l.request.Name, line)
				}
				if len(listed) == maxMachines {
					return nil, value.Errorf(l.pos, "more than the limit of 10,000 machines in one map; split it")
				}
				lines[l.request.Name] = l.pos.Line
				listed = append(listed, l)
			}
		}
	}
	if len(listed) == 0 {
		return nil, value.Errorf(value.Pos{File: file}, "the map lists no machines")
	}
	return listed, nil
}

// listItem reads a bare name, or a mapping of names to their overrides.
func listItem(profile string, item value.Entry, inList bool) ([]listing, error) {
	if name, ok := item.Text(); ok {
		return []listing{{Request{Name: name, Profile: profile}, item.Pos}}, nil
	}
	names, ok := item.Value.(*value.Map)
	if !ok {
		return nil, value.Errorf(item.Pos, "expected a machine's name, found %s", item.Value.TypeName())
	}
	entries := names.Entries()
	// In a list, settings that are not indented past `- web1:` become its siblings, and so machines.
	if inList && len(entries) > 1 && entries[0].Value == (value.None{}) {
		return nil, value.Errorf(entries[1].Pos, "%q would be a machine; to make it a setting of %q, indent it further",
			entries[1].KeyText(), entries[0].KeyText())
	}
	found := make([]listing, len(entries))
	for i, e := range entries {
		overrides, ok := e.Value.(*value.Map)
		if !ok && e.Value != (value.None{}) {
			return nil, value.Errorf(e.Pos, "the settings of the machine %q must be a mapping, not %s; check the indentation", e.KeyText(), e.Value.TypeName())
		}
		found[i] = listing{Request{Name: e.KeyText(), Profile: profile, Overrides: overrides}, e.Pos}
	}
	return found, nil
}
