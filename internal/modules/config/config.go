// Package config looks for a setting in the minion's options, then its grains, then its pillar.
package config

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/internal/lookup"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions.
func Module() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.Define("config.get", "Returns what the options, grains or pillar have at a path such as a:b.", get),
		execution.Define("config.option", "Returns a top-level key of the options, grains or pillar.", option),
		execution.Define("config.items", "Returns the minion's options.", items),
	}}
}

// omit says which sources to pass over. The last is the pillar's key master.
type omit struct{ opts, grains, pillar, master bool }

// sources yields each source in order of precedence, loading none before it is reached.
func (o omit) sources(ctx context.Context, host *execution.Host) iter.Seq2[*value.Map, error] {
	return func(yield func(*value.Map, error) bool) {
		if !o.opts && !yield(render.Opts(host), nil) || !o.grains && !yield(host.Grains(), nil) || o.pillar && o.master {
			return
		}
		pillar, err := host.Pillar(ctx)
		if (err != nil || !o.pillar) && !yield(pillar, err) {
			return
		}
		found, _ := pillar.Get("master")
		if master, ok := found.(*value.Map); ok && !o.master {
			yield(master, nil)
		}
	}
}

func get(ctx context.Context, host *execution.Host, p struct {
	Key        string      `salt:"key"`
	Default    value.Entry `salt:"default"`
	Delimiter  string      `salt:"delimiter"`
	Merge      string      `salt:"merge"`
	OmitOpts   bool        `salt:"omit_opts"`
	OmitPillar bool        `salt:"omit_pillar"`
	OmitMaster bool        `salt:"omit_master"`
	OmitGrains bool        `salt:"omit_grains"`
}) (value.Value, error) {
	topKey, _, _ := strings.Cut(p.Key, cmp.Or(p.Delimiter, ":"))
	var layers []value.Value
	for source, err := range (omit{p.OmitOpts, p.OmitGrains, p.OmitPillar, p.OmitMaster}).sources(ctx, host) {
		if err != nil {
			return nil, err
		}
		if found, ok := value.Traverse(source, p.Key, p.Delimiter); ok {
			layers = append(layers, found)
		}
		if _, hides := source.Get(topKey); p.Merge == "" && len(layers) > 0 || p.Merge == "overwrite" && hides {
			break
		}
	}
	if len(layers) == 0 {
		return lookup.Default(p.Default), nil
	}
	merged := mergeDown(layers)
	if text, _ := merged.(value.String); strings.HasPrefix(string(text), "sdb://") {
		return nil, fmt.Errorf("%s is an sdb:// address, which a minion cannot resolve; put the value in pillar", p.Key)
	}
	return merged, nil
}

// mergeDown lays each layer over those after it.
func mergeDown(layers []value.Value) value.Value {
	var merged value.Value
	for _, layer := range slices.Backward(layers) {
		beneath, isMapping := merged.(*value.Map)
		if over, ok := layer.(*value.Map); ok && isMapping {
			layer = value.Merge(beneath, over)
		}
		merged = layer
	}
	return merged
}

func option(ctx context.Context, host *execution.Host, p struct {
	Key        string      `salt:"value"`
	Default    value.Value `salt:"default"`
	OmitOpts   bool        `salt:"omit_opts"`
	OmitGrains bool        `salt:"omit_grains"`
	OmitPillar bool        `salt:"omit_pillar"`
	OmitMaster bool        `salt:"omit_master"`
	OmitAll    bool        `salt:"omit_all"`
	Wildcard   bool        `salt:"wildcard"`
}) (value.Value, error) {
	matched := value.NewMap()
	for source, err := range (omit{p.OmitOpts || p.OmitAll, p.OmitGrains || p.OmitAll, p.OmitPillar || p.OmitAll, p.OmitMaster || p.OmitAll}).sources(ctx, host) {
		if err != nil {
			return nil, err
		}
		if p.Wildcard {
			addMatching(matched, source, p.Key)
		} else if found, ok := source.Get(p.Key); ok {
			return found, nil
		}
	}
	if p.Wildcard && (matched.Len() > 0 || p.Default == nil) {
		return matched, nil
	}
	return cmp.Or[value.Value](p.Default, value.String("")), nil
}

func addMatching(matched, source *value.Map, pattern string) {
	for _, e := range source.View() {
		if _, earlier := matched.Lookup(e.Key); !earlier && glob.Match(pattern, e.KeyText()) {
			matched.SetEntry(e)
		}
	}
}

func items(_ context.Context, host *execution.Host, _ struct{}) (value.Value, error) {
	return render.Opts(host), nil
}
