// Package slsutil holds helpers for templates: merging, rendering and looking about the state tree.
package slsutil

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/lookup"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions.
func Module() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.Define("slsutil.update", "Merges one mapping into another, in place.", update),
		execution.Define("slsutil.merge", "Returns two mappings merged.", merge),
		execution.Define("slsutil.merge_all", "Returns a list of mappings merged.", mergeAll),
		execution.Define("slsutil.renderer", "Renders a file or text as an SLS would be.", renderer),
		execution.Define("slsutil.serialize", "Writes a value as JSON or YAML.", serialize),
		execution.Define("slsutil.deserialize", "Reads JSON or YAML.", deserialize),
		execution.Define("slsutil.boolstr", "Returns one text for a true value and another for a false one.", boolText),
		execution.Define("slsutil.banner", "Returns a comment that says a file is managed.", banner),
		execution.Define("slsutil.file_exists", "Says whether the state tree has a file.", exists(true, false)),
		execution.Define("slsutil.dir_exists", "Says whether the state tree has a folder.", exists(false, true)),
		execution.Define("slsutil.path_exists", "Says whether the state tree has a file or a folder.", exists(true, true)),
		execution.Define("slsutil.findup", "Finds a file in a folder of the state tree or the nearest one above it.", findUp),
	}}
}

func update(_ context.Context, _ *execution.Host, p struct {
	Dest       value.Entry `salt:"dest"`
	Update     value.Entry `salt:"upd"`
	Recursive  *bool       `salt:"recursive_update"`
	MergeLists bool        `salt:"merge_lists"`
}) (value.Value, error) {
	into, err := lookup.Mapping("dest", p.Dest.Value)
	if err != nil {
		return nil, err
	}
	how := manner{MergeLists: p.MergeLists}
	if !*cmp.Or(p.Recursive, new(true)) {
		how.Strategy = "overwrite"
	}
	return into, how.into(into, "upd", p.Update.Value)
}

// manner says how to merge.
type manner struct {
	Strategy   string `salt:"strategy"`
	Renderer   string `salt:"renderer"`
	MergeLists bool   `salt:"merge_lists"`
}

func (m manner) into(merged *value.Map, name string, argument value.Value) error {
	over, err := lookup.Mapping(name, argument)
	if err != nil {
		return err
	}
	switch {
	case m.Strategy == "aggregate" || strings.Contains(m.Renderer, "yamlex"):
		return errors.New("the strategy aggregate, which yamlex uses, is not supported; use recurse, overwrite or list")
	case m.Strategy == "overwrite":
		for _, e := range over.Clone().View() {
			merged.SetEntry(e)
		}
	case m.Strategy == "list":
		for _, e := range merged.Entries() {
			if other, ok := over.Lookup(e.Key); ok {
				merged.SetEntry(value.Entry{Key: e.Key, Value: value.NewList(e.Value, other)})
			}
		}
	case slices.Contains([]string{"", "smart", "recurse", "none"}, m.Strategy):
		merged.Update(over, m.MergeLists && m.Strategy != "none")
	default:
		return fmt.Errorf("there is no strategy %q; use recurse, overwrite or list", m.Strategy)
	}
	return nil
}

func merge(_ context.Context, _ *execution.Host, p struct {
	A value.Value `salt:"obj_a"`
	B value.Entry `salt:"obj_b"`
	manner
}) (value.Value, error) {
	merged, err := lookup.Mapping("obj_a", p.A)
	if err != nil {
		return nil, err
	}
	return merged, p.into(merged, "obj_b", p.B.Value)
}

func mergeAll(_ context.Context, _ *execution.Host, p struct {
	All value.Entry `salt:"lst"`
	manner
}) (value.Value, error) {
	merged := value.NewMap()
	for _, item := range p.All.Items() {
		if err := p.into(merged, "each item of lst", item.Value); err != nil {
			return nil, err
		}
	}
	return merged, nil
}

func boolText(_ context.Context, _ *execution.Host, p struct {
	Value value.Entry `salt:"value"`
	True  value.Entry `salt:"true"`
	False value.Entry `salt:"false"`
}) (value.Value, error) {
	if value.Truthy(lookup.Default(p.Value)) {
		return cmp.Or[value.Value](p.True.Value, value.String("true")), nil
	}
	return cmp.Or[value.Value](p.False.Value, value.String("false")), nil
}
