package python

import (
	"math"
	"strings"
	"unsafe"

	"github.com/natron-fleet/natron/value"
)

// Rough sizes in bytes.
const (
	ItemSize  = 24  // a list's slot, and the box of the scalar in it
	EntrySize = 128 // a mapping's entry, and its place in the index
	headSize  = 48  // an empty list or mapping
)

// ledger bounds the memory that a render holds at one time. A plain total of all it ever allocated
// would refuse a template that builds a long text piece by piece, so when the total passes the limit,
// what is still reachable is measured and the rest is forgiven.
type ledger struct {
	open     int64 // spent by statements that are still running, whose temporaries no root holds
	settled  int64 // at least what finished statements have left reachable
	pinned   int64 // held until the render ends
	unproven int64 // spent since the last measurement
	declared int64 // the total at which to tell the budget that renders share again
}

// Spend accounts for bytes that are about to be allocated, or fails.
func (rt *Runtime) Spend(bytes int64) {
	m := &rt.memory
	bytes = min(max(bytes, 0), 2*MaxMemory)
	m.open += bytes
	m.unproven += bytes
	if total := m.open + m.settled + m.pinned; total > m.declared {
		m.declared = total + MaxMemory/16
		Check(value.Hold(rt.Context, total))
	}
	if m.open+m.settled+m.pinned <= MaxMemory || m.unproven < MaxMemory/16 {
		return
	}
	if m.settled, m.unproven = measure(rt.Roots), 0; m.open+m.settled+m.pinned > MaxMemory {
		panic(Fail(Limit, "the render needs more memory than the limit of 64 MiB"))
	}
}

// Afford fails unless there is room for bytes. It is for results that are accounted for once they exist.
func (rt *Runtime) Afford(bytes int64) {
	open := rt.memory.open
	rt.Spend(bytes)
	rt.memory.open = open
}

// Pin accounts for bytes that are held until the render ends.
func (rt *Runtime) Pin(bytes int64) {
	rt.Afford(bytes)
	rt.memory.pinned += bytes
}

// Mark notes the start of a statement.
func (rt *Runtime) Mark() int64 { return rt.memory.open }

// Settle notes the end of a statement: what it allocated is now either reachable or garbage.
func (rt *Runtime) Settle(mark int64) {
	rt.memory.settled += rt.memory.open - mark
	rt.memory.open = mark
}

// Times multiplies sizes without overflowing. A negative one counts as zero.
func Times[A, B int | int64](a A, b B) int64 {
	return int64(min(math.Max(float64(a), 0)*math.Max(float64(b), 0), 1<<53))
}

// Holder is a value that keeps others alive.
type Holder interface {
	// Held visits those values, and returns the bytes that the holder takes apart from them.
	Held(visit func(value.Value)) int64
}

// measure adds up what is reachable, counting each container and each long text once.
func measure(roots Holder) (total int64) {
	var pending []value.Value
	seen, seenText := map[value.Value]bool{}, map[*byte]bool{}
	visit := func(v value.Value) {
		switch v.(type) {
		case *value.List, *value.Map, Holder:
			if !seen[v] {
				seen[v] = true
				pending = append(pending, v)
			}
		default:
			if text, _ := AsText(v); len(text) < 256 {
				total += int64(len(text))
			} else if start := unsafe.StringData(text); !seenText[start] {
				seenText[start] = true
				total += int64(len(text))
			}
		}
	}
	own := roots.Held(visit)
	for len(pending) > 0 {
		next := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		own += heldBy(next, visit)
	}
	return total + own
}

func heldBy(v value.Value, visit func(value.Value)) int64 {
	switch v := v.(type) {
	case *value.List:
		return HeldItems(v.Items, visit)
	case *value.Map:
		for _, e := range v.View() {
			visit(e.Key)
			visit(e.Value)
		}
		return headSize + Times(v.Len(), EntrySize)
	}
	return v.(Holder).Held(visit)
}

// HeldItems implements Holder for a slice.
func HeldItems(items []value.Value, visit func(value.Value)) int64 {
	for _, item := range items {
		visit(item)
	}
	return headSize + Times(len(items), ItemSize)
}

// Builder builds text within the memory limit.
type Builder struct {
	rt   *Runtime
	text strings.Builder
}

// Builder returns an empty builder.
func (rt *Runtime) Builder() *Builder { return &Builder{rt: rt} }

// Add appends texts.
func (b *Builder) Add(texts ...string) {
	for _, text := range texts {
		if size := b.text.Len() + len(text); size > b.text.Cap() {
			b.rt.Tick()
			b.rt.Afford(int64(size))
		}
		b.text.WriteString(text)
	}
}

// String returns the text so far.
func (b *Builder) String() string { return b.text.String() }

// Value returns the text so far.
func (b *Builder) Value() value.Value { return value.String(b.text.String()) }

// Repeat returns count copies of text.
func (rt *Runtime) Repeat(text string, count int64) string {
	if text == "" || count <= 0 {
		return ""
	}
	rt.Afford(Times(len(text), count))
	return strings.Repeat(text, int(count))
}

// Replace replaces the first count occurrences, or all if count is negative.
func (rt *Runtime) Replace(text, old, replacement string, count int) string {
	found := strings.Count(text, old)
	if count >= 0 {
		found = min(found, count)
	}
	rt.Afford(int64(len(text)) + Times(found, len(replacement)-len(old)))
	return strings.Replace(text, old, replacement, found)
}

// Text accounts for new text.
func (rt *Runtime) Text(text string) value.Value {
	rt.Spend(int64(len(text)))
	return value.String(text)
}

// Part accounts for a piece of a longer text, and copies it so that it does not keep the whole alive.
func (rt *Runtime) Part(text string) value.Value { return rt.Text(strings.Clone(text)) }

// Append adds items to a slice that is being built.
func (rt *Runtime) Append(items []value.Value, more ...value.Value) []value.Value {
	rt.Tick()
	rt.Spend(Times(len(more), ItemSize))
	return append(items, more...)
}

// List returns a new list with a copy of items.
func (rt *Runtime) List(items ...value.Value) *value.List {
	rt.Spend(headSize)
	return value.NewList(rt.Append(nil, items...)...)
}

// Dict returns a new mapping.
func (rt *Runtime) Dict() *value.Map {
	rt.Spend(headSize)
	return value.NewMap()
}

// Account accounts for a value, with all that it holds, that was built without doing so.
func (rt *Runtime) Account(v value.Value) value.Value {
	rt.Spend(measure(&Sequence{Items: []value.Value{v}}))
	return v
}
