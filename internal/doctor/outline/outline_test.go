package outline_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/internal/doctor/outline"
	"github.com/natron-fleet/natron/internal/jinja"
	"github.com/natron-fleet/natron/internal/jinja/syntax"
	"github.com/natron-fleet/natron/value"
)

// paths lists the way to every node.
func paths(n *outline.Node, above string) (all []string) {
	for _, child := range n.Children {
		path := above + "/" + child.Key + "=" + child.Text
		all = append(append(all, path), paths(child, path)...)
	}
	return all
}

// template draws states whose IDs, functions and arguments stand in branches, with any control of white space.
func template(t *rapid.T) string {
	count := 0
	word := func() string { count++; return fmt.Sprint("w", count) }
	var several func(one func() string, depth int) string
	several = func(one func() string, depth int) (text string) {
		for range rapid.IntRange(1, 2).Draw(t, "count") {
			tag := func(words string) string {
				return "\n" + rapid.SampledFrom([]string{"{%", "{%-", "   {%-", "  {%"}).Draw(t, "start") + " " + words + " %}"
			}
			switch kind := rapid.IntRange(0, 4).Draw(t, "kind"); {
			case depth > 1 || kind > 1:
				text += one()
			case kind == 0:
				text += tag("if a") + several(one, depth+1) + tag("else") + several(one, depth+1) + tag("endif")
			default:
				text += one() + tag("if b") + several(one, depth+1) + tag("endif")
			}
		}
		return text
	}
	argument := func() string {
		return "\n    - " + word() + ": " + rapid.SampledFrom([]string{
			"x", "'a: b'", "x # note", "[p, q]", "|-\n        not: key", "{% if a %}p{% else %}q{% endif %}", "{{ 'p' if b else 'q' }}", "\n      - k: v",
		}).Draw(t, "value")
	}
	function := func() string { return "\n  " + word() + ".f:" + several(argument, 1) }
	return several(func() string { return "\n" + word() + ":" + several(function, 1) }, 0) + "\n"
}

func TestTheOutlineHoldsEveryRenderWithEachKeyInItsPlace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := template(t)
		tree, problem := syntax.Parse(text, syntax.Options{})
		if problem != nil {
			t.Fatal(problem)
		}
		outlined := paths(outline.Read(tree, nil).Root, "")
		for choice := range 4 {
			vars := value.NewMap()
			vars.Set("a", value.Bool(choice&1 != 0))
			vars.Set("b", value.Bool(choice&2 != 0))
			rendered, err := new(jinja.Environment).Render(t.Context(), "t", text, vars)
			if err != nil {
				t.Fatal(err)
			}
			data, err := value.ParseYAML("t", []byte(rendered))
			if err != nil {
				t.Fatal(err, text)
			}
			for _, path := range paths(outline.FromValue(data), "") {
				if !slices.Contains(outlined, path) {
					t.Fatalf("the outline lacks %s:\n%s\n%s", path, text, strings.Join(outlined, "\n"))
				}
			}
		}
		// Each word is written once, so it has one place.
		parents := map[string]string{}
		for _, path := range outlined {
			cut := strings.LastIndexByte(path, '/')
			if key, _, _ := strings.Cut(path[cut+1:], "="); strings.HasPrefix(key, "w") {
				if parent, seen := parents[key]; seen && parent != path[:cut] {
					t.Fatalf("%s is under both %s and %s:\n%s", key, parent, path[:cut], text)
				}
				parents[key] = path[:cut]
			}
		}
	})
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"a:\n  b.c:\n    - - - d: |\n{{ x }}", "-\n- ''\n: {{ salt.a.b(*c) }}", "{% macro m(a=1) %}{% for a, b in c %}&x\n{% endfor %}{% endmacro %}",
		strings.Repeat("- ", 500) + "a", "a: {{ {}.get(1) }}{{ {'a': 1}[b] }}\n \t#", strings.Repeat("{% set a = a ~ a ~ 'x' %}", 99) + "{{ a }}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		tree, problem := syntax.Parse(text, syntax.Options{})
		if problem != nil {
			return
		}
		root, lines := outline.Read(tree, nil).Root, strings.Count(tree.Source, "\n")+1
		root.Entry("t")
		if stray := root.Find(func(n *outline.Node) bool { return n != root && (n.Line < 1 || n.Line > lines) }); stray != nil {
			t.Errorf("a node is on line %d of %d", stray.Line, lines)
		}
	})
}
