package python

import (
	"strings"

	"github.com/natron-fleet/natron/value"
)

// Str is str(v).
func (rt *Runtime) Str(v value.Value) string {
	switch v := v.(type) {
	case value.String:
		return string(v)
	case Markup:
		return string(v)
	case value.None, value.Bool, value.Int, value.Float:
		return value.Repr(v)
	case Printable:
		return v.Print(rt)
	}
	if isBlank(v) {
		return ""
	}
	return rt.Repr(v)
}

// Repr is repr(v). A generator shows as the list of its items, where Python would show an address.
func (rt *Runtime) Repr(v value.Value) string {
	b := rt.Builder()
	b.repr(v, 0)
	return b.String()
}

func (b *Builder) repr(v value.Value, depth int) {
	switch v := v.(type) {
	case value.None, value.Bool, value.Int, value.Float:
		b.Add(value.Repr(v))
	case value.String, Markup:
		text, _ := AsText(v)
		b.rt.Afford(Times(len(text), 2))
		b.Add(value.Repr(value.String(text)))
	case *value.List:
		b.reprItems("[", v.Items, "]", depth)
	case *Sequence:
		if v.Label != "" {
			b.Add(v.Label)
		} else {
			opening, closing := Brackets(v)
			b.reprItems(opening, v.Items, closing, depth)
		}
	case *value.Map:
		b.reprDict(v, b.rt.Descend(depth))
	case *Undefined:
		b.Add("Undefined")
	case *Bound:
		b.Add(v.Print(b.rt))
	default:
		b.Add("<", v.TypeName(), ">")
	}
}

// Brackets returns what is printed before and after the items of a sequence.
func Brackets(s *Sequence) (opening, closing string) {
	switch {
	case s.Kind == Tuple && len(s.Items) == 1:
		return "(", ",)"
	case s.Kind == Tuple:
		return "(", ")"
	case s.Kind == Set && len(s.Items) == 0:
		return "set(", ")"
	case s.Kind == Set:
		return "{", "}"
	case s.Kind == Generator:
		return "[", "]"
	}
	return string(s.Kind) + "([", "])"
}

func (b *Builder) reprItems(opening string, items []value.Value, closing string, depth int) {
	depth = b.rt.Descend(depth)
	b.Add(opening)
	for i, item := range items {
		if i > 0 {
			b.Add(", ")
		}
		b.repr(item, depth)
	}
	b.Add(closing)
}

func (b *Builder) reprDict(m *value.Map, depth int) {
	b.Add("{")
	separator := ""
	for _, e := range m.View() {
		b.Add(separator)
		b.repr(e.Key, depth)
		b.Add(": ")
		b.repr(e.Value, depth)
		separator = ", "
	}
	b.Add("}")
}

// Join puts a separator between the printed forms of items.
func (rt *Runtime) Join(separator string, items []value.Value) string {
	b := rt.Builder()
	for i, item := range items {
		if i > 0 {
			b.Add(separator)
		}
		b.Add(rt.Str(item))
	}
	return b.String()
}

// Escape returns v as text that is safe in HTML.
func (rt *Runtime) Escape(v value.Value) Markup {
	if safe, ok := v.(Markup); ok {
		return safe
	}
	text := rt.Str(v)
	for _, pair := range [][2]string{{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"'", "&#39;"}, {`"`, "&#34;"}} {
		text = rt.Replace(text, pair[0], pair[1], -1)
	}
	rt.Spend(int64(len(text)))
	return Markup(text)
}

// MapRunes rewrites text one character at a time. Where rewrite reports false the character stays, and
// so does a byte that is not UTF-8.
func (rt *Runtime) MapRunes(text string, rewrite func(r rune) (string, bool)) string {
	b, done := rt.Builder(), 0
	for i, r := range text {
		if r == '\ufffd' && !strings.HasPrefix(text[i:], "\ufffd") {
			continue
		}
		if replacement, ok := rewrite(r); ok {
			b.Add(text[done:i], replacement)
			done = i + len(string(r))
		}
	}
	if done == 0 {
		return text
	}
	b.Add(text[done:])
	return b.String()
}
