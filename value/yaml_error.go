package value

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
)

// largestSearchedFile bounds the work of finding a syntax error's line, which takes several parses.
const largestSearchedFile = 256 << 10

const saveAsUTF8 = "save the file as UTF-8"

// syntaxError restates one of the library's errors, which read "yaml: [line N: ]problem".
func syntaxError(file string, data []byte, err error) error {
	at := Pos{File: file}
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	if rest, ok := strings.CutPrefix(problem, "line "); ok {
		number, after, _ := strings.Cut(rest, ": ")
		at.Line, _ = strconv.Atoi(number)
		problem = after
	}
	hint := "check the indentation, and quote text that holds punctuation"
	if len(data) <= largestSearchedFile {
		lines := slices.Collect(bytes.Lines(data))
		at.Line = firstBadLine(lines)
		hint = cmp.Or(unseenCause(lines[:at.Line]), hint)
	}
	switch {
	case strings.HasPrefix(problem, "exceeded max depth"):
		return Errorf(at, tooDeep)
	case strings.HasPrefix(problem, "unknown anchor"): // the library quotes the name, which may be a password
		problem, hint = "unknown anchor", "quote text that starts with `*`"
	case strings.Contains(problem, "UTF-"):
		hint = saveAsUTF8
	case strings.HasPrefix(problem, "control characters"):
		hint = "delete them, or " + saveAsUTF8
	}
	return Errorf(at, "invalid YAML: %s; %s", problem, hint)
}

// firstBadLine finds the shortest run of lines that fails as the whole does. The library's own line
// is often where the enclosing block began, is sometimes one short, and is missing from some errors.
func firstBadLine(lines [][]byte) int {
	failure := func(count int) string {
		// The library words errors at the very start and end differently, so blank lines go there.
		_, err := parseDocuments(slices.Concat([]byte("\n"), bytes.Join(lines[:count], nil), []byte("\n\n")))
		return fmt.Sprint(err)
	}
	whole := failure(len(lines))
	return 1 + sort.Search(len(lines)-1, func(i int) bool { return failure(i+1) == whole })
}

// unseenCause names a character that looks like another and would explain an error on the last of lines.
func unseenCause(lines [][]byte) string {
	last := len(lines) - 1
	if bytes.HasPrefix(bytes.TrimLeft(lines[last], " "), []byte("\t")) {
		return "indent with spaces, not tabs"
	}
	for i := last; i >= max(last-1, 0); i-- {
		for _, r := range string(lines[i]) {
			if name := unseen(r); name != "" {
				return fmt.Sprintf("line %d has %s; delete it or type a plain space", i+1, name)
			}
		}
	}
	if bytes.ContainsAny(lines[last], "“”") {
		return curlyHint
	}
	return ""
}
