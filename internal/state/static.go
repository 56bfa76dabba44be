package state

import (
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// ArgumentCheck judges the names of a state's arguments as a run would, and applies nothing.
type ArgumentCheck func(args *value.Map, lenient bool) (warnings []string, err error)

// NewArgumentCheck returns the check for one state function.
func NewArgumentCheck(s execution.State) ArgumentCheck {
	f := newFunction(s)
	return func(args *value.Map, lenient bool) ([]string, error) {
		_, warnings, err := f.arguments(&Low{args: args}, lenient)
		return warnings, err
	}
}

// CheckShape returns the mistakes in how one rendered SLS declares its states.
func CheckShape(env, name string, sls *value.Map) Errors {
	h := High{byID: map[string]*block{}}
	h.declare(origin{env, name}, sls)
	return h.errors
}

// Included returns the SLS that an include in the file at path means, or false if that is above the tree.
func Included(name, path string) (string, bool) { return absolute(name, path) }
