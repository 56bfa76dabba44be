// Package doctor says what in a configuration, Natron's or Salt's, will and will not work.
//
// It only reads: it renders no template, starts no process and opens no connection. What it cannot
// decide without a render it reports as such. A mistake in one file hides no finding about another,
// and no finding quotes a value from pillar or a credential.
package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/internal/lazy"
	"github.com/natron-fleet/natron/value"
)

// Level says how much a finding matters.
type Level int

// The levels, in the order in which they are shown.
const (
	// Error will fail, when what it is about is used.
	Error Level = iota
	// Warning works, but maybe not as meant.
	Warning
	// Undecided was not checked, or could not be.
	Undecided
	// OK was tried, and works.
	OK
)

func (l Level) String() string { return [...]string{"error", "warning", "undecided", "ok"}[l] }

// Finding is one thing to tell the user.
type Finding struct {
	Level Level
	Code  Code
	// Pos is empty for a finding about no file, and has no line for one about a whole file.
	Pos     value.Pos
	Message string
}

// Report collects findings, each once. Its zero value is empty.
type Report struct {
	// Files is how many state, pillar and reactor files were read.
	Files    int
	findings map[sameness]Finding
}

// sameness leaves out the code, since a master finds some mistakes again that the files have shown.
type sameness struct {
	pos     value.Pos
	message string
}

// Add notes a finding.
func (r *Report) Add(level Level, code Code, pos value.Pos, format string, args ...any) {
	if r.findings == nil {
		r.findings = map[sameness]Finding{}
	}
	f := Finding{level, code, pos, fmt.Sprintf(format, args...)}
	if earlier, seen := r.findings[sameness{pos, f.Message}]; !seen || level < earlier.Level {
		r.findings[sameness{pos, f.Message}] = f
	}
}

// AddError notes an error, if there is one, at its own position or else at the one given.
func (r *Report) AddError(level Level, code Code, pos value.Pos, err error) {
	if located, ok := errors.AsType[*value.Error](err); ok {
		r.Add(level, code, cmp.Or(located.Pos, pos), "%s", located.Message)
	} else if err != nil {
		r.AddTexts(level, code, pos, err.Error())
	}
}

// AddTexts is AddError for errors and warnings that have become text.
func (r *Report) AddTexts(level Level, code Code, pos value.Pos, texts ...string) {
	for _, text := range texts {
		own, message := splitPosition(text)
		r.Add(level, code, cmp.Or(own, pos), "%s", message)
	}
}

var positioned = lazy.Regexp(`(?s)^([^:\n]+):(\d+): (.*)`)

func splitPosition(text string) (value.Pos, string) {
	parts := positioned().FindStringSubmatch(text)
	// A sentence that ends in HOST:PORT is no position.
	if parts == nil || !strings.HasPrefix(parts[1], "/") && strings.Contains(parts[1], " ") {
		return value.Pos{}, text
	}
	line, _ := strconv.Atoi(parts[2])
	return value.Pos{File: parts[1], Line: line}, parts[3]
}

// Findings returns all of them by level, code, file and line.
func (r *Report) Findings() []Finding {
	findings := make([]Finding, 0, len(r.findings))
	for _, f := range r.findings {
		findings = append(findings, f)
	}
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Level, b.Level), cmp.Compare(a.Code, b.Code),
			cmp.Compare(a.Pos.File, b.Pos.File), cmp.Compare(a.Pos.Line, b.Pos.Line), cmp.Compare(a.Message, b.Message))
	})
	return findings
}

// Count returns how many findings have a level.
func (r *Report) Count(level Level) (count int) {
	for _, f := range r.findings {
		if f.Level == level {
			count++
		}
	}
	return count
}
