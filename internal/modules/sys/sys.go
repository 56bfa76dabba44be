// Package sys lists and describes the minion's functions.
package sys

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions.
func Module() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.Define("sys.doc", "Describes functions, chosen by name, module or glob.", describe(functions)),
		execution.Define("sys.state_doc", "Describes state functions, chosen by name, module or glob.", describe(states)),
		execution.Define("sys.list_functions", "Lists functions, chosen by module or glob.", list(functions)),
		execution.Define("sys.list_state_functions", "Lists state functions, chosen by module or glob.", list(states)),
		execution.Define("sys.list_modules", "Lists the modules that have functions.", listModules(functions)),
		execution.Define("sys.list_state_modules", "Lists the modules that have state functions.", listModules(states)),
		execution.Define("sys.reload_modules", "Succeeds, since every job starts afresh.", func(context.Context, *execution.Host, struct{}) (value.Value, error) {
			return value.Bool(true), nil
		}),
	}}
}

// catalogue returns the manual entries of one kind of function, by name.
type catalogue func(*execution.Table) map[string]entry

type entry struct {
	doc        string
	parameters func() []string
}

func functions(table *execution.Table) map[string]entry {
	entries := map[string]entry{}
	for name, function := range table.Functions() {
		entries[name] = entry{function.Doc, function.Parameters}
	}
	return entries
}

func states(table *execution.Table) map[string]entry {
	entries := map[string]entry{}
	for name, state := range table.States() {
		entries[name] = entry{state.Doc, state.Parameters}
	}
	return entries
}

type patterns struct{ execution.Rest }

func moduleOf(name string) string {
	module, _, _ := strings.Cut(name, ".")
	return module
}

// choose returns the sorted names that a pattern fits, whole or by module. No pattern means all.
func (p patterns) choose(entries map[string]entry) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), func(name string) bool {
		return len(p.Args) > 0 && !slices.ContainsFunc(p.Args, func(arg value.Value) bool {
			pattern := strings.TrimSuffix(value.Text(arg), ".")
			return glob.Match(pattern, name) || glob.Match(pattern, moduleOf(name))
		})
	})
}

type lister = func(context.Context, *execution.Host, patterns) (value.Value, error)

func list(of catalogue) lister {
	return func(_ context.Context, host *execution.Host, p patterns) (value.Value, error) {
		return value.Strings(p.choose(of(host.Table))), nil
	}
}

func listModules(of catalogue) lister {
	return func(_ context.Context, host *execution.Host, p patterns) (value.Value, error) {
		names := p.choose(of(host.Table))
		for i := range names {
			names[i] = moduleOf(names[i])
		}
		return value.Strings(slices.Compact(names)), nil
	}
}

func describe(of catalogue) lister {
	return func(_ context.Context, host *execution.Host, p patterns) (value.Value, error) {
		entries, docs := of(host.Table), value.NewMap()
		for _, name := range p.choose(entries) {
			text := entries[name].doc
			if parameters := entries[name].parameters(); len(parameters) > 0 {
				text += "\nArguments: " + strings.Join(parameters, ", ")
			}
			docs.Set(name, value.String(text))
		}
		return docs, nil
	}
}
