package output

import (
	"cmp"
	"slices"

	"github.com/natron-fleet/natron/value"
)

// sortedEntries orders keys by size if all are whole numbers, and otherwise as text.
func sortedEntries(m *value.Map) []value.Entry {
	entries := m.Entries()
	asText := slices.ContainsFunc(entries, func(e value.Entry) bool {
		_, whole := e.Key.(value.Int)
		return !whole
	})
	slices.SortStableFunc(entries, func(a, b value.Entry) int {
		if asText {
			return cmp.Compare(value.Text(a.Key), value.Text(b.Key))
		}
		return cmp.Compare(a.Key.(value.Int), b.Key.(value.Int))
	})
	return entries
}
