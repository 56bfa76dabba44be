package value

import (
	"slices"
	"strconv"
	"strings"
)

// Traverse follows a path such as "a:b:0" as Salt's pillar.get does. An empty delimiter means ":".
// A step into a list takes the key from the first mapping that has it, or else is an index.
func Traverse(v Value, path, delimiter string) (Value, bool) {
	if delimiter == "" {
		delimiter = ":"
	}
	for key := range strings.SplitSeq(path, delimiter) {
		var found bool
		if v, found = step(v, key); !found {
			return nil, false
		}
	}
	return v, true
}

func step(v Value, key string) (Value, bool) {
	switch v := v.(type) {
	case *Map:
		if found, ok := v.Get(key); ok {
			return found, true
		}
		// Only numbers, booleans and None can be keys and not be text, and all of them are short.
		if len(key) > 0 && len(key) <= 24 && (len(key) <= len("false") || strings.ContainsAny(key[:1], "+-.0123456789")) {
			switch typed := typeArgument(key).(type) {
			case Int, Float, Bool, None:
				return v.Lookup(typed)
			}
		}
	case *List:
		var wanted Value = String(key)
		index, err := strconv.Atoi(key)
		if err == nil {
			wanted = Int(index)
		}
		for _, item := range v.Items {
			inner, _ := item.(*Map)
			if found, ok := inner.Lookup(wanted); ok {
				return found, true
			}
		}
		if index < 0 {
			index += len(v.Items)
		}
		if err == nil && index >= 0 && index < len(v.Items) {
			return v.Items[index], true
		}
	}
	return nil, false
}

// Contains reports whether the list has an item equal to v.
func (l *List) Contains(v Value) bool {
	return slices.ContainsFunc(l.Items, func(item Value) bool { return Equal(item, v) })
}

// Update is Merge in place. With joinLists, a list gains the items that it lacks instead of being
// replaced. The map takes copies, so it never comes to contain itself.
func (m *Map) Update(over *Map, joinLists bool) { m.absorb(over.Clone(), joinLists) }

func (m *Map) absorb(over *Map, joinLists bool) {
	for _, e := range over.View() {
		if i, ok := m.find(e.Key); ok {
			switch lower := m.entries[i].Value.(type) {
			case *Map:
				if upper, ok := e.Value.(*Map); ok {
					lower.absorb(upper, joinLists)
					e.Value = lower
				}
			case *List:
				if upper, ok := e.Value.(*List); ok && joinLists {
					added := slices.DeleteFunc(upper.Items, lower.Contains)
					e.Value = NewList(slices.Concat(lower.Items, added)...)
				}
			}
		}
		m.SetEntry(e)
	}
}
