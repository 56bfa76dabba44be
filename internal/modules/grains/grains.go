// Package grains reads and sets a minion's grains.
package grains

import (
	"cmp"
	"context"
	"errors"
	"sort"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/lookup"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions and states.
func Module() execution.Module {
	return execution.Module{
		Functions: []*execution.Function{
			execution.Define("grains.items", "Returns every grain.", items),
			execution.Define("grains.item", "Returns the grains at the given paths.", item),
			execution.Define("grains.get", "Returns the grain at a path such as a:b, or a default.", get),
			execution.Define("grains.fetch", "Is another name for grains.get.", get),
			execution.Define("grains.ls", "Lists the names of the grains.", list),
			execution.Define("grains.has_value", "Says whether there is a grain at a path.", hasValue),
			execution.Define("grains.equals", "Says whether a grain, as text, equals a value.", equals),
			execution.Define("grains.filter_by", "Picks a row of a table by the value of a grain.", filterBy),
			execution.Define("grains.setval", "Sets a top-level grain, and keeps it across restarts.", setValue),
			execution.Define("grains.setvals", "Sets several top-level grains.", setValues),
			execution.DefineWithCode("grains.set", "Sets the grain at a path.", set),
			execution.DefineWithCode("grains.delval", "Sets the grain at a path to None, or removes it.", deleteValue),
			execution.DefineWithCode("grains.delkey", "Removes the grain at a path.", deleteKey),
			execution.Define("grains.append", "Adds to a grain that is a list.", appendValue),
			execution.Define("grains.remove", "Takes a value out of a grain that is a list.", removeValue),
		},
		States: []*execution.State{
			execution.DefineState("grains.present", "Gives a grain a value.", present),
			execution.DefineState("grains.absent", "Sets a grain to None, or removes it.", absent),
			execution.DefineState("grains.exists", "Fails unless a grain exists.", exists),
			execution.DefineState("grains.append", "Adds a value to an existing list.", appended),
			execution.DefineState("grains.list_present", "Keeps values in a list, which it makes if need be.", listPresent),
			execution.DefineState("grains.list_absent", "Keeps values out of a list.", listAbsent),
		},
	}
}

var errSanitize = errors.New("sanitize is not supported; ask for the grains that you want with grains.item")

func items(_ context.Context, host *execution.Host, p struct {
	Sanitize bool `salt:"sanitize"`
}) (value.Value, error) {
	if p.Sanitize {
		return nil, errSanitize
	}
	return host.Grains(), nil
}

func item(_ context.Context, host *execution.Host, p struct{ execution.Rest }) (value.Value, error) {
	if sanitize, ok := p.Kwargs.Get("sanitize"); ok && value.Truthy(sanitize) {
		return nil, errSanitize
	}
	return lookup.Items(host.Grains(), p.Args, p.Kwargs)
}

func get(_ context.Context, host *execution.Host, p struct {
	Key       string      `salt:"key"`
	Default   value.Entry `salt:"default"`
	Delimiter string      `salt:"delimiter"`
	Ordered   bool        `salt:"ordered"` // mappings always keep their order
}) (value.Value, error) {
	return lookup.Get(host.Grains(), p.Key, p.Delimiter, p.Default), nil
}

func list(_ context.Context, host *execution.Host, _ struct{}) (value.Value, error) {
	names := lookup.Keys(host.Grains())
	sort.Slice(names.Items, func(i, j int) bool { return value.Text(names.Items[i]) < value.Text(names.Items[j]) })
	return names, nil
}

func hasValue(_ context.Context, host *execution.Host, p struct {
	Key string `salt:"key"`
}) (value.Value, error) {
	_, found := value.Traverse(host.Grains(), p.Key, "")
	return value.Bool(found), nil
}

func equals(_ context.Context, host *execution.Host, p struct {
	Key   string      `salt:"key"`
	Value value.Entry `salt:"value"`
}) (value.Value, error) {
	return value.Bool(value.Text(lookup.Default(p.Value)) == value.Text(lookup.Get(host.Grains(), p.Key, "", value.Entry{}))), nil
}

func filterBy(_ context.Context, host *execution.Host, p struct {
	Table value.Entry `salt:"lookup_dict"`
	Grain string      `salt:"grain"`
	lookup.Choice
}) (value.Value, error) {
	return p.FilterBy(p.Table, host.Grains(), cmp.Or(p.Grain, "os_family"))
}
