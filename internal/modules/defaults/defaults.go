// Package defaults reads and merges a formula's default values.
package defaults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/lookup"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions.
func Module() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.Define("defaults.get", "Returns FORMULA:PATH from the formula's defaults.yaml or defaults.json.", get),
		execution.Define("defaults.merge", "Merges one mapping into another.", merge),
		execution.Define("defaults.update", "Lays each value of a mapping over the same defaults.", update),
		execution.Define("defaults.deepcopy", "Returns a copy that shares nothing with the original.", deepCopy),
	}}
}

func get(ctx context.Context, host *execution.Host, p struct {
	Key     string      `salt:"key"`
	Default value.Entry `salt:"default"`
}) (value.Value, error) {
	formula, path, _ := strings.Cut(p.Key, ":")
	for _, format := range []string{"yaml", "json"} {
		name := formula + "/defaults." + format
		text, err := render.Read(ctx, host.Files, cmp.Or(host.Env, "base"), name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		data, err := render.Data(ctx, host, name, text, format, nil)
		if err != nil || path == "" {
			return data, err
		}
		return lookup.Get(data, path, "", p.Default), nil
	}
	if p.Default.Value == nil {
		return nil, fmt.Errorf("there is no %s/defaults.yaml or defaults.json", formula)
	}
	return p.Default.Value, nil
}

// manner holds the last arguments of merge and update.
type manner struct {
	MergeLists  *bool `salt:"merge_lists"`
	InPlace     *bool `salt:"in_place"`
	ConvertNone *bool `salt:"convert_none"`
}

func (m manner) mapping(name string, v value.Value) (*value.Map, error) {
	if v == (value.None{}) && *cmp.Or(m.ConvertNone, new(true)) {
		return value.NewMap(), nil
	}
	return lookup.Mapping(name, v)
}

// operands returns the mapping to change and the other one.
func (m manner) operands(dest value.Value, name string, other value.Value) (into, from *value.Map, err error) {
	if *cmp.Or(m.InPlace, new(true)) {
		into, err = lookup.Mapping("dest", dest)
	} else {
		into, err = m.mapping("dest", value.Clone(dest))
	}
	if err == nil {
		from, err = m.mapping(name, other)
	}
	return into, from, err
}

func merge(_ context.Context, _ *execution.Host, p struct {
	Dest   value.Entry `salt:"dest"`
	Source value.Entry `salt:"src"`
	manner
}) (value.Value, error) {
	into, from, err := p.operands(p.Dest.Value, "src", p.Source.Value)
	if err != nil {
		return nil, err
	}
	into.Update(from, *cmp.Or(p.MergeLists, new(false)))
	return into, nil
}

func update(_ context.Context, _ *execution.Host, p struct {
	Dest     value.Entry `salt:"dest"`
	Defaults value.Entry `salt:"defaults"`
	manner
}) (value.Value, error) {
	nodes, defaults, err := p.operands(p.Dest.Value, "defaults", p.Defaults.Value)
	if err != nil {
		return nil, err
	}
	for _, node := range nodes.Entries() {
		own, err := p.mapping("each value of dest", node.Value)
		if err != nil {
			return nil, err
		}
		merged := defaults.Clone()
		merged.Update(own, *cmp.Or(p.MergeLists, new(true)))
		node.Value = merged
		nodes.SetEntry(node)
	}
	return nodes, nil
}

func deepCopy(_ context.Context, _ *execution.Host, p struct {
	Source value.Value `salt:"source"` // decoding copies it
}) (value.Value, error) {
	return p.Source, nil
}
