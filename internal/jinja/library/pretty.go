package library

import (
	"strings"
	"unicode/utf8"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/value"
)

const prettyWidth = 80

// prettyPrinter lays values out as Python's pprint does.
type prettyPrinter struct {
	*call
	out *python.Builder
}

func prettyPrint(c *call) value.Value {
	p := prettyPrinter{c, c.Builder()}
	p.value(p.sorted(c.Self, 0), 0, 0)
	return p.out.Value()
}

func (p prettyPrinter) sorted(v value.Value, depth int) value.Value {
	inner := func(item value.Value) value.Value { return p.sorted(item, depth+1) }
	p.Descend(depth)
	if m, ok := v.(*value.Map); ok {
		result := p.Dict()
		for _, e := range sortedEntries(p.call, m) {
			p.SetItem(result, e.Key, inner(e.Value))
		}
		return result
	} else if python.IsList(v) {
		return p.List(mapped(p.call, p.Items(v), inner)...)
	} else if python.IsSequence(v, python.Tuple) {
		return p.Tuple(mapped(p.call, p.Items(v), inner)...)
	}
	return v
}

func width(text string) int { return utf8.RuneCountInString(text) }

// value writes v from a column, leaving room on its last line for the brackets that will follow.
func (p prettyPrinter) value(v value.Value, column, reserved int) {
	whole := p.Repr(v)
	switch m, isDict := v.(*value.Map); {
	case width(whole) <= prettyWidth-column-reserved:
		p.out.Add(whole)
	case isDict:
		entries := m.Entries()
		p.items("{", len(entries), "}", column, reserved, func(i, reserved int) {
			key := p.Repr(entries[i].Key) + ": "
			p.out.Add(key)
			p.value(entries[i].Value, column+1+width(key), reserved)
		})
	case python.IsList(v), python.IsSequence(v, python.Tuple):
		items, opening, closing := p.Items(v), "[", "]"
		if tuple, ok := v.(*python.Sequence); ok {
			opening, closing = python.Brackets(tuple)
		}
		p.items(opening, len(items), closing, column, reserved, func(i, reserved int) { p.value(items[i], column+1, reserved) })
	case python.IsText(v) && p.Str(v) != "":
		p.text(p.Str(v), column, reserved)
	default:
		p.out.Add(whole)
	}
}

func (p prettyPrinter) items(opening string, count int, closing string, column, reserved int, item func(i, reserved int)) {
	p.out.Add(opening)
	for i := range count - 1 {
		item(i, 1)
		p.out.Add(",\n", p.Repeat(" ", int64(column+1)))
	}
	if count > 0 {
		item(count-1, reserved+len(closing))
	}
	p.out.Add(closing)
}

// text writes a long text as several literals, cut after line ends and blanks.
func (p prettyPrinter) text(text string, column, reserved int) {
	outermost := column == 0
	if outermost {
		column, reserved = 1, 1
	}
	var literals []value.Value
	left := len(text)
	for line, end := range python.Lines(text) {
		line += end
		for start, stop := 0, 0; stop < len(line); {
			word := strings.TrimLeftFunc(strings.TrimLeftFunc(line[stop:], func(r rune) bool { return !python.IsSpace(r) }), python.IsSpace)
			next, room := len(line)-len(word), prettyWidth-column
			if left -= next - stop; left == 0 {
				room -= reserved
			}
			if stop > start && width(p.Repr(value.String(line[start:next]))) > room {
				literals, start = p.Append(literals, p.Text(p.Repr(value.String(line[start:stop])))), stop
			}
			if stop = next; stop == len(line) {
				literals = p.Append(literals, p.Text(p.Repr(value.String(line[start:]))))
			}
		}
	}
	joined := p.Join("\n"+p.Repeat(" ", int64(column)), literals)
	if outermost && len(literals) > 1 {
		joined = "(" + joined + ")"
	}
	p.out.Add(joined)
}
