// Package value holds Salt's dynamic values: what a YAML file, a command-line argument, a grain or
// a function's result can be. They follow Python, which is what Salt's users write against:
// integers have 64 bits on every CPU, maps keep their order, and lists and maps are references.
//
// What is read from a file remembers its line and how its numbers were spelt, and keeps both through
// Clone and Merge. No error from this package quotes a value, since any of them may be a secret.
// Values may be read from many goroutines at once. None may contain itself.
package value

import "strconv"

// Value is one of None, Bool, Int, Float, String, *List and *Map. It is never nil.
type Value interface {
	// TypeName is the name that an error message gives the type, such as "a list".
	TypeName() string
}

// None is YAML's null and Python's None.
type None struct{}

// Bool is True or False.
type Bool bool

// Int is a whole number.
type Int int64

// Float is a floating-point number.
type Float float64

// String is text. It may hold bytes that are not UTF-8, such as a command's output.
type String string

// List is a sequence of values.
type List struct {
	Items []Value

	origins []origin // by index; may be shorter than Items
}

// origin is where and how a list item was written.
type origin struct {
	pos      Pos
	spelling spelling
}

// NewList returns a list that holds items.
func NewList(items ...Value) *List { return &List{Items: items} }

// Strings returns a list of the given texts.
func Strings(texts []string) *List {
	items := make([]Value, len(texts))
	for i, text := range texts {
		items[i] = String(text)
	}
	return NewList(items...)
}

// Entries returns the items keyed by index, with their position and spelling where these are known.
func (l *List) Entries() []Entry {
	entries := make([]Entry, len(l.Items))
	for i, item := range l.Items {
		entries[i] = Entry{Key: Int(i), Value: item}
		if i < len(l.origins) {
			entries[i].Pos, entries[i].valueSpelling = l.origins[i].pos, l.origins[i].spelling
		}
	}
	return entries
}

// AppendEntry adds an entry's value to the end of the list, with its position and spelling.
func (l *List) AppendEntry(e Entry) {
	if from := (origin{e.Pos, e.valueSpelling}); from != (origin{}) {
		l.origins = l.origins[:min(len(l.origins), len(l.Items))]
		l.origins = append(l.origins, make([]origin, len(l.Items)-len(l.origins))...)
		l.origins = append(l.origins, from)
	}
	l.Items = append(l.Items, e.Value)
}

// TypeName implements Value.
func (None) TypeName() string { return "nothing" }

// TypeName implements Value.
func (Bool) TypeName() string { return "a boolean" }

// TypeName implements Value.
func (Int) TypeName() string { return "a whole number" }

// TypeName implements Value.
func (Float) TypeName() string { return "a number" }

// TypeName implements Value.
func (String) TypeName() string { return "text" }

// TypeName implements Value.
func (*List) TypeName() string { return "a list" }

// TypeName implements Value.
func (*Map) TypeName() string { return "a mapping" }

// Pos is where a map entry was written. It is zero for an entry that came from no file.
type Pos struct {
	File string
	Line int
}

// String returns "file:line", or as much of it as is known.
func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}
