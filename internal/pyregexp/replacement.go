package pyregexp

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// part is a piece of a replacement: literal text, or a group if text is empty.
type part struct {
	text  string
	group int
}

func (p part) in(m *Match) string {
	if p.text != "" {
		return p.text
	}
	text, _ := m.Group(p.group)
	return text
}

func (re *Regexp) parseReplacement(text string) (parts []part, err error) {
	for {
		before, after, found := strings.Cut(text, `\`)
		if before != "" {
			parts = append(parts, part{text: before})
		}
		if !found {
			return parts, nil
		}
		var escape part
		if escape, text, err = re.replacementEscape(after); err != nil {
			return nil, err
		}
		if escape.group > re.groups {
			return nil, fmt.Errorf(`the pattern has no group %d; write \g<1> if a digit follows a group's number`, escape.group)
		}
		if parts = append(parts, escape); len(parts) > maxPattern {
			return nil, fmt.Errorf("%w: it has too many backslashes", ErrLimit)
		}
	}
}

// replacementEscape reads what follows a backslash.
func (re *Regexp) replacementEscape(text string) (p part, rest string, err error) {
	const names, named = `abfnrtv\`, "\a\b\f\n\r\t\v\\"
	if text == "" {
		return p, "", errors.New("it ends in a lone backslash")
	}
	if i := strings.IndexByte(names, text[0]); i >= 0 {
		return part{text: named[i : i+1]}, text[1:], nil
	}
	if reference, ok := strings.CutPrefix(text, "g<"); ok {
		name, rest, closed := strings.Cut(reference, ">")
		if p.group, ok = groupNumber(name, re.names); !ok || !closed {
			return p, "", errors.New(`\g<...> names no group of the pattern`)
		}
		return p, rest, nil
	}
	switch number, length, isOctal := numericEscape(text); {
	case isOctal:
		return part{text: string(rune(number))}, text[length:], nil
	case length > 0:
		return part{group: number}, text[length:], nil
	case isLetter(text[0]):
		return p, "", badEscape(text[0])
	}
	return part{text: `\`}, text, nil
}

func groupNumber(name string, names map[string]int) (int, bool) {
	if number, err := strconv.ParseUint(name, 10, 16); err == nil {
		return int(number), true
	}
	number, ok := names[name]
	return number, ok
}

// numericEscape reads the digits after a backslash: a character in octal if they start with 0 or are
// three octal digits, and otherwise the number of a group.
func numericEscape(text string) (number, length int, isOctal bool) {
	if number, length = leadingDigits(text, 8, 3); length == 3 || strings.HasPrefix(text, "0") {
		return number, length, true
	}
	number, length = leadingDigits(text, 10, 2)
	return number, length, false
}

func leadingDigits(text string, base, most int) (number, length int) {
	for ; length < min(most, len(text)); length++ {
		digit, err := strconv.ParseUint(text[length:length+1], base, 8)
		if err != nil {
			break
		}
		number = number*base + int(digit)
	}
	return number, length
}

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

func badEscape(letter byte) error {
	return fmt.Errorf(`\%c means nothing here; write \\ for a plain backslash`, letter)
}
