package output

import (
	"slices"
	"sort"

	"github.com/natron-fleet/natron/value"
)

// sortedEntries orders keys by size if all are whole numbers, and otherwise as text.
func sortedEntries(m *value.Map) []value.Entry {
	entries := m.Entries()
	asText := slices.ContainsFunc(entries, func(e value.Entry) bool {
		_, whole := e.Key.(value.Int)
		return !whole
	})
	sort.SliceStable(entries, func(i, j int) bool {
		a, b := entries[i].Key, entries[j].Key
		if asText {
			return value.Text(a) < value.Text(b)
		}
		return a.(value.Int) < b.(value.Int)
	})
	return entries
}
