package pyregexp

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// literal spells one character so that it means itself, inside a class or outside.
func literal(r rune) string {
	if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) || r > 0xffff {
		return string(r)
	}
	return fmt.Sprintf(`\u%04x`, r)
}

// escape reads what follows a backslash outside a class.
func (t *translator) escape() error {
	const asciiEdge, asciiInside = `(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))`, `(?:(?<=\w)(?=\w)|(?<!\w)(?!\w))`
	if group, length, isOctal := numericEscape(t.rest); length > 0 && !isOctal {
		t.rest = t.rest[length:]
		return t.backReference(group)
	}
	switch ascii := t.flags&ASCII != 0; {
	case t.skip("A"):
		t.mark(`\A`)
	case t.skip("Z"):
		t.mark(`\z`)
	case ascii && t.skip("b"):
		t.mark(strings.ReplaceAll(asciiEdge, `\w`, "[0-9A-Z_a-z]"))
	case ascii && t.skip("B"):
		t.mark(strings.ReplaceAll(asciiInside, `\w`, "[0-9A-Z_a-z]"))
	case t.skip("b"):
		t.mark(`\b`)
	case t.skip("B"):
		t.mark(`\B`)
	default:
		if members := t.category(); members != "" {
			t.item("[" + members + "]")
			return nil
		}
		r, err := t.escapedRune()
		t.item(literal(r))
		return err
	}
	return nil
}

// category reads d, s, w or a capital of these, and returns it as members of a class.
func (t *translator) category() string {
	const letters, beyondASCII = "dDsSwW", "\\u0080-\U0010ffff"
	if t.rest == "" || strings.IndexByte(letters, t.rest[0]) < 0 {
		return ""
	}
	letter := t.nextRune()
	if t.flags&ASCII == 0 {
		return `\` + string(letter)
	}
	return [...]string{
		`0-9`, `\x00-/:-\x7f` + beyondASCII,
		`\t-\r\x20`, `\x00-\x08\x0e-\x1f!-\x7f` + beyondASCII,
		`0-9A-Z_a-z`, `\x00-/:-@\x5b-\x5e\x60\x7b-\x7f` + beyondASCII,
	}[strings.IndexRune(letters, letter)]
}

// escapedRune reads an escape that stands for one character.
func (t *translator) escapedRune() (rune, error) {
	const names, named = "abfnrtv", "\a\b\f\n\r\t\v"
	if t.rest == "" {
		return 0, errors.New("it ends in a lone backslash")
	}
	if code, length := leadingDigits(t.rest, 8, 3); length > 0 {
		t.rest = t.rest[length:]
		return rune(code), nil
	}
	r := t.nextRune()
	if i := strings.IndexRune(names, r); i >= 0 {
		return rune(named[i]), nil
	}
	if i := strings.IndexRune("xuU", r); i >= 0 {
		length := 2 << i
		code, err := strconv.ParseUint(t.rest[:min(length, len(t.rest))], 16, 32)
		if err != nil || length > len(t.rest) || code > unicode.MaxRune {
			return 0, fmt.Errorf(`\%c needs %d hexadecimal digits`, r, length)
		}
		t.rest = t.rest[length:]
		return rune(code), nil
	}
	if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
		return 0, badEscape(byte(r))
	}
	return r, nil
}

func (t *translator) class() error {
	out := []byte{'['}
	if t.skip("^") {
		out = append(out, '^')
	}
	for first := true; first || !t.skip("]"); first = false {
		low, isSingle, err := t.member()
		if out = append(out, low...); err != nil {
			return err
		}
		if strings.HasPrefix(t.rest, "-]") || !t.skip("-") {
			continue
		}
		high, endsSingle, err := t.member()
		if out = append(append(out, '-'), high...); err != nil {
			return err
		}
		if !isSingle || !endsSingle {
			return errors.New("a range in [ ] needs one character at each end; put a plain - last")
		}
	}
	t.item(string(out) + "]")
	return nil
}

func (t *translator) member() (text string, isSingle bool, err error) {
	if t.rest == "" {
		return "", false, errors.New("a [ is never closed")
	}
	r := t.nextRune()
	if r == '\\' {
		if members := t.category(); members != "" {
			return members, false, nil
		}
		r, err = t.escapedRune()
	}
	return literal(r), true, err
}
