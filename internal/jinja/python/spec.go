package python

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/natron-fleet/natron/value"
)

// spec says how to lay out one value, for both % and str.format.
type spec struct {
	fill, align, sign, grouping string
	alternate                   bool
	width, precision            int // precision is -1 if there is none
	verb                        byte
}

func leadingNumber(text string) (n int, rest string) {
	for ; text != "" && text[0] >= '0' && text[0] <= '9'; text = text[1:] {
		n = clamp(int64(n)*10 + int64(text[0]-'0'))
	}
	return n, text
}

// parseSpec reads [[fill]align][sign][#][0][width][grouping][.precision][verb].
func parseSpec(text string, forNumber bool) spec {
	take := func(choices string) (taken string) {
		if text != "" && strings.IndexByte(choices, text[0]) >= 0 {
			taken, text = text[:1], text[1:]
		}
		return taken
	}
	s := spec{precision: -1}
	if _, size := utf8.DecodeRuneInString(text); size < len(text) && strings.IndexByte("<>=^", text[size]) >= 0 {
		s.fill, text = text[:size], text[size:]
	}
	s.align, s.sign, s.alternate = take("<>=^"), take("+- "), take("#") != ""
	zero := s.fill == "" && take("0") != ""
	s.width, text = leadingNumber(text)
	if s.grouping = take(",_"); take(".") != "" {
		s.precision, text = leadingNumber(text)
	}
	if len(text) > 1 {
		panic(Failf("the format has a malformed field; write one as {name:>8.2f}"))
	} else if text != "" {
		s.verb = text[0]
	}
	return s.withDefaults(zero, forNumber)
}

func (s spec) withDefaults(zero, forNumber bool) spec {
	if zero {
		s.fill = "0"
	} else if s.fill == "" {
		s.fill = " "
	}
	switch {
	case s.align != "":
	case !forNumber:
		s.align = "<"
	case zero:
		s.align = "="
	default:
		s.align = ">"
	}
	return s
}

func (s spec) cut(text string) string {
	if s.precision < 0 {
		return text
	}
	return Substring(text, 0, s.precision)
}

// pad brings a prefix, such as a sign, and a body up to the width.
func (rt *Runtime) pad(prefix, body string, s spec) string {
	missing := int64(s.width - len(prefix) - utf8.RuneCountInString(body))
	switch s.align {
	case "<":
		return prefix + body + rt.Repeat(s.fill, missing)
	case "=":
		return prefix + rt.Repeat(s.fill, missing) + body
	case "^":
		return rt.Repeat(s.fill, missing/2) + prefix + body + rt.Repeat(s.fill, missing-missing/2)
	}
	return rt.Repeat(s.fill, missing) + prefix + body
}

func (s spec) signOf(negative bool) string {
	if negative {
		return "-"
	}
	return strings.TrimPrefix(s.sign, "-")
}

// layOutNumber groups the digits before the point, with any zeros that pad them.
func (rt *Runtime) layOutNumber(prefix, digits, tail string, groupSize int, s spec) string {
	if s.grouping != "" && digits != "" {
		if room := s.width - len(prefix) - len(tail); s.fill == "0" && s.align == "=" {
			digits = rt.Repeat("0", int64(room-(room-1)/(groupSize+1)-len(digits))) + digits
		}
		first := (len(digits)-1)%groupSize + 1
		grouped := rt.Builder()
		grouped.Add(digits[:first])
		for i := first; i < len(digits); i += groupSize {
			grouped.Add(s.grouping, digits[i:i+groupSize])
		}
		digits = grouped.String()
	}
	if s.verb >= 'A' && s.verb <= 'Z' {
		prefix, digits, tail = strings.ToUpper(prefix), strings.ToUpper(digits), strings.ToUpper(tail)
	}
	return rt.pad(prefix, digits+tail, s)
}

func (rt *Runtime) formatInt(n int64, s spec) string {
	prefix, base, groupSize := s.signOf(n < 0), 10, 3
	if i := strings.IndexByte("boxX", s.verb); i >= 0 {
		if base, groupSize = [...]int{2, 8, 16, 16}[i], 4; s.alternate {
			prefix += "0" + string(s.verb)
		}
	}
	digits := strconv.FormatUint(magnitude(n), base)
	return rt.layOutNumber(prefix, rt.Repeat("0", int64(s.precision-len(digits)))+digits, "", groupSize, s)
}

func (rt *Runtime) formatFloat(f float64, s spec) string {
	rt.Afford(int64(s.precision))
	suffix := ""
	if s.verb == '%' {
		f, suffix = f*100, "%"
	}
	text := s.floatDigits(math.Abs(f)) + suffix
	tail := strings.TrimLeft(text, "0123456789")
	return rt.layOutNumber(s.signOf(math.Signbit(f) && !math.IsNaN(f)), text[:len(text)-len(tail)], tail, 3, s)
}

func (s spec) floatDigits(f float64) string {
	precision := s.precision
	if math.IsNaN(f) || math.IsInf(f, 0) || (s.verb == 0 && precision < 0) {
		return value.Repr(value.Float(f))
	} else if precision < 0 {
		precision = 6
	}
	var text string
	switch s.verb {
	case 'e', 'E':
		text = strconv.FormatFloat(f, 'e', precision, 64)
	case 'f', 'F', '%':
		text = strconv.FormatFloat(f, 'f', precision, 64)
	default:
		text = s.general(f, max(precision, 1))
	}
	if mantissa, _, _ := strings.Cut(text, "e"); s.alternate && !strings.Contains(text, ".") {
		return mantissa + "." + text[len(mantissa):]
	}
	return text
}

// general is the g format. With no verb it keeps one digit after the point.
func (s spec) general(f float64, digits int) string {
	text := strconv.FormatFloat(f, 'e', digits-1, 64)
	split := strings.IndexByte(text, 'e')
	mantissa, tail := text[:split], text[split:]
	exponent, _ := strconv.Atoi(tail[1:])
	if exponent >= -4 && exponent < digits && (s.verb != 0 || exponent < digits-1) {
		mantissa, tail = strconv.FormatFloat(f, 'f', digits-1-exponent, 64), ""
	}
	if !s.alternate && strings.Contains(mantissa, ".") {
		mantissa = strings.TrimSuffix(strings.TrimRight(mantissa, "0"), ".")
	}
	if s.verb == 0 && tail == "" && !strings.Contains(mantissa, ".") {
		tail = ".0"
	}
	return mantissa + tail
}
