package python

import (
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/natron-fleet/natron/value"
)

func separator(c *Call) string {
	sep := c.TextArg("sep")
	if sep == "" {
		panic(Failf("%s needs a separator that is not empty; use the list filter to get single characters", c.Name))
	}
	return sep
}

func partition(search func(text, sep string) int, fromRight bool) func(*Call) value.Value {
	return func(c *Call) value.Value {
		text, sep := c.SelfText(), separator(c)
		i := search(text, sep)
		if i < 0 && fromRight {
			i, sep = 0, ""
		} else if i < 0 {
			i, sep = len(text), ""
		}
		return c.Tuple(c.Part(text[:i]), value.String(sep), c.Part(text[i+len(sep):]))
	}
}

// splitWith takes pieces off the subject until cut finds no more or maxsplit is reached. With no
// separator, trim drops the blanks before each piece.
func splitWith(c *Call, cut func(text string) (piece, rest string, found bool), trim func(string, func(rune) bool) string) []value.Value {
	var pieces []value.Value
	for text, limit, onBlanks := c.SelfText(), c.Int("maxsplit"), !c.Has("sep"); ; {
		if onBlanks {
			if text = trim(text, IsSpace); text == "" {
				return pieces
			}
		}
		piece, rest, found := cut(text)
		if !found || len(pieces) == limit {
			return c.Append(pieces, c.Part(text))
		}
		pieces, text = c.Append(pieces, c.Part(piece)), rest
	}
}

func split(c *Call) value.Value {
	cut := func(text string) (string, string, bool) {
		i := strings.IndexFunc(text, IsSpace)
		return text[:max(i, 0)], text[max(i, 0):], i >= 0
	}
	if c.Has("sep") {
		sep := separator(c)
		cut = func(text string) (string, string, bool) { return strings.Cut(text, sep) }
	}
	return value.NewList(splitWith(c, cut, strings.TrimLeftFunc)...)
}

func splitFromRight(c *Call) value.Value {
	cut := func(text string) (string, string, bool) {
		rest := strings.TrimRightFunc(text, func(r rune) bool { return !IsSpace(r) })
		return text[len(rest):], rest, rest != ""
	}
	if c.Has("sep") {
		sep := separator(c)
		cut = func(text string) (string, string, bool) {
			if i := strings.LastIndex(text, sep); i >= 0 {
				return text[i+len(sep):], text[:i], true
			}
			return "", "", false
		}
	}
	pieces := splitWith(c, cut, strings.TrimRightFunc)
	slices.Reverse(pieces)
	return value.NewList(pieces...)
}

// Lines yields each line of text and what ended it, knowing the same line ends as Python.
func Lines(text string) iter.Seq2[string, string] {
	isEnd := func(r rune) bool {
		return (r >= '\n' && r <= '\r') || (r >= 0x1c && r <= 0x1e) || r == 0x85 || r == 0x2028 || r == 0x2029
	}
	return func(yield func(line, end string) bool) {
		for rest := text; rest != ""; {
			i := strings.IndexFunc(rest, isEnd)
			if i < 0 {
				i = len(rest)
			}
			_, size := utf8.DecodeRuneInString(rest[i:])
			if strings.HasPrefix(rest[i:], "\r\n") {
				size = 2
			}
			if !yield(rest[:i], rest[i:i+size]) {
				return
			}
			rest = rest[i+size:]
		}
	}
}

func splitLines(c *Call) value.Value {
	var lines []value.Value
	keepEnds := c.Flag("keepends")
	for line, end := range Lines(c.SelfText()) {
		if keepEnds {
			line += end
		}
		lines = c.Append(lines, c.Part(line))
	}
	return value.NewList(lines...)
}
