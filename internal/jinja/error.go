package jinja

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/value"
)

// Kind sorts errors.
type Kind = python.Kind

// The kinds of error.
const (
	Invalid        = python.Invalid    // an operation does not fit its values
	Syntax         = python.Syntax     // the text is not Jinja
	Undefined      = python.NotDefined // a variable, key, method, filter or test does not exist
	NotFound       = python.NotFound   // a template does not exist
	Limit          = python.Limit      // memory, time, depth or 64 bits ran out, or the context ended
	Raised         = python.Raised     // the template called raise()
	CallbackFailed = python.Callback   // the caller's code returned an error
	Internal       = python.Internal   // a defect in Natron
)

// Error is why a render failed.
type Error struct {
	Kind    Kind
	Message string
	Place
	// Chain lists the includes, imports and macro calls that led there, innermost first.
	Chain []Step
	cause error
}

// Place is a line of a template.
type Place struct {
	Pos  value.Pos
	Text string
}

// Step is a line that ran other template code.
type Step struct {
	Place
	Action string // "included", "imported", "called" or "extended"
}

const (
	longestLineShown = 200
	mostStepsShown   = 10
)

// Error gives "file:line: message", and below it the line's text and the chain.
func (e *Error) Error() string {
	var out strings.Builder
	out.WriteString((&value.Error{Pos: e.Pos, Message: e.Message}).Error())
	if e.Text != "" {
		out.WriteString("\n    " + e.Text)
	}
	for i, step := range e.Chain {
		if i < mostStepsShown-1 || i == len(e.Chain)-1 {
			fmt.Fprintf(&out, "\n  %s from %s: %s", step.Action, step.Pos, step.Text)
		} else if i == mostStepsShown-1 {
			fmt.Fprintf(&out, "\n  ... %d more", len(e.Chain)-mostStepsShown)
		}
	}
	return out.String()
}

// Unwrap returns the error of a callback, the Loader or the context, if that was the cause.
func (e *Error) Unwrap() error { return e.cause }

// errorFrom relies on the renderer having been left as it was when the panic began.
func (r *renderer) errorFrom(caught any) *Error {
	failure, ok := caught.(*python.Failure)
	if !ok {
		failure = python.Fail(Internal, "the Jinja interpreter failed, which is a defect in Natron; please report it: %v", caught)
	}
	err := &Error{Kind: failure.Kind, Message: failure.Message, Place: r.place(), cause: failure.Cause}
	for _, caller := range slices.Backward(r.callers) {
		err.Chain = append(err.Chain, Step{caller.place(), caller.action})
	}
	return err
}

func (f *frame) place() Place {
	place, number := Place{Pos: value.Pos{File: f.file.name, Line: f.line}}, 0
	for line := range strings.Lines(f.file.Source) {
		if number++; number == f.line {
			place.Text = shown(strings.TrimSpace(line))
			break
		}
	}
	return place
}

// shown makes a line fit for a terminal.
func shown(line string) string {
	if cut := python.Substring(line, 0, longestLineShown); len(cut) < len(line) {
		line = cut + " ..."
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, line)
}
