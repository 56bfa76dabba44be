// Package guard keeps what a template prints from being read as YAML syntax.
//
// A guarded template writes masked text: its author's own text, with a placeholder wherever a value was
// printed. The masked text is parsed, and the values are put back into the scalars that result. So no
// value can open or close a quote, a bracket, a comment or a line.
//
// The template itself only ever handles real strings. For those that its author wrote, wholly or in
// part, the guard remembers the masked form. It knows them by their address and not their content, so
// a value that merely equals one of them gains nothing.
package guard

import (
	"strconv"
	"strings"
	"unsafe"

	"github.com/natron-fleet/natron/internal/lazy"
	"github.com/natron-fleet/natron/value"
)

// A placeholder is a number between two characters of Unicode's private area, which YAML reads as letters.
const opening, closing = "\ue000", "\ue001"

var placeholder = lazy.Regexp(opening + `[0-9]{1,9}` + closing)

// Guard serves one file's render, and one goroutine. Its zero value is ready.
type Guard struct {
	hidden []hidden
	masked map[address]string
}

// hidden is what a placeholder stands for.
type hidden struct {
	text string
	// alone, if not nil, replaces an unquoted scalar that is nothing but the placeholder.
	alone value.Value
}

type address struct {
	start  *byte
	length int
}

func addressOf(text string) address {
	return address{unsafe.StringData(text), len(text)} //nolint:gosec // compared, and never read through
}

// Hide returns a placeholder for text. Where it stands alone and unquoted it means the value, if there is one.
func (g *Guard) Hide(text string, alone value.Value) string {
	if text == "" && alone == nil {
		alone = value.None{}
	}
	g.hidden = append(g.hidden, hidden{text, alone})
	return opening + strconv.Itoa(len(g.hidden)-1) + closing
}

// Remember returns a copy of text that Recall knows by the masked form.
func (g *Guard) Remember(text, masked string) string {
	if text == "" {
		return ""
	}
	if g.masked == nil {
		g.masked = map[address]string{}
	}
	text = strings.Clone(text)
	g.masked[addressOf(text)] = masked
	return text
}

// Recall returns the masked form of a string that came from Remember, or from Parse with a value in it.
func (g *Guard) Recall(text string) (masked string, ok bool) {
	masked, ok = g.masked[addressOf(text)]
	return masked, ok
}

// Reveal puts text in the place of each placeholder.
func (g *Guard) Reveal(masked string) string {
	return g.replace(masked, func(h hidden) string { return h.text })
}

func (g *Guard) replace(masked string, with func(hidden) string) string {
	if !Hides(masked) {
		return masked
	}
	return placeholder().ReplaceAllStringFunc(masked, func(found string) string {
		if h, ok := g.find(found); ok {
			return with(h)
		}
		return found
	})
}

// Hides reports whether masked text has a placeholder.
func Hides(masked string) bool { return strings.Contains(masked, opening) }

func (g *Guard) find(text string) (hidden, bool) {
	digits, opens := strings.CutPrefix(text, opening)
	digits, closes := strings.CutSuffix(digits, closing)
	index, err := strconv.Atoi(digits)
	if !opens || !closes || err != nil || index < 0 || index >= len(g.hidden) {
		return hidden{}, false
	}
	return g.hidden[index], true
}

// Printed returns the parts of a parsed string that came from values, other than harmless words and numbers.
func (g *Guard) Printed(restored string) (parts []string) {
	masked, _ := g.Recall(restored)
	g.replace(masked, func(h hidden) string {
		parts = append(parts, h.text)
		return ""
	})
	return parts
}

// Narrow returns the masked form of a part of what masked stands for, such as its trimmed text.
func (g *Guard) Narrow(masked, part string) string {
	start := strings.Index(g.Reveal(masked), part)
	if start < 0 {
		return g.Hide(part, nil)
	}
	var out strings.Builder
	offset, end := 0, start+len(part)
	clip := func(text string) string {
		from, to := min(max(start-offset, 0), len(text)), min(max(end-offset, 0), len(text))
		offset += len(text)
		return text[from:to]
	}
	done := 0
	for _, at := range placeholder().FindAllStringIndex(masked, -1) {
		h, ok := g.find(masked[at[0]:at[1]])
		if !ok {
			continue
		}
		out.WriteString(clip(masked[done:at[0]]))
		if kept := clip(h.text); kept == h.text {
			out.WriteString(masked[at[0]:at[1]])
		} else {
			out.WriteString(g.Hide(kept, nil))
		}
		done = at[1]
	}
	return out.String() + clip(masked[done:])
}
