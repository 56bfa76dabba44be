package output

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/natron-fleet/natron/value"
)

// Safe makes text from elsewhere fit for a terminal. Control characters other than tab and line feed,
// marks that reorder text, and bytes that are not UTF-8 are shown as escapes such as \x1b.
func Safe(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, drivesTerminal) {
		return text
	}
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case size == 1 && (r == utf8.RuneError || drivesTerminal(r)):
			fmt.Fprintf(&safe, `\x%02x`, text[0])
		case drivesTerminal(r):
			fmt.Fprintf(&safe, `\u%04x`, r)
		default:
			safe.WriteString(text[:size])
		}
		text = text[size:]
	}
	return safe.String()
}

func drivesTerminal(r rune) bool {
	reorders := (r >= 0x202a && r <= 0x202e) || (r >= 0x2066 && r <= 0x2069)
	return reorders || (unicode.IsControl(r) && r != '\n' && r != '\t')
}

// safeKey keeps a key on one line, so that it cannot pass for another minion's heading.
func safeKey(key value.Value) string { return strings.ReplaceAll(Safe(value.Text(key)), "\n", `\n`) }

// safeLines splits text at LF, CRLF and CR. A final line break starts no further line.
func safeLines(text value.String) []string {
	if text == "" {
		return nil
	}
	unified := strings.ReplaceAll(strings.ReplaceAll(string(text), "\r\n", "\n"), "\r", "\n")
	return strings.Split(Safe(strings.TrimSuffix(unified, "\n")), "\n")
}

// renderText is the txt format: each line of a result after its key.
func renderText(v value.Value) string {
	m, ok := v.(*value.Map)
	if !ok {
		return Safe(value.Text(v))
	}
	var out strings.Builder
	for _, e := range m.View() {
		for _, line := range safeLines(value.String(value.Text(e.Value))) {
			out.WriteString(safeKey(e.Key) + ": " + line + "\n")
		}
	}
	return out.String()
}
