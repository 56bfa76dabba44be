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
	merged.Update(over, false)
	return merged
}
