package library

import (
	"slices"
	"strings"
	"unicode"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/value"
)

// wrapper fills lines as Python's textwrap does.
type wrapper struct {
	*call
	width                   int
	breakLong, breakHyphens bool
}

func wrapWords(c *call) value.Value {
	w := wrapper{c, c.Int("width"), c.Flag("break_long_words"), c.Flag("break_on_hyphens")}
	if w.width < 1 {
		panic(python.Failf("wordwrap needs a width of at least 1"))
	}
	separator := "\n"
	if c.Has("wrapstring") {
		separator = c.TextArg("wrapstring")
	}
	var paragraphs []value.Value
	for paragraph := range python.Lines(c.SelfText()) {
		c.Afford(python.Times(len(paragraph), 4))
		paragraphs = c.Append(paragraphs, c.Text(c.Join(separator, w.wrap([]rune(paragraph)))))
	}
	return value.String(c.Join(separator, paragraphs))
}

func isGap(r rune) bool { return r == ' ' || (r >= '\t' && r <= '\r') }

func isBlank(text []rune) bool { return strings.TrimFunc(string(text), python.IsSpace) == "" }

func (w wrapper) wrap(text []rune) (lines []value.Value) {
	for start, chunkEnd := 0, 0; start < len(text); {
		if chunkEnd == start {
			chunkEnd = w.chunkEnd(text, start)
		}
		if len(lines) > 0 && isGap(text[start]) {
			start, chunkEnd = chunkEnd, w.chunkEnd(text, chunkEnd)
		}
		end, lastChunk := start, start
		for end < len(text) && chunkEnd-start <= w.width {
			lastChunk, end, chunkEnd = end, chunkEnd, w.chunkEnd(text, chunkEnd)
		}
		if chunkEnd-end > w.width && w.breakLong {
			lastChunk, end = end, end+w.piece(text[end:chunkEnd], w.width-(end-start))
		} else if end == start {
			end = chunkEnd
		}
		line := text[start:end]
		if isBlank(text[lastChunk:end]) {
			line = text[start:lastChunk]
		}
		if start = end; len(line) > 0 {
			lines = w.Append(lines, w.Text(string(line)))
		}
	}
	return lines
}

// piece returns how much of an overlong word goes on this line.
func (w wrapper) piece(word []rune, room int) int {
	for i := room - 1; i > 0 && w.breakHyphens; i-- {
		if w.Tick(); word[i] == '-' && slices.ContainsFunc(word[:i], func(r rune) bool { return r != '-' }) {
			return i + 1
		}
	}
	return room
}

// chunkEnd finds the next place where a line may break: around blanks, after the hyphen inside a
// word, and around a dash between words.
func (w wrapper) chunkEnd(text []rune, start int) int {
	at := func(i int) rune {
		if i < 0 || i >= len(text) {
			return ' '
		}
		return text[i]
	}
	letter := func(i int) bool { return isWordRune(at(i)) && !unicode.IsDigit(at(i)) }
	dashEnd := func(i int) int {
		end := i
		for isDashStart := isWordRune(at(i-1)) || strings.ContainsRune(`!"'&.,?`, at(i-1)); isDashStart && at(end) == '-'; {
			end++
		}
		if end-i < 2 || !isWordRune(at(end)) || !w.breakHyphens {
			return 0
		}
		return end
	}
	if end := dashEnd(start); end > 0 {
		return end
	}
	for i := start + 1; i < len(text); i++ {
		afterHyphen := w.breakHyphens && i > start+1 && at(i-1) == '-' && letter(i-2) && (letter(i-3) || (at(i-3) == '-' && letter(i-4))) &&
			letter(i) && (letter(i+1) || (at(i+1) == '-' && letter(i+2)))
		if isGap(text[i]) != isGap(text[start]) || afterHyphen || dashEnd(i) > 0 {
			return i
		}
	}
	return len(text)
}
