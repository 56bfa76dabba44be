package value

import "slices"

// Clone returns a deep copy of v.
func Clone(v Value) Value {
	switch v := v.(type) {
	case *List:
		items := make([]Value, len(v.Items))
		for i, item := range v.Items {
			items[i] = Clone(item)
		}
		return &List{Items: items, origins: slices.Clone(v.origins)}
	case *Map:
		return v.Clone()
	}
	return v
}

// Clone returns a deep copy of the map. It is never nil.
func (m *Map) Clone() *Map {
	clone := &Map{entries: m.Entries()}
	for i := range clone.entries {
		clone.entries[i].Value = Clone(clone.entries[i].Value)
	}
	clone.buildIndex()
	return clone
}

// Merge lays over on top of base: mappings merge at every depth, and lists and scalars replace.
// The result shares nothing with either, and each entry has the position of the one that won.
func Merge(base, over *Map) *Map {
	merged := base.Clone()
	merged.mergeFrom(over)
	return merged
}

func (m *Map) mergeFrom(over *Map) {
	for e := range over.All() {
		beneath, _ := m.Lookup(e.Key)
		lower, lowerIsMap := beneath.(*Map)
		if upper, ok := e.Value.(*Map); ok && lowerIsMap {
			lower.mergeFrom(upper)
			e.Value = lower
		} else {
			e.Value = Clone(e.Value)
		}
		m.SetEntry(e)
	}
}
