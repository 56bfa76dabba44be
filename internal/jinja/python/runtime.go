// Package python gives template values the behaviour that they have in Python: operators, printing,
// formatting and methods.
//
// Every operation runs under a Runtime, which bounds its memory, time and depth. One that cannot go on
// panics with a *Failure, as an exception would unwind in Python; package jinja turns that into an error.
// No message quotes a value other than a name or a key, since any value may be a secret.
package python

import (
	"context"
	"fmt"

	"github.com/natron-fleet/natron/value"
)

// The limits of one render.
const (
	MaxMemory = 64 << 20
	MaxDepth  = 200
)

// Kind sorts failures.
type Kind int

// The kinds of failure. Package jinja describes them.
const (
	Invalid Kind = iota
	Syntax
	NotDefined
	NotFound
	Limit
	Raised
	Callback
	Internal
)

// Failure is why a template cannot go on.
type Failure struct {
	Kind    Kind
	Message string
	Cause   error
}

// Fail returns a failure to panic with.
func Fail(kind Kind, format string, args ...any) *Failure {
	return &Failure{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// Failf returns the failure of an operation that does not fit its values.
func Failf(format string, args ...any) *Failure { return Fail(Invalid, format, args...) }

// Check fails if there is an error.
func Check(err error) {
	if err != nil {
		panic(&Failure{Kind: Invalid, Message: err.Error(), Cause: err})
	}
}

// Runtime is the state of one render. It serves one goroutine.
type Runtime struct {
	Context context.Context
	// Roots holds everything that the render can still reach.
	Roots Holder
	// ParseYAML reads an imported file.
	ParseYAML func(ctx context.Context, file string, text []byte) (value.Value, error)

	memory  ledger
	tuples  map[string]*Sequence
	memos   map[any]any
	calls   []*Call // one for each level of nesting
	nesting int     // how many builtins and comparisons of sets are under way, one inside another
}

// Tick fails once the render's time is up. Every loop that a template can prolong calls it.
func (rt *Runtime) Tick() {
	if err := rt.Context.Err(); err != nil {
		panic(&Failure{Kind: Limit, Message: "stopped: " + context.Cause(rt.Context).Error(), Cause: err})
	}
}

// Descend returns the depth of what lies inside a value at the given depth.
func (rt *Runtime) Descend(depth int) int {
	if depth >= MaxDepth {
		panic(Fail(Limit, "a value contains itself, or is nested deeper than the limit of %d levels", MaxDepth))
	}
	rt.Tick()
	return depth + 1
}

// Memo returns what compute gave for a key earlier in the render, or else calls it. Few results are kept.
func Memo[K comparable, V any](rt *Runtime, key K, compute func() V) V {
	if known, ok := rt.memos[key].(V); ok {
		return known
	}
	if rt.memos == nil || len(rt.memos) >= 64 {
		rt.memos = map[any]any{}
	}
	result := compute()
	rt.memos[key] = result
	return result
}

// DidYouMean returns a question to add to a message, or nothing if no known name is close.
func DidYouMean(name string, known []string) string {
	const longestName = 100 // the comparison is quadratic
	if len(name) > longestName {
		return ""
	}
	if meant, ok := value.Suggest(name, known); ok {
		return fmt.Sprintf("; did you mean %q?", meant)
	}
	return ""
}
