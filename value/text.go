package value

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text is Python's str: text as it is, and anything else as Repr gives it.
func Text(v Value) string {
	if text, ok := v.(String); ok {
		return string(text)
	}
	return Repr(v)
}

// Repr is Python's repr. Control characters and bytes that are not UTF-8 come out escaped.
func Repr(v Value) string { return string(appendRepr(nil, v)) }

func appendRepr(out []byte, v Value) []byte {
	switch v := v.(type) {
	case Bool:
		if v {
			return append(out, "True"...)
		}
		return append(out, "False"...)
	case Int:
		return strconv.AppendInt(out, int64(v), 10)
	case Float:
		return append(out, floatText(float64(v))...)
	case String:
		return appendPythonString(out, string(v))
	case *List:
		out = append(out, '[')
		for i, item := range v.Items {
			if i > 0 {
				out = append(out, ", "...)
			}
			out = appendRepr(out, item)
		}
		return append(out, ']')
	case *Map:
		out = append(out, '{')
		separator := ""
		for _, e := range v.View() {
			out = appendRepr(append(out, separator...), e.Key)
			out = appendRepr(append(out, ": "...), e.Value)
			separator = ", "
		}
		return append(out, '}')
	}
	return append(out, "None"...)
}

func floatText(f float64) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case size >= 1e16 || (size != 0 && size < 1e-4):
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', -1, 64) + ".0"
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

func appendPythonString(out []byte, text string) []byte {
	quote := '\''
	if strings.Contains(text, "'") && !strings.Contains(text, `"`) {
		quote = '"'
	}
	out = utf8.AppendRune(out, quote)
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == quote || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case r == '\r':
			out = append(out, `\r`...)
		case r == '\t':
			out = append(out, `\t`...)
		case r == utf8.RuneError && size == 1:
			out = fmt.Appendf(out, `\x%02x`, text[0])
		case unicode.IsPrint(r):
			out = append(out, text[:size]...)
		case r <= 0xff:
			out = fmt.Appendf(out, `\x%02x`, r)
		case r <= 0xffff:
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = fmt.Appendf(out, `\U%08x`, r)
		}
		text = text[size:]
	}
	return utf8.AppendRune(out, quote)
}
