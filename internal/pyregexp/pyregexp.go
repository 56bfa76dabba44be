// Package pyregexp gives the regular expressions of Python 3.11's re module, with look-around and
// back-references, which Go's regexp lacks.
//
// Positions are byte offsets, and bytes that are not UTF-8 pass through unchanged. An operation fails
// after about five seconds, and so does a result past 64 MiB. No error quotes the text that was
// searched. A Regexp may be used from many goroutines at once.
package pyregexp

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
)

const (
	timeLimit      = 5 * time.Second
	maxResult      = 64 << 20
	maxPattern     = 64 << 10
	maxBacktracked = 4 << 20 // integers on the engine's stack
)

// ErrLimit is matched by the error of an operation that ran out of time or memory.
var ErrLimit = errors.New("the regular expression needs too much time or memory")

// Flags have Python's numeric values.
type Flags int

// The flags.
const (
	IgnoreCase Flags = 2
	Multiline  Flags = 8
	DotAll     Flags = 16
	Unicode    Flags = 32 // the default
	Verbose    Flags = 64
	ASCII      Flags = 256
)

// FlagNamed returns a flag by its long or short name in Python, in any case.
func FlagNamed(name string) (Flags, bool) {
	switch strings.ToUpper(name) {
	case "I", "IGNORECASE":
		return IgnoreCase, true
	case "M", "MULTILINE":
		return Multiline, true
	case "S", "DOTALL":
		return DotAll, true
	case "U", "UNICODE":
		return Unicode, true
	case "X", "VERBOSE":
		return Verbose, true
	case "A", "ASCII":
		return ASCII, true
	}
	return 0, false
}

// Regexp is a compiled pattern.
type Regexp struct {
	groups int
	names  map[string]int

	anywhere, atStart, whole, notEmpty engine
}

// engine compiles one variant of the pattern when it is first needed.
type engine func() (*regexp2.Regexp, error)

// Compile is re.compile.
func Compile(pattern string, flags Flags) (*Regexp, error) {
	if len(pattern) > maxPattern {
		return nil, fmt.Errorf("%w: it is longer than 64 KiB", ErrLimit)
	}
	t := translator{rest: pattern, flags: flags, atom: noAtom}
	if err := t.translate(); err != nil {
		return nil, fmt.Errorf("invalid regular expression, near character %d: %w", len(pattern)-len(t.rest), err)
	}
	variant := func(before, after string) engine {
		source := before + "(?" + t.flags.letters() + ":" + string(t.out) + ")" + after
		return sync.OnceValues(func() (*regexp2.Regexp, error) { return compileEngine(source) })
	}
	re := &Regexp{
		groups: t.groups, names: t.names,
		anywhere: variant("", ""), atStart: variant(`\A`, ""), whole: variant(`\A`, `\z`), notEmpty: variant(`\G`, `(?!\G)`),
	}
	if _, err := re.anywhere(); err != nil {
		return nil, err
	}
	return re, nil
}

func compileEngine(source string) (*regexp2.Regexp, error) {
	compiled, err := regexp2.Compile(source, regexp2.OptionMaxBacktrackingStackSize(maxBacktracked))
	if err != nil {
		problem, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "error parsing regexp: "), " in `")
		return nil, errors.New("invalid regular expression: " + problem) // the rest quotes the translation
	}
	compiled.MatchTimeout = timeLimit
	return compiled, nil
}

// Groups returns the number of capturing groups.
func (re *Regexp) Groups() int { return re.groups }

// Escape is re.escape.
func Escape(text string) string {
	var out strings.Builder
	for i := range len(text) {
		if strings.IndexByte("()[]{}?*+-|^$\\.&~# \t\n\r\v\f", text[i]) >= 0 {
			out.WriteByte('\\')
		}
		out.WriteByte(text[i])
	}
	return out.String()
}
