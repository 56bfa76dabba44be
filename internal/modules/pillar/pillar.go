// Package pillar reads a minion's pillar.
package pillar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/lookup"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions.
func Module() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.Define("pillar.get", "Returns the pillar's value at a path such as a:b, or a default.", get),
		execution.Define("pillar.fetch", "Is another name for pillar.get.", get),
		execution.Define("pillar.items", "Returns the whole pillar, or the given paths.", items),
		execution.Define("pillar.data", "Is another name for pillar.items.", items),
		execution.Define("pillar.item", "Returns the pillar's values at the given paths.", item),
		execution.Define("pillar.raw", "Returns the job's pillar, or one top-level key.", raw),
		execution.Define("pillar.keys", "Lists the keys of the mapping at a path.", keys),
		execution.Define("pillar.ls", "Lists the pillar's top-level keys.", list),
		execution.Define("pillar.obfuscate", "Returns the pillar with each value replaced by its type.", obfuscate),
		execution.Define("pillar.filter_by", "Picks a row of a table by a value in the pillar.", filterBy),
	}}
}

// settings are the minion's options that these functions follow.
type settings struct {
	RaiseOnMissing bool `salt:"pillar_raise_on_missing"`
	MergeLists     bool `salt:"pillar_merge_lists"`
	EnvFromSaltEnv bool `salt:"pillarenv_from_saltenv"`
}

// source names another pillar than the job's.
type source struct {
	PillarEnv string `salt:"pillarenv"`
	SaltEnv   string `salt:"saltenv"`
}

// settingsOf reads the options once a job, since templates call pillar.get in loops.
func settingsOf(host *execution.Host) (*settings, error) {
	kept := execution.Remembered[*settings](host.Memo)
	if *kept == nil {
		var read settings
		if err := value.Decode(host.Options, &read); err != nil {
			return nil, err
		}
		*kept = &read
	}
	return *kept, nil
}

func (s source) load(ctx context.Context, host *execution.Host) (*value.Map, error) {
	configured, err := settingsOf(host)
	if err != nil {
		return nil, err
	}
	env := s.PillarEnv
	if configured.EnvFromSaltEnv {
		env = cmp.Or(env, s.SaltEnv)
	}
	if env != "" {
		return host.PillarOf(ctx, env)
	}
	return host.Pillar(ctx)
}

func get(ctx context.Context, host *execution.Host, p struct {
	Key        string      `salt:"key"`
	Default    value.Entry `salt:"default"`
	Merge      bool        `salt:"merge"`
	MergeLists *bool       `salt:"merge_nested_lists"`
	Delimiter  string      `salt:"delimiter"`
	source
}) (value.Value, error) {
	configured, err := settingsOf(host)
	if err != nil {
		return nil, err
	}
	pillar, err := p.load(ctx, host)
	if err != nil {
		return nil, err
	}
	found, ok := value.Traverse(pillar, p.Key, p.Delimiter)
	switch {
	case !ok && p.Default.Value == nil && configured.RaiseOnMissing:
		return nil, notFound(p.Key)
	case !ok && p.Merge:
		return value.Clone(lookup.Default(p.Default)), nil
	case !ok:
		return lookup.Default(p.Default), nil
	case p.Merge:
		return overDefault(p.Default.Value, found, *cmp.Or(p.MergeLists, &configured.MergeLists)), nil
	}
	return found, nil
}

func notFound(key string) error { return fmt.Errorf("the pillar has no key %q", key) }

// overDefault merges two mappings or two lists. Anything else replaces the default.
func overDefault(fallback, found value.Value, joinLists bool) value.Value {
	switch merged := value.Clone(fallback).(type) {
	case *value.Map:
		if over, ok := found.(*value.Map); ok {
			merged.Update(over, joinLists)
			return merged
		}
	case *value.List:
		if over, ok := found.(*value.List); ok {
			return value.NewList(append(merged.Items, slices.DeleteFunc(slices.Clone(over.Items), merged.Contains)...)...)
		}
	}
	return found
}

type paths struct{ execution.Rest }

func (p paths) load(ctx context.Context, host *execution.Host) (*value.Map, error) {
	var options struct {
		source
		Override  *value.Map `salt:"pillar"`
		Encrypted string     `salt:"pillar_enc"`
	}
	if err := value.Decode(p.Kwargs, &options); err != nil {
		return nil, err
	}
	if options.Encrypted != "" {
		return nil, errors.New("pillar_enc is not supported")
	}
	pillar, err := options.load(ctx, host)
	if err == nil && options.Override != nil {
		pillar = value.Merge(pillar, options.Override)
	}
	return pillar, err
}

func (p paths) selected(ctx context.Context, host *execution.Host) (*value.Map, error) {
	pillar, err := p.load(ctx, host)
	if err != nil || len(p.Args) == 0 {
		return pillar, err
	}
	return lookup.Items(pillar, p.Args, p.Kwargs)
}

func items(ctx context.Context, host *execution.Host, p paths) (value.Value, error) {
	return p.selected(ctx, host)
}

func item(ctx context.Context, host *execution.Host, p paths) (value.Value, error) {
	if len(p.Args) == 0 {
		return value.NewMap(), nil
	}
	return p.selected(ctx, host)
}

func list(ctx context.Context, host *execution.Host, p paths) (value.Value, error) {
	pillar, err := p.selected(ctx, host)
	return lookup.Keys(pillar), err
}

func obfuscate(ctx context.Context, host *execution.Host, p paths) (value.Value, error) {
	pillar, err := p.selected(ctx, host)
	return typesOf(pillar), err
}

func typesOf(v value.Value) value.Value {
	switch v := v.(type) {
	case *value.Map:
		types := value.NewMap()
		for _, e := range v.View() {
			types.SetEntry(value.Entry{Key: e.Key, Value: typesOf(e.Value)})
		}
		return types
	case *value.List:
		types := value.NewList()
		for _, item := range v.Items {
			types.Items = append(types.Items, typesOf(item))
		}
		return types
	case value.Int:
		return value.String("<int>")
	case value.Float:
		return value.String("<float>")
	case value.Bool:
		return value.String("<bool>")
	case value.None:
		return value.String("<NoneType>")
	}
	return value.String("<str>")
}

func raw(ctx context.Context, host *execution.Host, p struct {
	Key string `salt:"key"`
}) (value.Value, error) {
	pillar, err := host.Pillar(ctx)
	if err != nil || p.Key == "" {
		return pillar, err
	}
	found, _ := pillar.Get(p.Key)
	return cmp.Or[value.Value](found, value.NewMap()), nil
}

func keys(ctx context.Context, host *execution.Host, p struct {
	Key       string `salt:"key"`
	Delimiter string `salt:"delimiter"`
}) (value.Value, error) {
	pillar, err := host.Pillar(ctx)
	if err != nil {
		return nil, err
	}
	found, ok := value.Traverse(pillar, p.Key, p.Delimiter)
	if !ok {
		return nil, notFound(p.Key)
	}
	mapping, err := lookup.Mapping(p.Key, found)
	return lookup.Keys(mapping), err
}

func filterBy(ctx context.Context, host *execution.Host, p struct {
	Table value.Entry `salt:"lookup_dict"`
	Path  string      `salt:"pillar"`
	lookup.Choice
}) (value.Value, error) {
	pillar, err := host.Pillar(ctx)
	if err != nil {
		return nil, err
	}
	return p.FilterBy(p.Table, pillar, p.Path)
}
