package pyregexp

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// Match is one match.
type Match struct {
	text  string
	spans [][2]int // by group; -1 for one that took no part
}

// Span returns where a group starts and ends, or -1 and -1 if it took no part. Group 0 is the whole match.
func (m *Match) Span(group int) (start, end int) { return m.spans[group][0], m.spans[group][1] }

// Group returns the text of a group, and whether it took part.
func (m *Match) Group(group int) (string, bool) {
	start, end := m.Span(group)
	if start < 0 {
		return "", false
	}
	return m.text[start:end], true
}

// Search is re.search. Like Match and FullMatch, it returns nil if there is no match.
func (re *Regexp) Search(text string) (*Match, error) { return re.first(re.anywhere, text) }

// Match is re.match, which is anchored at the start only.
func (re *Regexp) Match(text string) (*Match, error) { return re.first(re.atStart, text) }

// FullMatch is re.fullmatch.
func (re *Regexp) FullMatch(text string) (*Match, error) { return re.first(re.whole, text) }

func (re *Regexp) first(variant engine, text string) (*Match, error) {
	s := newSubject(text)
	match, _, err := s.find(variant, re.groups, 0)
	return match, err
}

// Each is re.finditer. It stops when visit returns false.
func (re *Regexp) Each(text string, visit func(*Match) bool) error {
	s, deadline := newSubject(text), time.Now().Add(timeLimit)
	for from, afterEmpty := 0, false; from <= len(s.runes); {
		if time.Now().After(deadline) {
			return tooSlow()
		}
		variant := re.anywhere
		if afterEmpty { // Python tries for a longer match at the same place before it moves on
			variant = re.notEmpty
		}
		match, end, err := s.find(variant, re.groups, from)
		switch {
		case match == nil && afterEmpty && err == nil:
			from, afterEmpty = from+1, false
		case match == nil || !visit(match):
			return err
		default:
			from, afterEmpty = end, match.spans[0][0] == match.spans[0][1]
		}
	}
	return nil
}

// Sub is re.subn: it returns the new text and the number of replacements. A count of 0 sets no limit.
func (re *Regexp) Sub(replacement, text string, count int) (string, int, error) {
	parts, err := re.parseReplacement(replacement)
	if err != nil {
		return "", 0, fmt.Errorf("invalid replacement: %w", err)
	}
	var out strings.Builder
	done, replaced := 0, 0
	err = re.Each(text, func(m *Match) bool {
		out.WriteString(text[done:m.spans[0][0]])
		for i := 0; i < len(parts) && out.Len() <= maxResult; i++ {
			out.WriteString(parts[i].in(m))
		}
		done, replaced = m.spans[0][1], replaced+1
		return replaced != count && out.Len() <= maxResult
	})
	if out.Len() > maxResult {
		err = fmt.Errorf("%w: the result would be larger than 64 MiB", ErrLimit)
	}
	if err != nil {
		return "", 0, err
	}
	out.WriteString(text[done:])
	return out.String(), replaced, nil
}

// subject is a text as the engine reads it, with a cursor that turns its positions into byte offsets.
type subject struct {
	text             string
	runes            []rune
	atRune, atOffset int
}

// strayBytes is where bytes that are not UTF-8 go, as with Python's surrogateescape.
const strayBytes = 0xdc00

func newSubject(text string) *subject {
	s := &subject{text: text, runes: make([]rune, 0, utf8.RuneCountInString(text))}
	for i, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd") {
			r = strayBytes + rune(text[i])
		}
		s.runes = append(s.runes, r)
	}
	return s
}

func (s *subject) offset(index int) int {
	for ; s.atRune < index; s.atRune++ {
		s.atOffset += max(utf8.RuneLen(s.runes[s.atRune]), 1)
	}
	for ; s.atRune > index; s.atRune-- {
		s.atOffset -= max(utf8.RuneLen(s.runes[s.atRune-1]), 1)
	}
	return s.atOffset
}

// find also returns the position in runes at which the match ends.
func (s *subject) find(variant engine, groups, from int) (match *Match, end int, err error) {
	compiled, err := variant()
	if err != nil {
		return nil, 0, err
	}
	err = compiled.FindRunesMatches(s.runes, from, func(found regexp2.MatchView) bool {
		match = &Match{s.text, make([][2]int, groups+1)}
		for group := groups; group >= 0; group-- {
			match.spans[group] = [2]int{-1, -1}
			if start, length, ok := found.GroupRange(group); ok {
				match.spans[group], end = [2]int{s.offset(start), s.offset(start + length)}, start+length
			}
		}
		return false
	})
	if errors.Is(err, regexp2.ErrMatchTimeout) || errors.Is(err, regexp2.ErrBacktrackingStackLimit) {
		return nil, 0, tooSlow() // the engine's message quotes the text
	}
	return match, end, err
}

func tooSlow() error {
	return fmt.Errorf("%w; simplify any repeat within a repeat, such as (a+)*", ErrLimit)
}
