package syntax

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/natron-fleet/natron/value"
)

const decimalDigits = "0123456789"

func (l *lexer) lexNumber() {
	text := l.rest()
	length, isFloat := numberLength(text, l.pos > 0 && l.source[l.pos-1] == '.')
	text = text[:length]
	digits := strings.ReplaceAll(text, "_", "")
	var number value.Value
	if isFloat {
		f, _ := strconv.ParseFloat(digits, 64) // out of range gives infinity, as in Python
		number = value.Float(f)
	} else {
		if digits[0] == '0' && strings.Trim(digits, "0") != "" && strings.Trim(digits, decimalDigits) == "" {
			fail(l.line, "a number cannot start with 0; quote a file mode, as in '0644'")
		}
		n, err := strconv.ParseInt(digits, 0, 64)
		if err != nil {
			exceed(l.line, "this number does not fit in 64 bits; quote it to keep it as text")
		}
		number = value.Int(n)
	}
	l.emit(literal, text, number)
	l.pos += length
}

// numberLength measures the number that text starts with. After a dot, as in rows.0.1, it is whole.
func numberLength(text string, afterDot bool) (length int, isFloat bool) {
	if len(text) > 2 && text[0] == '0' {
		if base := strings.IndexByte("bBoOxX", text[1]); base >= 0 {
			digits := [...]string{"01", "01234567", decimalDigits + "abcdefABCDEF"}[base/2]
			if end := skipDigits(text, 2, digits); end > 2 {
				return end, false
			}
		}
	}
	whole := skipDigits(text, 0, decimalDigits)
	if afterDot {
		return whole, false
	}
	length = whole
	for _, marks := range [][]string{{"."}, {"e+", "e-", "e", "E+", "E-", "E"}} {
		for _, mark := range marks {
			if after, ok := strings.CutPrefix(text[length:], mark); ok && after != "" && after[0] >= '0' && after[0] <= '9' {
				length = skipDigits(text, length+len(mark), decimalDigits)
				break
			}
		}
	}
	return length, length > whole
}

// skipDigits passes digits, each of which may follow one underscore.
func skipDigits(text string, pos int, digits string) int {
	for {
		next := pos
		if next < len(text) && text[next] == '_' {
			next++
		}
		if next == len(text) || strings.IndexByte(digits, text[next]) < 0 {
			return pos
		}
		pos = next + 1
	}
}

func (l *lexer) lexString() {
	text := l.rest()
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case text[0]:
			if !utf8.ValidString(text[:i]) {
				fail(l.line, "this string is not UTF-8; save the file as UTF-8")
			}
			l.emit(literal, text[:i+1], value.String(l.unescape(text[1:i])))
			l.advanceTo(l.pos + i + 1)
			return
		}
	}
	fail(l.line, "this string is never closed; add %c", text[0])
}

// unescape follows Python, which keeps the backslash of an escape that it does not know.
func (l *lexer) unescape(text string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, `\`)
		if !found && out.Len() == 0 {
			return text
		}
		if out.WriteString(before); !found {
			return out.String()
		}
		meaning, length := l.escape(after)
		out.WriteString(meaning)
		text = after[length:]
	}
}

// escape reads what follows a backslash.
func (l *lexer) escape(text string) (meaning string, length int) {
	const names, named = `abfnrtv\'"`, "\a\b\f\n\r\t\v\\'\""
	if i := strings.IndexByte(names, text[0]); i >= 0 {
		return named[i : i+1], 1
	}
	if i := strings.IndexByte("xuU", text[0]); i >= 0 {
		length = 1 + 2<<i
		code, err := strconv.ParseUint(text[1:min(length, len(text))], 16, 32)
		if err != nil || length > len(text) || code > unicode.MaxRune {
			fail(l.line, `\%c needs %d hexadecimal digits; write \\ for a plain backslash`, text[0], length-1)
		}
		return string(rune(code)), length
	}
	var code rune
	for ; length < min(3, len(text)) && text[length] >= '0' && text[length] <= '7'; length++ {
		code = code*8 + rune(text[length]-'0')
	}
	switch {
	case length > 0:
		return string(code), length
	case text[0] == '\n':
		return "", 1
	case text[0] == 'N':
		fail(l.line, `\N{name} is not supported; write the character itself, or \\ for a plain backslash`)
	}
	return `\`, 0
}
