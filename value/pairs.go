package value

// Pair returns the entry for a text key.
func Pair(key string, v Value) Entry { return Entry{Key: String(key), Value: v} }

// MapOf returns a mapping of these entries, in order.
func MapOf(entries ...Entry) *Map {
	m := NewMap()
	for _, entry := range entries {
		m.SetEntry(entry)
	}
	return m
}
