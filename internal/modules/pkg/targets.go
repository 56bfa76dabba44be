package pkg

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/value"
)

// target is a package that was asked for.
type target struct {
	name string
	// version is as written: empty, "latest", or conditions.
	version    string
	conditions []condition
	// source is the address of a package file.
	source string
}

const latest = "latest"

func (t target) String() string {
	if t.version == "" || t.version == latest {
		return t.name
	}
	if strings.ContainsAny(t.version[:1], "<>=!") {
		return t.name + t.version
	}
	return t.name + "=" + t.version
}

func listed(targets []target) string {
	var names []string
	for _, t := range targets {
		names = append(names, t.String())
	}
	return strings.Join(names, ", ")
}

func namesOf(targets []target) []string {
	var names []string
	for _, t := range targets {
		names = append(names, t.name)
	}
	return names
}

// request is the ways of naming packages.
type request struct {
	Name    string `salt:"name"`
	Version string `salt:"version"`
	// Packages holds names, and mappings of a name to its version.
	Packages value.Value `salt:"pkgs"`
	// Sources holds mappings of a name to a file.
	Sources value.Value `salt:"sources"`
}

func (r request) targets(have *inventory) ([]target, error) {
	var targets []target
	switch {
	case r.Packages != nil && r.Sources != nil:
		return nil, errors.New(`only one of "pkgs" and "sources" can be used`)
	case r.Packages != nil:
		for _, pair := range pairs(r.Packages) {
			targets = append(targets, target{name: pair[0], version: pair[1]})
		}
	case r.Sources != nil:
		for _, pair := range pairs(r.Sources) {
			if pair[1] == "" {
				return nil, errors.New("each entry of sources must be NAME: FILE")
			}
			targets = append(targets, target{name: pair[0], source: pair[1]})
		}
	default:
		for _, name := range strings.Split(r.Name, ",") {
			targets = append(targets, target{name: strings.TrimSpace(name), version: r.Version})
		}
	}
	for i := range targets {
		t := &targets[i]
		err := checkName(t.name)
		if err == nil && t.version != latest {
			t.conditions, err = parseConditions(t.version)
		}
		if err != nil {
			return nil, err
		}
		t.name = have.canonical(t.name)
	}
	return targets, nil
}

// checkName refuses what would be read as an option, a pattern, or apt's order to remove.
func checkName(name string) error {
	if name == "" || strings.ContainsAny(name[:1], "-~") || strings.HasSuffix(name, "-") || strings.ContainsAny(name, " \t\r\n=*?") {
		return fmt.Errorf("%q is no package name; list several under pkgs, and give a version under version", name)
	}
	return nil
}

// pairs reads a list of names and of NAME: TEXT mappings.
func pairs(list value.Value) [][2]string {
	var all [][2]string
	for _, item := range (value.Entry{Value: list}).Items() {
		mapping, ok := item.Value.(*value.Map)
		if !ok {
			name, _ := item.Text()
			all = append(all, [2]string{name})
		}
		for _, entry := range mapping.View() {
			text, scalar := entry.Text()
			if !scalar && entry.Value != (value.None{}) {
				text = value.Text(entry.Value)
			}
			all = append(all, [2]string{entry.KeyText(), text})
		}
	}
	return all
}

// fitting returns those of the versions that meet every condition of a target.
func (s *system) fitting(t target, versions []string) []string {
	return slices.DeleteFunc(slices.Clone(versions), func(version string) bool {
		return slices.ContainsFunc(t.conditions, func(c condition) bool { return !c.holds(version, s.IgnoreEpoch, s.compare) })
	})
}
