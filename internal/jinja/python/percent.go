package python

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/natron-fleet/natron/value"
)

// Percent is format % operand.
func (rt *Runtime) Percent(format string, operand value.Value) string {
	p := percent{rt: rt, rest: format, operand: operand, values: []value.Value{operand}}
	if IsSequence(operand, Tuple) {
		p.values = rt.Items(operand)
	}
	out := rt.Builder()
	for {
		before, after, found := strings.Cut(p.rest, "%")
		out.Add(before)
		if p.rest = after; !found {
			break
		}
		if rt.Tick(); p.skip("%") {
			out.Add("%")
		} else {
			out.Add(p.conversion())
		}
	}
	if len(p.values) > 0 && !IsDict(operand) && !IsList(operand) {
		panic(Failf("there are more values than the format has %% fields"))
	}
	return out.String()
}

type percent struct {
	rt      *Runtime
	rest    string
	operand value.Value
	values  []value.Value
}

func (p *percent) skip(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *percent) next() value.Value {
	if len(p.values) == 0 {
		panic(Failf("the format has more %% fields than there are values; put several values in round brackets"))
	}
	v := p.values[0]
	p.values = p.values[1:]
	return v
}

func (p *percent) number() (n int) {
	if p.skip("*") {
		return sliceBound(p.next(), 0)
	}
	n, p.rest = leadingNumber(p.rest)
	return n
}

func (p *percent) conversion() string {
	if p.skip("(") {
		p.selectKey()
	}
	s := p.readSpec()
	v := p.next()
	switch s.verb {
	case 's', 'r', 'a':
		s.fill, s.align = " ", strings.Replace(s.align, "=", ">", 1)
		return p.rt.pad("", s.cut(p.rt.convert(v, s.verb)), s)
	case 'c':
		s.fill = " "
		return p.rt.pad("", character(v), s)
	case 'd', 'i', 'u':
		if f, ok := v.(value.Float); ok {
			v = value.Int(Truncate(float64(f)))
		}
		s.verb = 'd'
		fallthrough
	case 'o', 'x', 'X':
		if n, ok := AsInt(v); ok {
			return p.rt.formatInt(n, s)
		}
	case 'e', 'E', 'f', 'F', 'g', 'G':
		if f, ok := AsFloat(v); ok {
			return p.rt.formatFloat(f, s)
		}
	default:
		panic(Failf("the format has an unknown field %%%c; write %%%% for a percent sign", s.verb))
	}
	panic(Mismatch("the value for %"+string(s.verb), "a number", v))
}

func (p *percent) selectKey() {
	key, after, closed := strings.Cut(p.rest, ")")
	m, ok := p.operand.(*value.Map)
	if !ok || !closed {
		panic(Mismatch("the value for a format with %(name)s fields", "a mapping", p.operand))
	}
	v, ok := m.Get(key)
	if !ok {
		Need(Missing(m, value.String(key)))
	}
	p.rest, p.values = after, []value.Value{v}
}

func (p *percent) readSpec() spec {
	flags := p.rest[:len(p.rest)-len(strings.TrimLeft(p.rest, "-+ #0"))]
	p.rest = p.rest[len(flags):]
	s := spec{fill: " ", align: ">", width: p.number(), precision: -1, alternate: strings.Contains(flags, "#")}
	if strings.Contains(flags, "-") || s.width < 0 {
		s.align, s.width = "<", max(s.width, -s.width)
	} else if strings.Contains(flags, "0") {
		s.fill, s.align = "0", "="
	}
	for _, sign := range []string{" ", "+"} {
		if strings.Contains(flags, sign) {
			s.sign = sign
		}
	}
	if p.skip(".") {
		s.precision = max(p.number(), 0)
	}
	if p.rest = strings.TrimLeft(p.rest, "hlL"); p.rest == "" {
		panic(Failf("the format ends in the middle of a field; write %%%% for a percent sign"))
	}
	s.verb, p.rest = p.rest[0], p.rest[1:]
	return s
}

func character(v value.Value) string {
	if text, ok := AsText(v); ok && utf8.RuneCountInString(text) == 1 {
		return text
	}
	if n, ok := AsInt(v); ok && n >= 0 && n <= unicode.MaxRune {
		return string(rune(n))
	}
	panic(Mismatch("the value for a c field", "one character or its code", v))
}
