// Package lookup holds the ways of reading and making a mapping that execution functions share.
// Results are parts of the mapping and not copies, as templates written for Salt expect.
package lookup

import (
	"cmp"
	"errors"
	"slices"

	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/value"
)

// Default returns the argument named default, which is empty text if it was left out.
func Default(argument value.Entry) value.Value {
	return cmp.Or[value.Value](argument.Value, value.String(""))
}

// Get returns what is at a path, or else the default.
func Get(data value.Value, path, delimiter string, fallback value.Entry) value.Value {
	if found, ok := value.Traverse(data, path, delimiter); ok {
		return found
	}
	return Default(fallback)
}

// Items returns what is at each path, by path. It takes default and delimiter from keywords.
func Items(data *value.Map, paths []value.Value, keywords *value.Map) (*value.Map, error) {
	var options struct {
		Default   value.Entry `salt:"default"`
		Delimiter string      `salt:"delimiter"`
	}
	if err := value.Decode(keywords, &options); err != nil {
		return nil, err
	}
	found := value.NewMap()
	for _, path := range paths {
		found.Set(value.Text(path), Get(data, value.Text(path), options.Delimiter, options.Default))
	}
	return found, nil
}

// Keys lists a mapping's keys in order.
func Keys(data *value.Map) *value.List {
	keys := value.NewList()
	for _, e := range data.View() {
		keys.Items = append(keys.Items, e.Key)
	}
	return keys
}

// Mapping returns an argument that must be a mapping, without copying it.
func Mapping(name string, argument value.Value) (*value.Map, error) {
	mapping, ok := argument.(*value.Map)
	if !ok {
		return nil, errors.New(name + " must be a mapping, not " + cmp.Or[value.Value](argument, value.None{}).TypeName())
	}
	return mapping, nil
}

// Choice holds the last arguments of filter_by.
type Choice struct {
	Merge   value.Entry `salt:"merge"`
	Default value.Entry `salt:"default"`
	Base    value.Entry `salt:"base"`
}

// FilterBy picks from a table the first row whose key, a glob, fits what data has at path, or else the
// default row. It lays that over the base row, and Merge over both.
func (c Choice) FilterBy(lookupDict value.Entry, data *value.Map, path string) (value.Value, error) {
	table, err := Mapping("lookup_dict", lookupDict.Value)
	if err != nil {
		return nil, err
	}
	wanted, _ := value.Traverse(data, path, "")
	row := firstFit(table, wanted)
	if row == (value.None{}) {
		row = Row(table, cmp.Or[value.Value](c.Default.Value, value.String("default")))
	}
	if c.Base.Value != nil && value.Truthy(c.Base.Value) {
		base := Row(table, c.Base.Value)
		if beneath, isMapping := base.(*value.Map); row == (value.None{}) {
			row = base
		} else if isMapping {
			chosen, err := Mapping("with base, the chosen row", row)
			if err != nil {
				return nil, err
			}
			row = value.Merge(beneath, chosen)
		}
	}
	return Overlay(row, c.Merge.Value, false)
}

func firstFit(table *value.Map, wanted value.Value) value.Value {
	candidates := []value.Value{wanted}
	if list, ok := wanted.(*value.List); ok {
		candidates = list.Items
	} else if wanted == nil {
		candidates = nil
	}
	for _, candidate := range candidates {
		for _, row := range table.View() {
			if glob.Match(value.Text(row.Key), value.Text(candidate)) {
				if row.Value != (value.None{}) {
					return row.Value
				}
				break
			}
		}
	}
	return value.None{}
}

// Row returns what a table has for a key, or None.
func Row(table *value.Map, key value.Value) value.Value {
	found, _ := table.Lookup(key)
	return cmp.Or[value.Value](found, value.None{})
}

// Overlay merges filter_by's argument merge, if there is one, into the chosen row itself.
func Overlay(row, merge value.Value, joinLists bool) (value.Value, error) {
	if merge == nil || !value.Truthy(merge) {
		return row, nil
	}
	over, err := Mapping("merge", merge)
	if err != nil || row == (value.None{}) {
		return merge, err
	}
	into, err := Mapping("with merge, the chosen row", row)
	if err != nil {
		return nil, err
	}
	into.Update(over, joinLists)
	return into, nil
}

// Texts returns a mapping of names and texts, which are given in turn.
func Texts(pairs ...string) *value.Map {
	m := value.NewMap()
	for pair := range slices.Chunk(pairs, 2) {
		m.Set(pair[0], value.String(pair[1]))
	}
	return m
}
