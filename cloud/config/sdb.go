package config

import (
	"path/filepath"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
)

type sdbProfile struct {
	driver string
	pos    value.Pos
}

// reference is one use of sdb:// in the configuration. The file is a base name, so that a worker whose
// folder is elsewhere recognises settings that the master merged.
type reference struct{ file, setting, uri string }

// ResolveSDB returns a copy of settings in which each value sdb://PROFILE/VARIABLE is that variable's
// text, or None if it is unset. A reference to an undeclared profile stays as it is.
//
// Only the references that these files hold are resolved, each in the setting where they hold it. One
// from a map or a request stays literal, so that it cannot copy a credential into a grain or a script.
func (f *Files) ResolveSDB(settings *value.Map, getenv func(string) (string, bool)) (*value.Map, error) {
	resolved := settings.Clone()
	_, err := rewriteReferences(value.Entry{Value: resolved}, "", func(ref reference, at value.Pos) (value.Value, error) {
		name, variable, _ := strings.Cut(strings.TrimPrefix(ref.uri, "sdb://"), "/")
		profile, declared := f.sdb[name]
		if !declared || variable == "" || !f.references[ref] {
			return value.String(ref.uri), nil
		}
		if profile.driver != "env" {
			return nil, value.Errorf(at, "the sdb profile %q (%s) has the driver %q, and only env is supported; pass the value in an environment variable",
				name, profile.pos, profile.driver)
		}
		if text, set := getenv(variable); set {
			return value.String(text), nil
		}
		return value.None{}, nil
	})
	if err != nil {
		return nil, err
	}
	return resolved, nil
}

// takeSDBProfiles moves the sdb profiles out of a file's settings.
func (f *Files) takeSDBProfiles(file *value.Map) {
	for _, e := range file.Entries() {
		if driver, ok := settings.SDBDriver(e); ok {
			f.sdb[e.KeyText()] = sdbProfile{driver, e.Pos}
			file.Delete(e.KeyText())
		}
	}
}

func (f *Files) noteReferences(layer *value.Map) {
	_, _ = rewriteReferences(value.Entry{Value: layer}, "", func(ref reference, _ value.Pos) (value.Value, error) {
		f.references[ref] = true
		return value.String(ref.uri), nil
	})
}

// rewriteReferences replaces, in place, each sdb:// text under e, and returns e's new value.
func rewriteReferences(e value.Entry, setting string, replace func(reference, value.Pos) (value.Value, error)) (value.Value, error) {
	var err error
	switch v := e.Value.(type) {
	case value.String:
		if strings.HasPrefix(string(v), "sdb://") {
			return replace(reference{filepath.Base(e.Pos.File), setting, string(v)}, e.Pos)
		}
	case *value.List:
		for i, item := range v.Items {
			// An item's own position does not cross the bus, so the list's stands for it.
			if v.Items[i], err = rewriteReferences(value.Entry{Value: item, Pos: e.Pos}, setting, replace); err != nil {
				return nil, err
			}
		}
	case *value.Map:
		for _, inner := range v.Entries() {
			if inner.Value, err = rewriteReferences(inner, setting+strconv.Quote(inner.KeyText()), replace); err != nil {
				return nil, err
			}
			v.SetEntry(inner)
		}
	}
	return e.Value, nil
}
