package jinja

import (
	"slices"

	"github.com/natron-fleet/natron/internal/jinja/library"
	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/internal/jinja/syntax"
	"github.com/natron-fleet/natron/value"
)

// Section is one kind of thing that templates can use.
type Section struct {
	Title string
	Names []string
	// Signatures show the parameters. Names that mean the same share one, joined by |.
	Signatures []string
}

// Reference lists the tags, filters, tests, global functions and methods, for generating the manual.
func Reference() []Section {
	return []Section{
		{"Tags", syntax.TagNames(), syntax.TagNames()},
		section("Filters", library.Filters()),
		section("Tests", library.Tests()),
		section("Global functions", library.Globals()),
		section("Methods of text", python.Methods(value.String(""))),
		section("Methods of lists", python.Methods(value.NewList())),
		section("Methods of mappings", python.Methods(value.NewMap())),
		section("Methods of tuples", python.Methods(&python.Sequence{Kind: python.Tuple})),
		section("Methods of sets", python.Methods(&python.Sequence{Kind: python.Set})),
	}
}

func section(title string, table python.Table) Section {
	s := Section{Title: title, Names: table.Names()}
	for _, builtin := range table {
		s.Signatures = append(s.Signatures, builtin.Signature)
	}
	slices.Sort(s.Signatures)
	s.Signatures = slices.Compact(s.Signatures)
	return s
}
