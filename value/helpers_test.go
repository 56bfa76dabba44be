package value

import (
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// The same cases on every run; a flag on the command line still overrides these.
	for name, setting := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, setting); err != nil {
			panic(err)
		}
	}
	m.Run()
}

func parse(t *testing.T, text string) Value {
	t.Helper()
	v, err := ParseYAML("f", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func parseMap(t *testing.T, text string) *Map {
	t.Helper()
	return parse(t, text).(*Map)
}

// wantRepr compares by Repr, which unlike Equal tells 1 from 1.0 and True, and minds the order.
func wantRepr(t *testing.T, v Value, want string) {
	t.Helper()
	if got := Repr(v); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func wantError(t *testing.T, err error, start string, parts ...string) {
	t.Helper()
	if err == nil || !strings.HasPrefix(err.Error(), start) {
		t.Fatalf("got the error %v, want one that starts with %q", err, start)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error %q does not mention %q", err, part)
		}
	}
}

func awkwardText() *rapid.Generator[string] {
	pieces := []string{
		"a", " ", "  ", "\n", "\r", "\t", ": ", ":", " #", "#", "- ", "-", "? ", "'", `"`, `\`, ",", "[", "]", "{", "}", "|", ">", "&", "*", "!",
		"%", "---", "...", "<<", "=", "~", "yes", "null", "0", "0644", "1.0", "1e3", "_", "2024-03-01", "é", "😀", "\u0085", "\u00a0",
		"“", "”", "– ", "\u2028", "\ufeff", "\x00", "\x1b", strings.Repeat("word ", 17), strings.Repeat("x", 125),
	}
	joined := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 8), func(p []string) string { return strings.Join(p, "") })
	return rapid.OneOf(joined, joined, rapid.String())
}

func texts() *rapid.Generator[Value] {
	return rapid.Map(awkwardText(), func(s string) Value { return String(s) })
}

func jsonScalars() *rapid.Generator[Value] {
	return rapid.OneOf(texts(), texts(), rapid.SampledFrom([]Value{None{}, Bool(true), Bool(false)}),
		rapid.Map(rapid.Int64(), func(n int64) Value { return Int(n) }),
		rapid.Map(rapid.Float64(), func(f float64) Value { return Float(f) }))
}

func anyValue() *rapid.Generator[Value] {
	scalars := rapid.OneOf(jsonScalars(), jsonScalars(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) Value { return String(b) }))
	return trees(scalars, scalars, 3)
}

func trees(keys, leaves *rapid.Generator[Value], depth int) *rapid.Generator[Value] {
	if depth == 0 {
		return leaves
	}
	children := rapid.SliceOfN(trees(keys, leaves, depth-1), 0, 4)
	return rapid.OneOf(leaves, rapid.Map(children, func(items []Value) Value { return NewList(items...) }),
		rapid.Custom(func(t *rapid.T) Value {
			m := NewMap()
			for _, child := range children.Draw(t, "values") {
				m.SetEntry(Entry{Key: keys.Draw(t, "key"), Value: child})
			}
			return m
		}))
}
