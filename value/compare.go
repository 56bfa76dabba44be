package value

import (
	"math"
	"slices"
)

// Truthy reports whether Python would take v as true.
func Truthy(v Value) bool {
	switch v := v.(type) {
	case Bool:
		return bool(v)
	case Int:
		return v != 0
	case Float:
		return v != 0
	case String:
		return v != ""
	case *List:
		return len(v.Items) > 0
	case *Map:
		return v.Len() > 0
	}
	return false
}

// Equal is Python's ==: 1, 1.0 and True are equal, and the order of a map does not count.
func Equal(a, b Value) bool {
	switch a := a.(type) {
	case *List:
		b, ok := b.(*List)
		return ok && slices.EqualFunc(a.Items, b.Items, Equal)
	case *Map:
		b, ok := b.(*Map)
		if !ok || a.Len() != b.Len() {
			return false
		}
		for _, e := range a.View() {
			if other, ok := b.Lookup(e.Key); !ok || !Equal(e.Value, other) {
				return false
			}
		}
		return true
	}
	return canonical(a) == canonical(b)
}

// canonical returns the form in which scalars that Python finds equal are also equal in Go.
func canonical(v Value) Value {
	switch v := v.(type) {
	case Bool:
		if v {
			return Int(1)
		}
		return Int(0)
	case Float:
		if f := float64(v); f == math.Trunc(f) && f >= -(1<<63) && f < 1<<63 {
			return Int(f)
		}
	}
	return v
}
