package python

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/natron-fleet/natron/value"
)

// Attribute is of.name: a method or attribute if there is one, and otherwise an item.
func (rt *Runtime) Attribute(of value.Value, name string) value.Value {
	if found := rt.OwnAttribute(of, name); found != nil {
		return found
	}
	if m, ok := of.(*value.Map); ok {
		if found, ok := m.Get(name); ok {
			return found
		}
	}
	return Missing(of, value.String(name))
}

// OwnAttribute returns a method or attribute, or nil. It does not look among a mapping's keys.
func (rt *Runtime) OwnAttribute(of value.Value, name string) value.Value {
	switch of := of.(type) {
	case *Undefined:
		Need(of)
	case Object:
		return of.Attribute(rt, name)
	case *Bound:
		if of.Name == "dict" && name == "fromkeys" {
			return rt.OwnAttribute(rt.Dict(), name)
		}
	case *Sequence:
		if i := slices.Index(of.Fields, name); i >= 0 {
			return of.Items[i]
		}
	}
	if method := Methods(of)[name]; method != nil {
		return &Bound{method, name, of}
	}
	return nil
}

// Item is of[key]: an item if there is one, and otherwise a method or attribute.
func (rt *Runtime) Item(of, key value.Value) value.Value {
	if m, ok := of.(*value.Map); ok && (IsHashable(key) || isBlank(key)) {
		if found, ok := m.Lookup(rt.Key(key)); ok {
			return found
		}
	} else if index, ok := AsInt(key); ok {
		if found := itemAt(of, index); found != nil {
			return found
		}
	}
	if name, ok := AsText(key); ok {
		return rt.Attribute(of, name)
	}
	if Need(of); IsUndefined(key) {
		return key
	}
	return Missing(of, key)
}

func itemAt(of value.Value, index int64) value.Value {
	if text, ok := AsText(of); ok {
		if i, ok := position(index, utf8.RuneCountInString(text)); ok {
			return value.String(strings.Clone(Substring(text, i, i+1)))
		}
	} else if items, ok := indexable(of); ok {
		if i, ok := position(index, len(items)); ok {
			return items[i]
		}
	}
	return nil
}

// position resolves an index that may count from the end.
func position(index int64, length int) (int, bool) {
	if index < 0 {
		index += int64(length)
	}
	return int(index), index >= 0 && index < int64(length)
}

func indexable(v value.Value) ([]value.Value, bool) {
	if list, ok := v.(*value.List); ok {
		return list.Items, true
	}
	if IsSequence(v, Tuple, Range) {
		return v.(*Sequence).Items, true
	}
	return nil, false
}

// Missing returns the undefined value for an attribute or item that is not there.
func Missing(of, key value.Value) value.Value { return &Undefined{Holds: of, key: key} }

func whyMissing(of, key value.Value) string {
	subject := of.TypeName()
	if IsNone(of) {
		subject = "None"
	}
	name, isName := AsText(key)
	if index, isIndex := AsInt(key); isIndex {
		return fmt.Sprintf("%s has no item %d", subject, index)
	} else if !isName {
		return fmt.Sprintf("%s has no item whose key is %s", subject, key.TypeName())
	}
	known, what := Methods(of).Names(), "attribute or method"
	if m, ok := of.(*value.Map); ok {
		if modern, isOld := strings.CutPrefix(name, "iter"); isOld && slices.Contains(known, modern) {
			return fmt.Sprintf("a mapping has no method %q in Python 3; use %q", name, modern)
		}
		what = "key or method"
		for _, e := range m.View() {
			known = append(known, e.KeyText())
		}
	}
	return fmt.Sprintf("%s has no %s %.100q%s", subject, what, name, DidYouMean(name, known))
}

// IsIterable reports whether v has items.
func IsIterable(v value.Value) bool {
	switch v.(type) {
	case *value.List, *value.Map, *Sequence, value.String, Markup:
		return true
	}
	return isBlank(v)
}

// Items returns what a loop over v would see. The caller must not change the slice.
func (rt *Runtime) Items(v value.Value) (items []value.Value) {
	switch v := v.(type) {
	case *value.List:
		return v.Items
	case *Sequence:
		if items = v.Items; v.Kind == Generator {
			v.Items = nil
		}
		return items
	case *value.Map:
		for _, e := range v.View() {
			items = rt.Append(items, e.Key)
		}
		return items
	}
	text, ok := AsText(v)
	if !ok && !isBlank(v) {
		panic(Mismatch("what is looped over", "a list, a mapping or text", v))
	}
	rt.Spend(Times(utf8.RuneCountInString(text), ItemSize+8))
	for text != "" {
		_, size := utf8.DecodeRuneInString(text)
		items, text = append(items, value.String(text[:size])), text[size:]
	}
	return items
}

// Length is len(v).
func Length(v value.Value) (int, bool) {
	switch v := v.(type) {
	case *value.List:
		return len(v.Items), true
	case *Sequence:
		return len(v.Items), true
	case *value.Map:
		return v.Len(), true
	}
	text, ok := AsText(v)
	return utf8.RuneCountInString(text), ok || isBlank(v)
}

// SetItem is m[key] = v.
func (rt *Runtime) SetItem(m *value.Map, key, v value.Value) {
	rt.Tick()
	rt.Spend(EntrySize)
	m.SetEntry(value.Entry{Key: rt.Key(key), Value: v})
}

// Update is m.update(from), where from is a mapping or holds pairs.
func (rt *Runtime) Update(m *value.Map, from value.Value) {
	if other, ok := from.(*value.Map); ok {
		rt.Spend(Times(other.Len(), EntrySize))
		for _, e := range other.View() {
			m.SetEntry(e)
		}
		return
	}
	if !IsIterable(from) {
		panic(Mismatch("what a mapping is filled from", "a mapping or a list of pairs", from))
	}
	for _, item := range rt.Items(from) {
		pair := rt.Unpack(item, 2)
		rt.SetItem(m, pair[0], pair[1])
	}
}

// Unpack returns the items of v, of which there must be count.
func (rt *Runtime) Unpack(v value.Value, count int) []value.Value {
	if !IsIterable(v) {
		Need(v)
		panic(Failf("cannot unpack %s into %d values", v.TypeName(), count))
	}
	items := rt.Items(v)
	if len(items) != count {
		panic(Failf("cannot unpack %s of length %d into %d values; for a mapping's pairs, use .items()", v.TypeName(), len(items), count))
	}
	return items
}

// Pairs is m.items().
func (rt *Runtime) Pairs(m *value.Map) []value.Value {
	rt.Spend(Times(m.Len(), ItemSize))
	pairs := make([]value.Value, 0, m.Len())
	for _, e := range m.View() {
		pairs = append(pairs, rt.Tuple(e.Key, e.Value))
	}
	return pairs
}
