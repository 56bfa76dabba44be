// Package glob matches ids and tags as Salt does, with Python's fnmatch: * and ? cross any
// separator, [a-c] and [!a] are sets, and everything else, an unclosed [ included, is itself.
// path.Match differs on each of these.
package glob

import (
	"slices"
	"strings"
)

// Prefix returns the text that everything matching a pattern starts with.
func Prefix(pattern string) string {
	if i := strings.IndexAny(pattern, "*?["); i >= 0 {
		return pattern[:i]
	}
	return pattern
}

// IsPattern reports whether a text has a wildcard or the start of a set.
func IsPattern(text string) bool { return Prefix(text) != text }

// Match reports whether the whole text fits the pattern. It takes at most len(pattern)*len(text) steps.
func Match(pattern, text string) bool {
	if prefix := Prefix(pattern); pattern == prefix+"*" {
		return strings.HasPrefix(text, prefix)
	}
	p, t := []rune(pattern), []rune(text)
	// On a mismatch only the last star need take one more character.
	var afterStar, fromStar []rune
	starred := false
	for len(t) > 0 {
		if len(p) > 0 && p[0] == '*' {
			p, starred = p[1:], true
			afterStar, fromStar = p, t
		} else if rest, ok := matchOne(p, t[0]); ok {
			p, t = rest, t[1:]
		} else if starred {
			fromStar = fromStar[1:]
			p, t = afterStar, fromStar
		} else {
			return false
		}
	}
	return !slices.ContainsFunc(p, func(r rune) bool { return r != '*' })
}

// matchOne matches one character against the start of a pattern, and returns the rest of that.
func matchOne(pattern []rune, c rune) (rest []rune, ok bool) {
	if len(pattern) == 0 {
		return nil, false
	}
	if pattern[0] == '[' {
		set, negated := pattern[1:], false
		if len(set) > 0 && set[0] == '!' {
			set, negated = set[1:], true
		}
		// A ] that comes first is a member.
		if end := slices.Index(set[min(1, len(set)):], ']') + 1; end > 0 {
			return set[end+1:], inSet(set[:end], c) != negated
		}
	}
	return pattern[1:], pattern[0] == '?' || pattern[0] == c
}

func inSet(set []rune, c rune) bool {
	for len(set) > 0 {
		low, high, width := set[0], set[0], 1
		if len(set) >= 3 && set[1] == '-' {
			high, width = set[2], 3
		}
		if low <= c && c <= high {
			return true
		}
		set = set[width:]
	}
	return false
}
