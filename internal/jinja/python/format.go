package python

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/natron-fleet/natron/value"
)

// formatter carries out str.format.
type formatter struct {
	rt             *Runtime
	args           Args
	next           int
	namedPositions bool
}

func format(c *Call) value.Value {
	return value.String((&formatter{rt: c.Runtime, args: c.Rest}).expand(c.SelfText(), 0))
}

func formatMap(c *Call) value.Value {
	m, ok := c.Arg("mapping").(*value.Map)
	if !ok {
		panic(c.BadArg("mapping", "a mapping"))
	}
	c.Rest.Keywords = m
	return format(c)
}

func (f *formatter) expand(text string, depth int) string {
	out := f.rt.Builder()
	for {
		i := strings.IndexAny(text, "{}")
		if i < 0 {
			out.Add(text)
			return out.String()
		}
		if i+1 < len(text) && text[i+1] == text[i] {
			out.Add(text[:i+1])
			text = text[i+2:]
			continue
		}
		length := fieldLength(text[i:])
		if length == 0 || depth > 1 {
			panic(Failf("the format has an unmatched brace; write {{ or }} for a plain one"))
		}
		out.Add(text[:i], f.field(text[i+1:i+length-1], depth))
		text = text[i+length:]
	}
}

// fieldLength measures a field with its braces, or gives 0 if text starts with none.
func fieldLength(text string) int {
	for i, open := 0, 0; i < len(text) && text[0] == '{'; i++ {
		switch text[i] {
		case '{':
			open++
		case '}':
			if open--; open == 0 {
				return i + 1
			}
		}
	}
	return 0
}

func (f *formatter) field(text string, depth int) string {
	f.rt.Tick()
	v, text := f.lookUp(text)
	if len(text) >= 2 && text[0] == '!' && strings.IndexByte("sra", text[1]) >= 0 {
		v, text = value.String(f.rt.convert(v, text[1])), text[2:]
	}
	specText, ok := strings.CutPrefix(text, ":")
	if !ok && text != "" {
		panic(Failf("the format has a malformed field; write one as {name!r:spec}"))
	}
	return f.rt.formatValue(v, f.expand(specText, depth+1))
}

// lookUp follows a field's name, such as 0.key[1], and returns the rest of the field.
func (f *formatter) lookUp(text string) (value.Value, string) {
	cut := func(stops string) (name string) {
		end := strings.IndexAny(text, stops)
		if end < 0 {
			end = len(text)
		}
		name, text = text[:end], text[end:]
		return name
	}
	v := f.argument(cut(".[!:"))
	for strings.HasPrefix(text, ".") || strings.HasPrefix(text, "[") {
		f.rt.Tick()
		isItem := text[0] == '['
		if text = text[1:]; isItem {
			v = f.rt.Item(v, KeyOrIndex(cut("]")))
			text = strings.TrimPrefix(text, "]")
		} else {
			v = f.rt.Attribute(v, cut(".[!:"))
		}
	}
	return v, text
}

// KeyOrIndex reads one step of a path: digits are an index, and anything else is a key.
func KeyOrIndex(step string) value.Value {
	if n, err := strconv.ParseUint(step, 10, 63); err == nil {
		return value.Int(n)
	}
	return value.String(step)
}

func (f *formatter) argument(name string) value.Value {
	index, isIndex := KeyOrIndex(name).(value.Int)
	switch {
	case name == "":
		index = value.Int(f.next)
		f.next++
	case isIndex:
		f.namedPositions = true
	default:
		if v, ok := f.args.Keywords.Get(name); ok {
			return v
		}
		panic(Failf("the format has a field %.100q, but no argument has that name", name))
	}
	if f.namedPositions && f.next > 0 {
		panic(Failf("the format mixes {} with numbered fields; use one or the other"))
	}
	if index >= value.Int(len(f.args.Positional)) {
		panic(Failf("the format has more fields than there are arguments"))
	}
	return f.args.Positional[index]
}

// convert is str, repr or ascii, by its first letter.
func (rt *Runtime) convert(v value.Value, letter byte) string {
	switch letter {
	case 's':
		return rt.Str(v)
	case 'r':
		return rt.Repr(v)
	}
	return rt.MapRunes(rt.Repr(v), func(r rune) (string, bool) {
		switch {
		case r < utf8.RuneSelf:
			return "", false
		case r <= 0xff:
			return fmt.Sprintf(`\x%02x`, r), true
		case r <= 0xffff:
			return fmt.Sprintf(`\u%04x`, r), true
		}
		return fmt.Sprintf(`\U%08x`, r), true
	})
}

// formatValue is format(v, specText).
func (rt *Runtime) formatValue(v value.Value, specText string) string {
	if specText == "" {
		return rt.Str(v)
	}
	text, isText := AsText(v)
	n, isWhole := AsInt(v)
	f, isNumber := AsFloat(v)
	s := parseSpec(specText, isNumber)
	takes := func(verbs string) bool { return strings.IndexByte(verbs, s.verb) >= 0 }
	switch {
	case isText && takes("\x00s") && s.sign == "" && s.grouping == "" && s.align != "=":
		return rt.pad("", s.cut(text), s)
	case isWhole && s.verb == 'c':
		return rt.pad("", character(v), s)
	case isWhole && takes("\x00bdnoxX") && s.precision < 0:
		return rt.formatInt(n, s)
	case isNumber && takes("eEfFgG%"), isNumber && !isWhole && takes("\x00n"):
		return rt.formatFloat(f, s)
	}
	Need(v)
	panic(Failf("the format %.40q does not apply to %s", specText, v.TypeName()))
}
