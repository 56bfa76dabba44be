package python

import "github.com/natron-fleet/natron/value"

// IsHashable reports whether Python's Hashable takes in v, which does not look at what v holds.
func IsHashable(v value.Value) bool {
	return !IsList(v) && !IsDict(v) && !IsUndefined(v) && !IsSequence(v, Set, DictKeys, DictItems)
}

// Key returns the form in which v is a key of a mapping. Equal tuples share one.
func (rt *Runtime) Key(v value.Value) value.Value { return rt.key(v, 0) }

func (rt *Runtime) key(v value.Value, depth int) value.Value {
	switch v := v.(type) {
	case value.String, value.Int:
	case Markup:
		return value.String(v)
	case *Sequence:
		if v.Kind == Tuple {
			return rt.internTuple(v, rt.Descend(depth))
		}
	}
	if !IsHashable(v) && !isBlank(v) {
		panic(Mismatch("a key", "text, a number or a tuple", v))
	}
	return v
}

func (rt *Runtime) internTuple(tuple *Sequence, depth int) value.Value {
	for _, item := range tuple.Items {
		rt.key(item, depth)
	}
	text := rt.Repr(tuple)
	if rt.tuples == nil {
		rt.tuples = map[string]*Sequence{}
	}
	if rt.tuples[text] == nil {
		rt.Pin(2*int64(len(text)) + EntrySize)
		rt.tuples[text] = tuple
	}
	return rt.tuples[text]
}
