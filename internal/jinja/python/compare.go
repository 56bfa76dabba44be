package python

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/natron-fleet/natron/value"
)

// Truthy is bool(v).
func Truthy(v value.Value) bool {
	switch v := v.(type) {
	case value.None, value.Bool, value.Int, value.Float, value.String, *value.List, *value.Map:
		return value.Truthy(v)
	case Markup:
		return v != ""
	case *Sequence:
		return len(v.Items) > 0 || v.Kind == Generator
	}
	return !isBlank(v)
}

// Equal is a == b.
func (rt *Runtime) Equal(a, b value.Value) bool { return rt.equal(a, b, 0) }

func (rt *Runtime) equal(a, b value.Value, depth int) bool {
	if x, y := isBlank(a), isBlank(b); x || y {
		return x == y
	}
	switch a := a.(type) {
	case value.String, Markup:
		x, _ := AsText(a)
		y, ok := AsText(b)
		rt.Tick()
		return ok && x == y
	case *value.List:
		b, ok := b.(*value.List)
		return ok && (a == b || rt.equalItems(a.Items, b.Items, rt.Descend(depth)))
	case *value.Map:
		b, ok := b.(*value.Map)
		return ok && (a == b || rt.equalDicts(a, b, rt.Descend(depth)))
	case *Sequence:
		b, ok := b.(*Sequence)
		if ok && isSetLike(a) && isSetLike(b) {
			return len(a.Items) == len(b.Items) && rt.isSubset(a, b)
		}
		return ok && (a == b || (a.Kind == b.Kind && IsSequence(a, Tuple, Range) && rt.equalItems(a.Items, b.Items, rt.Descend(depth))))
	}
	return value.Equal(a, b)
}

func (rt *Runtime) equalItems(a, b []value.Value, depth int) bool {
	return slices.EqualFunc(a, b, func(x, y value.Value) bool { return rt.equal(x, y, depth) })
}

func (rt *Runtime) equalDicts(a, b *value.Map, depth int) bool {
	if a.Len() != b.Len() {
		return false
	}
	for _, e := range a.View() {
		if other, ok := b.Lookup(e.Key); !ok || !rt.equal(e.Value, other, depth) {
			return false
		}
	}
	return true
}

// Compare applies a comparison operator, `in` or `not in`.
func (rt *Runtime) Compare(operator string, a, b value.Value) bool {
	switch operator {
	case "==", "!=":
		return rt.Equal(a, b) == (operator == "==")
	case "in", "not in":
		return rt.Contains(b, a) == (operator == "in")
	case ">", ">=":
		a, b = b, a
	}
	orEqual := len(operator) == 2
	if isSetLike(a) && isSetLike(b) {
		return rt.isSubset(a, b) && (orEqual || !rt.isSubset(b, a))
	}
	order := rt.order(a, b, 0)
	return order < 0 || (order == 0 && orEqual)
}

// Order is negative if a < b, and zero if they are equal. With a NaN on either side it is positive.
func (rt *Runtime) Order(a, b value.Value) int { return rt.order(a, b, 0) }

func (rt *Runtime) order(a, b value.Value, depth int) int {
	if x, ok := AsText(a); ok {
		if y, ok := AsText(b); ok {
			return strings.Compare(x, y)
		}
	}
	if order, ok := orderNumbers(a, b); ok {
		return order
	}
	if !sameSequenceType(a, b) {
		Need(a, b)
		panic(Failf("cannot put %s and %s in order; convert one with the int or string filter", a.TypeName(), b.TypeName()))
	}
	x, y := rt.Items(a), rt.Items(b)
	depth = rt.Descend(depth)
	for i := range min(len(x), len(y)) {
		if !rt.equal(x[i], y[i], depth) {
			return rt.order(x[i], y[i], depth)
		}
	}
	return cmp.Compare(len(x), len(y))
}

func sameSequenceType(a, b value.Value) bool {
	return (IsList(a) && IsList(b)) || (IsSequence(a, Tuple) && IsSequence(b, Tuple))
}

// orderNumbers is exact even where a float cannot hold the whole number that it is compared with.
func orderNumbers(a, b value.Value) (int, bool) {
	x, aIsNumber := AsFloat(a)
	y, bIsNumber := AsFloat(b)
	i, aIsWhole := AsInt(a)
	j, bIsWhole := AsInt(b)
	switch {
	case !aIsNumber || !bIsNumber:
		return 0, false
	case aIsWhole && bIsWhole:
		return cmp.Compare(i, j), true
	case math.IsNaN(x) || math.IsNaN(y):
		return 1, true
	case x != y || aIsWhole == bIsWhole:
		return cmp.Compare(x, y), true
	case x == 1<<63 && aIsWhole:
		return -1, true
	case x == 1<<63:
		return 1, true
	case aIsWhole:
		return cmp.Compare(i, int64(y)), true
	}
	return cmp.Compare(int64(x), j), true
}

// Contains is item in container.
func (rt *Runtime) Contains(container, item value.Value) bool {
	switch container := container.(type) {
	case *value.Map:
		_, found := container.Lookup(rt.Key(item))
		return found
	case *value.List:
		return rt.IndexOf(container.Items, item) >= 0
	case *Sequence:
		return rt.IndexOf(container.Items, item) >= 0
	case Object:
		name, ok := AsText(rt.Key(item))
		return ok && !IsUndefined(container.Attribute(rt, name))
	}
	text, ok := AsText(container)
	if !ok && !isBlank(container) {
		panic(Mismatch("what follows `in`", "a list, a mapping or text", container))
	}
	part, isText := AsText(item)
	if ok && !isText {
		panic(Mismatch("what is looked for in text", "text", item))
	}
	return ok && strings.Contains(text, part)
}

// IndexOf returns the position of the first item equal to wanted, or -1.
func (rt *Runtime) IndexOf(items []value.Value, wanted value.Value) int {
	return slices.IndexFunc(items, func(item value.Value) bool {
		rt.Tick()
		return rt.Equal(item, wanted)
	})
}

// Sorted returns the items in the order of their keys, keeping equal ones in place. Key may be nil.
func (rt *Runtime) Sorted(items []value.Value, key func(value.Value) value.Value, reverse bool) []value.Value {
	type keyed struct {
		key   value.Value
		index int
	}
	sorted := rt.Append(nil, items...)
	rt.Afford(Times(len(items), ItemSize))
	keys := make([]keyed, len(items))
	for i, item := range items {
		if keys[i] = (keyed{item, i}); key != nil {
			keys[i].key = key(item)
		}
	}
	sort.Slice(keys, func(i, j int) bool {
		a, b := keys[i], keys[j]
		if rt.Tick(); reverse {
			a.key, b.key = b.key, a.key
		}
		return cmp.Or(rt.Order(a.key, b.key), a.index-b.index) < 0
	})
	for i, k := range keys {
		sorted[i] = items[k.index]
	}
	return sorted
}
