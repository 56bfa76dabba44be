package value

import (
	"cmp"
	"iter"
	"slices"
)

// Entry is one key of a Map with its value.
type Entry struct {
	Key, Value Value
	Pos        Pos

	keySpelling, valueSpelling spelling
}

// KeyText returns the key as the user wrote it: 007 stays "007".
func (e Entry) KeyText() string { return e.keySpelling.text(e.Key) }

// Text returns the value as the user wrote it: 22.10 stays "22.10".
// It reports false for None, a list and a mapping.
func (e Entry) Text() (string, bool) {
	switch e.Value.(type) {
	case String, Int, Float, Bool:
		return e.valueSpelling.text(e.Value), true
	}
	return "", false
}

// Items reads a value that may be one item or a list of them. None has no items.
// An item whose own position is unknown takes the entry's.
func (e Entry) Items() []Entry {
	switch v := e.Value.(type) {
	case None, nil:
		return nil
	case *List:
		items := v.Entries()
		for i := range items {
			items[i].Pos = cmp.Or(items[i].Pos, e.Pos)
		}
		return items
	}
	return []Entry{e}
}

// Map is a mapping that keeps the order in which its keys were first set. Keys are scalars and compare
// as in Python, where 1, 1.0 and True are one key. A nil *Map reads as empty.
type Map struct {
	entries []Entry // a deleted one has a nil Key until the next compaction
	deleted int
	index   map[Value]int // nil while scanning is quicker
	onMiss  func(key Value)
}

const largestUnindexedMap = 8

// NewMap returns an empty map.
func NewMap() *Map { return &Map{} }

// Len returns the number of entries.
func (m *Map) Len() int {
	if m == nil {
		return 0
	}
	return len(m.entries) - m.deleted
}

// Get returns the value of a text key.
func (m *Map) Get(key string) (Value, bool) { return m.Lookup(String(key)) }

// Lookup returns the value of a key of any type.
func (m *Map) Lookup(key Value) (Value, bool) {
	if i, ok := m.find(key); ok {
		return m.entries[i].Value, true
	}
	if m != nil && m.onMiss != nil {
		m.onMiss(key)
	}
	return nil, false
}

// OnMiss reports each read that an absent key would have changed: Get and Lookup report the key that
// they do not find, and whatever reads or copies the whole map reports nil. A copy reports nothing.
func (m *Map) OnMiss(report func(key Value)) { m.onMiss = report }

// Entry returns the whole entry of a text key.
func (m *Map) Entry(key string) (Entry, bool) {
	if i, ok := m.find(String(key)); ok {
		return m.entries[i], true
	}
	return Entry{}, false
}

// Pos returns where a key was written, or zero.
func (m *Map) Pos(key string) Pos {
	entry, _ := m.Entry(key)
	return entry.Pos
}

// Set sets a text key to a value that came from no file.
func (m *Map) Set(key string, v Value) { m.SetEntry(Entry{Key: String(key), Value: v}) }

// Branch returns the mapping at a text key. If anything else or nothing is there, it sets an empty one.
func (m *Map) Branch(key string) *Map {
	found, _ := m.Get(key)
	branch, ok := found.(*Map)
	if !ok {
		branch = NewMap()
		m.Set(key, branch)
	}
	return branch
}

// SetEntry adds an entry at the end, or replaces the one with an equal key in its place.
func (m *Map) SetEntry(e Entry) {
	if i, ok := m.find(e.Key); ok {
		e.Key = m.entries[i].Key
		m.entries[i] = e
		return
	}
	m.entries = append(m.entries, e)
	if m.index != nil {
		m.index[canonical(e.Key)] = len(m.entries) - 1
	} else if len(m.entries) > largestUnindexedMap {
		m.buildIndex()
	}
}

// Delete removes a text key, if it is there.
func (m *Map) Delete(key string) { m.Remove(String(key)) }

// Remove removes a key of any type, if it is there.
func (m *Map) Remove(key Value) {
	i, ok := m.find(key)
	if !ok {
		return
	}
	delete(m.index, canonical(key))
	m.entries[i] = Entry{}
	if m.deleted++; m.deleted > len(m.entries)/2 {
		m.entries, m.deleted = m.Entries(), 0
		m.buildIndex()
	}
}

// Entries returns a copy of the entries in order, so the map may be changed while they are read.
func (m *Map) Entries() []Entry {
	return slices.AppendSeq(make([]Entry, 0, m.Len()), m.All())
}

// View returns the entries in order, and copies them only if some have been deleted. Neither they nor
// the map may change while they are read. The minion is built without inlining, so there a loop over
// View takes less time and code than one over All.
func (m *Map) View() []Entry {
	switch {
	case m == nil:
		return nil
	case m.deleted > 0 || m.onMiss != nil:
		return m.Entries()
	}
	return slices.Clip(m.entries)
}

// All yields the entries in order without copying them. The map must not change meanwhile.
func (m *Map) All() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		if m == nil {
			return
		}
		if m.onMiss != nil {
			m.onMiss(nil)
		}
		for _, e := range m.entries {
			if e.Key != nil && !yield(e) {
				return
			}
		}
	}
}

func (m *Map) find(key Value) (int, bool) {
	if m == nil {
		return 0, false
	}
	key = canonical(key)
	if m.index != nil {
		i, ok := m.index[key]
		return i, ok
	}
	for i := range m.entries {
		if canonical(m.entries[i].Key) == key {
			return i, true
		}
	}
	return 0, false
}

func (m *Map) buildIndex() {
	m.index = nil
	if len(m.entries) <= largestUnindexedMap {
		return
	}
	m.index = make(map[Value]int, len(m.entries))
	for i, e := range m.entries {
		if e.Key != nil {
			m.index[canonical(e.Key)] = i
		}
	}
}
