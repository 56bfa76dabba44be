// Package library holds the filters, tests and global functions of Jinja and of Salt. Each is one
// function and one row of a table. None reads a file or the network, or starts a process.
package library

import (
	"fmt"
	"slices"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/value"
)

type (
	call = python.Call
	rows = []*python.Builtin
)

func def(signature string, run func(*call) value.Value) *python.Builtin {
	return python.Def(signature, run)
}

var filterIndex, testIndex, globalIndex python.Index

// Filters returns every filter.
func Filters() python.Table {
	return filterIndex.Of(func() rows {
		return slices.Concat(textFilters(), numberFilters(), listFilters(), htmlFilters(), serialFilters(),
			saltTextFilters(), saltDataFilters(), combiningFilters(), hashFilters(), addressFilters())
	})
}

// Tests returns every test.
func Tests() python.Table { return testIndex.Of(tests) }

// Globals returns every global function.
func Globals() python.Table { return globalIndex.Of(globals) }

// Global returns a global function, or nil.
func Global(name string) value.Value {
	if builtin := Globals()[name]; builtin != nil {
		return &python.Bound{Builtin: builtin, Name: name}
	}
	return nil
}

// Filter applies a filter.
func Filter(rt *python.Runtime, name string, subject value.Value, args python.Args) value.Value {
	if filter := Filters()[name]; filter != nil {
		return filter.Apply(rt, name, subject, args)
	}
	panic(python.Fail(python.NotDefined, "%s", MissingFilter(name)))
}

// MissingFilter says why there is no filter of a name.
func MissingFilter(name string) string {
	switch name {
	case "dns_check", "file_hashsum", "get_uid", "http_query", "is_bin_file", "is_empty", "is_text_file", "list_files", "which":
		return fmt.Sprintf("Salt's filter %q needs the host or the network, and is not available here", name)
	case "json_query":
		return fmt.Sprintf("Salt's filter %q is not supported; use traverse, selectattr and map", name)
	}
	return fmt.Sprintf("there is no filter %.100q%s", name, python.DidYouMean(name, Filters().Names()))
}

// MissingTest says that there is no test of a name.
func MissingTest(name string) string {
	return fmt.Sprintf("there is no test %.100q%s", name, python.DidYouMean(name, Tests().Names()))
}

// Test applies a test.
func Test(rt *python.Runtime, name string, subject value.Value, args python.Args) bool {
	test := Tests()[name]
	if test == nil {
		panic(python.Fail(python.NotDefined, "%s", MissingTest(name)))
	}
	return python.Truthy(test.Apply(rt, name, subject, args))
}

// onText makes a filter of a function of the subject's printed form.
func onText(change func(string) string) func(*call) value.Value {
	return func(c *call) value.Value { return value.String(change(c.Str(c.Self))) }
}

// predicate makes a filter or a test of a function of the subject.
func predicate(holds func(value.Value) bool) func(*call) value.Value {
	return func(c *call) value.Value { return value.Bool(holds(c.Self)) }
}

func self(c *call) value.Value { return c.Self }

func generator(c *call, items []value.Value) value.Value { return c.Sequence(python.Generator, items) }

func positional(values ...value.Value) python.Args { return python.Args{Positional: values} }
