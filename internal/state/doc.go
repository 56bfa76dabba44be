// Package state compiles SLS files and applies the states in them.
//
// Compiling goes from files to High data and on to a sorted list of Low states. It needs no state
// function to exist, and reports every mistake that it finds, each with its file and line.
//
// Run fixes the order before it changes anything: the same states always run in the same order,
// each after its requisites, and a cycle is refused. Its cost grows linearly with the number of
// states and requisites, plus one pass over the states for each distinct glob. A state function
// that fails or panics fails that state and its dependants only.
package state

import (
	"strings"

	"github.com/natron-fleet/natron/value"
)

// Errors is every reason why a tree does not compile. Nothing has been applied.
type Errors []string

func (e Errors) Error() string { return strings.Join(e, "\n") }

func (e *Errors) add(pos value.Pos, format string, args ...any) {
	*e = append(*e, value.Errorf(pos, format, args...).Error())
}

func (e Errors) orNil() error {
	if len(e) == 0 {
		return nil
	}
	return e
}
