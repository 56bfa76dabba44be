package value

import (
	"math"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func TestMapBehavesLikeAnOrderedListOfPairs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, order, values := NewMap(), []string{}, map[string]Value{}
		for step := range rapid.IntRange(1, 150).Draw(t, "steps") {
			key := strconv.Itoa(rapid.IntRange(0, 24).Draw(t, "key"))
			if rapid.IntRange(0, 2).Draw(t, "action") == 0 {
				m.Delete(key)
				delete(values, key)
				order = slices.DeleteFunc(order, func(k string) bool { return k == key })
			} else {
				m.Set(key, Int(step))
				if !slices.Contains(order, key) {
					order = append(order, key)
				}
				values[key] = Int(step)
			}
			if got, _ := m.Get(key); got != values[key] || m.Len() != len(order) {
				t.Fatalf("after step %d, %s is %v in %s; want %v", step, key, got, Repr(m), values)
			}
		}
		if !slices.Equal(m.View(), m.Entries()) {
			t.Fatalf("the view is %v, and the entries are %v", m.View(), m.Entries())
		}
		for i, e := range m.Entries() {
			if got, _ := m.Get(order[i]); e.Key != String(order[i]) || got != values[order[i]] {
				t.Fatalf("got %s, want the order %v and values %v", Repr(m), order, values)
			}
		}
	})
}

func TestNumbersThatPythonFindsEqualAreOneKey(t *testing.T) {
	for _, padding := range []int{0, 50} {
		m := NewMap()
		for i := range padding {
			m.Set(strconv.Itoa(i+2), None{})
		}
		for i, key := range []Value{Int(1), Float(1), Bool(true), String("1"), Float(1.5), None{}} {
			m.SetEntry(Entry{Key: key, Value: Int(i)})
		}
		if v, _ := m.Lookup(Float(1)); v != Int(2) || m.Len() != padding+4 || m.Entries()[padding].Key != Int(1) {
			t.Errorf("got %s", Repr(m))
		}
	}
}

func TestNilMapReadsAsEmpty(t *testing.T) {
	var m *Map
	m.Delete("a")
	if _, found := m.Get("a"); found || m.Len() != 0 || m.Pos("a") != (Pos{}) || Truthy(m) || !Equal(m, NewMap()) {
		t.Error("a nil map is not empty")
	}
	wantRepr(t, Merge(m, m), "{}")
}

func TestLargeMapCanBeEmptiedWhileReadingIt(t *testing.T) {
	m := NewMap()
	for i := range 100_000 {
		m.Set(strconv.Itoa(i), Int(i))
	}
	for _, e := range m.Entries()[1:] {
		m.Delete(e.KeyText())
	}
	wantRepr(t, m, "{'0': 0}")
}

func TestMergeIsDeepAndKeepsTheWinnersPosition(t *testing.T) {
	base := parseMap(t, "a: {x: 1, y: [1, 2]}\nb: {z: 1}\nc: 1\nd: [{k: 1}]")
	over := parseMap(t, "\n\n\n\na: {y: [3], w: {v: 1}}\nb: ~\nc: {n: 1}")
	before := Repr(base) + Repr(over)
	merged := Merge(base, over)
	wantRepr(t, merged, "{'a': {'x': 1, 'y': [3], 'w': {'v': 1}}, 'b': None, 'c': {'n': 1}, 'd': [{'k': 1}]}")
	a, _ := merged.Get("a")
	if x, y := a.(*Map).Pos("x").Line, a.(*Map).Pos("y").Line; x != 1 || y != 5 {
		t.Errorf("x is from line %d and y from %d, want 1 and 5", x, y)
	}
	scribble(merged)
	if after := Repr(base) + Repr(over); after != before {
		t.Errorf("changing the result changed the inputs to %s", after)
	}
}

func scribble(v Value) {
	switch v := v.(type) {
	case *List:
		for i, item := range v.Items {
			scribble(item)
			v.Items[i] = None{}
		}
	case *Map:
		for _, e := range v.Entries() {
			scribble(e.Value)
		}
		v.Set("scribbled", None{})
	}
}

func TestEqualAndTruthyFollowPython(t *testing.T) {
	for pair, want := range map[string]bool{
		"[1, 1.0]": true, "[0, no]": true, "[1, '1']": false, "[~, 0]": false, "[.nan, .nan]": false,
		"[{a: 1, b: 2}, {b: 2, a: 1}]": true, "[{a: ~}, {b: ~}]": false, "[[1, 2], [2, 1]]": false, "[[], {}]": false,
		"[9007199254740993, 9007199254740992.0]": false,
	} {
		if items := parse(t, pair).(*List).Items; Equal(items[0], items[1]) != want {
			t.Errorf("Equal of %s is not %v", pair, want)
		}
	}
	for list, want := range map[string]bool{"[~, no, 0, 0.0, '', [], {}]": false, "[yes, -1, 0.1, '0', [~], {a: ~}]": true} {
		for _, v := range parse(t, list).(*List).Items {
			if Truthy(v) != want {
				t.Errorf("Truthy(%s) is not %v", Repr(v), want)
			}
		}
	}
}

func TestReprIsPythons(t *testing.T) {
	wantRepr(t, NewList(Float(1e15), Float(1e16), Float(1e-4), Float(1e-5), Float(math.Copysign(0, -1)), Float(math.Inf(-1))),
		"[1000000000000000.0, 1e+16, 0.0001, 1e-05, -0.0, -inf]")
	wantRepr(t, Strings([]string{"it's", `'"`, "a\\\n\x1b", "é\u00a0\u200b😀", "\xff"}),
		`["it's", '\'"', 'a\\\n\x1b', 'é\xa0\u200b😀', '\xff']`)
	if got := Text(String("it's")); got != "it's" {
		t.Errorf("Text quoted a string: %s", got)
	}
}
