package value

import (
	"cmp"
	"sort"
)

// SortKeys returns a copy of v with every map in the order of its keys: whole numbers by size, and
// then the rest as text.
func SortKeys(v Value) Value {
	switch v := v.(type) {
	case *List:
		sorted := NewList()
		for _, item := range v.Items {
			sorted.Items = append(sorted.Items, SortKeys(item))
		}
		return sorted
	case *Map:
		sorted, entries := NewMap(), v.Entries()
		sort.SliceStable(entries, func(i, j int) bool { return compareKeys(entries[i], entries[j]) < 0 })
		for _, e := range entries {
			e.Value = SortKeys(e.Value)
			sorted.SetEntry(e)
		}
		return sorted
	}
	return v
}

func compareKeys(a, b Entry) int {
	first, firstIsWhole := a.Key.(Int)
	second, secondIsWhole := b.Key.(Int)
	switch {
	case firstIsWhole && secondIsWhole:
		return cmp.Compare(first, second)
	case firstIsWhole:
		return -1
	case secondIsWhole:
		return 1
	}
	return cmp.Compare(Text(a.Key), Text(b.Key))
}
