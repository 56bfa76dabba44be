package pkgrepo

import (
	"slices"
	"strings"
)

// aptLine is an entry of a sources.list file: deb [OPTIONS] URI SUITE [COMPONENTS] # COMMENT.
type aptLine struct {
	disabled            bool
	kind, uri, suite    string
	options, components []string
	comment             string
}

func parseAptLine(text string) (line aptLine, ok bool) {
	text = strings.TrimSpace(text)
	line.disabled = strings.HasPrefix(text, "#")
	text, line.comment, _ = strings.Cut(strings.TrimLeft(text, "# \t"), "#")
	line.comment = strings.TrimSpace(line.comment)
	words := strings.Fields(text)
	if len(words) < 3 || words[0] != "deb" && words[0] != "deb-src" {
		return aptLine{}, false
	}
	line.kind, words = words[0], words[1:]
	if rest, found := strings.CutPrefix(strings.Join(words, " "), "["); found {
		options, after, _ := strings.Cut(rest, "]")
		line.options, words = strings.Fields(options), strings.Fields(after)
	}
	if len(words) < 2 || !strings.Contains(words[0], ":") || words[0][0] == '[' {
		return aptLine{}, false
	}
	line.uri, line.suite, line.components = words[0], words[1], words[2:]
	return line, true
}

func (l aptLine) String() string {
	words := []string{l.kind}
	if l.disabled {
		words = []string{"#", l.kind}
	}
	if len(l.options) > 0 {
		words = append(words, "["+strings.Join(l.options, " ")+"]")
	}
	words = append(append(words, l.uri, l.suite), l.components...)
	if l.comment != "" {
		words = append(words, "#", l.comment)
	}
	return strings.Join(words, " ")
}

func (l aptLine) option(name string) string {
	for _, option := range l.options {
		if text, ok := strings.CutPrefix(option, name+"="); ok {
			return text
		}
	}
	return ""
}

func (l *aptLine) setOption(name, text string) {
	if text != "" {
		l.options = append(slices.DeleteFunc(l.options, func(o string) bool { return strings.HasPrefix(o, name+"=") }), name+"="+text)
	}
}

// overlaps says whether two lines are about the same repository. Ones with no component in common are
// not, so that each can have a state of its own.
func (l aptLine) overlaps(other aptLine) bool {
	shared := slices.ContainsFunc(l.components, func(c string) bool { return slices.Contains(other.components, c) })
	return l.kind == other.kind && strings.TrimRight(l.uri, "/") == strings.TrimRight(other.uri, "/") && l.suite == other.suite &&
		(shared || len(l.components) == 0 || len(other.components) == 0)
}

// fulfils passes over order, and over a comment that wanted does not have.
func (l aptLine) fulfils(wanted aptLine) bool {
	same := func(a, b []string) bool {
		return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
	}
	return l.overlaps(wanted) && l.disabled == wanted.disabled && same(l.options, wanted.options) &&
		same(l.components, wanted.components) && (wanted.comment == "" || l.comment == wanted.comment)
}
