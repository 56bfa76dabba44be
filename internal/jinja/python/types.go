package python

import (
	"fmt"

	"github.com/natron-fleet/natron/value"
)

// Undefined stands for a variable, attribute or item that does not exist. It can be passed around and
// tested for; any other use is an error.
type Undefined struct {
	// Why words that error. It is called only if the error happens.
	Why func() string
	// Blank marks the result of an inline if with no else, which prints as nothing and counts as false and empty.
	Blank bool
	// Holds is a value that Why keeps alive.
	Holds value.Value

	key value.Value // in place of Why: the item that Holds lacks
}

// Held implements Holder.
func (u *Undefined) Held(visit func(value.Value)) int64 {
	return HeldItems([]value.Value{u.Holds, u.key}, visit)
}

// Undefinedf returns an undefined value with a fixed reason.
func Undefinedf(format string, args ...any) *Undefined {
	return &Undefined{Why: func() string { return fmt.Sprintf(format, args...) }}
}

// TypeName implements value.Value.
func (*Undefined) TypeName() string { return "an undefined value" }

// IsUndefined reports whether v is undefined.
func IsUndefined(v value.Value) bool {
	_, is := v.(*Undefined)
	return is
}

// IsNone reports whether v is None.
func IsNone(v value.Value) bool {
	_, is := v.(value.None)
	return is
}

// Need fails if any of the values is undefined.
func Need(values ...value.Value) {
	for _, v := range values {
		if u, ok := v.(*Undefined); ok && u.Why != nil {
			panic(Fail(NotDefined, "%s", u.Why()))
		} else if ok {
			panic(Fail(NotDefined, "%s", whyMissing(u.Holds, u.key)))
		}
	}
}

// isBlank reports whether v is the undefined value that may be used, and fails for any other.
func isBlank(v value.Value) bool {
	undefined, ok := v.(*Undefined)
	if ok && !undefined.Blank {
		Need(v)
	}
	return ok
}

// Mismatch returns the failure of getting v where something else was wanted.
func Mismatch(what, wanted string, v value.Value) *Failure {
	Need(v)
	return Failf("%s must be %s, not %s", what, wanted, v.TypeName())
}

// Markup is text that is safe in HTML, and so is not escaped again.
type Markup string

// TypeName implements value.Value.
func (Markup) TypeName() string { return "text" }

// AsText returns the text of a String or of Markup.
func AsText(v value.Value) (string, bool) {
	switch v := v.(type) {
	case value.String:
		return string(v), true
	case Markup:
		return string(v), true
	}
	return "", false
}

// AsInt returns the value of a whole number. As in Python, a boolean is one.
func AsInt(v value.Value) (int64, bool) {
	switch v := v.(type) {
	case value.Int:
		return int64(v), true
	case value.Bool:
		if v {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}

// AsFloat returns the value of any number.
func AsFloat(v value.Value) (float64, bool) {
	if f, ok := v.(value.Float); ok {
		return float64(f), true
	}
	n, ok := AsInt(v)
	return float64(n), ok
}

// SequenceKind is the Python type that a Sequence stands for.
type SequenceKind string

// The kinds of sequence.
const (
	Tuple      SequenceKind = "tuple"
	Set        SequenceKind = "set" // keeps the order in which items were added
	Range      SequenceKind = "range"
	Generator  SequenceKind = "generator" // is always true, and yields each item once
	DictKeys   SequenceKind = "dict_keys"
	DictValues SequenceKind = "dict_values"
	DictItems  SequenceKind = "dict_items"
)

// Sequence is any of Python's collections other than list and dict.
type Sequence struct {
	Kind  SequenceKind
	Items []value.Value
	// Fields names the first items of a named tuple.
	Fields []string
	// Label is how a range prints.
	Label string
}

// Sequence returns a new sequence that takes over items, which Append has accounted for.
func (rt *Runtime) Sequence(kind SequenceKind, items []value.Value) *Sequence {
	rt.Spend(2 * headSize)
	return &Sequence{Kind: kind, Items: items}
}

// Tuple returns a new tuple with a copy of items.
func (rt *Runtime) Tuple(items ...value.Value) *Sequence {
	return rt.Sequence(Tuple, rt.Append(nil, items...))
}

// TypeName implements value.Value.
func (s *Sequence) TypeName() string { return "a " + string(s.Kind) }

// Held implements Holder.
func (s *Sequence) Held(visit func(value.Value)) int64 { return headSize + HeldItems(s.Items, visit) }

// IsSequence reports whether v is a sequence of one of the kinds.
func IsSequence(v value.Value, kinds ...SequenceKind) bool {
	if s, ok := v.(*Sequence); ok {
		for _, kind := range kinds {
			if s.Kind == kind {
				return true
			}
		}
	}
	return false
}

// IsList reports whether v is a list.
func IsList(v value.Value) bool {
	_, is := v.(*value.List)
	return is
}

// IsDict reports whether v is a mapping.
func IsDict(v value.Value) bool {
	_, is := v.(*value.Map)
	return is
}

// IsText reports whether v is text.
func IsText(v value.Value) bool {
	_, is := AsText(v)
	return is
}

// Object is a value with attributes of its own.
type Object interface {
	value.Value
	// Attribute returns an undefined value if there is no such attribute.
	Attribute(rt *Runtime, name string) value.Value
}

// Callable is a value that can be called.
type Callable interface {
	value.Value
	Call(rt *Runtime, args Args) value.Value
}

// Printable is a value, such as an imported template, that has a text of its own.
type Printable interface {
	Print(rt *Runtime) string
}

// Args are the arguments of a call. Keywords may be nil.
type Args struct {
	Positional []value.Value
	Keywords   *value.Map
}

// Call calls a value.
func (rt *Runtime) Call(function value.Value, args Args) value.Value {
	callable, ok := function.(Callable)
	if !ok {
		panic(Mismatch("what is called", "a function or a macro", function))
	}
	return callable.Call(rt, args)
}
