//go:build !minion

package execution

import (
	"context"

	"github.com/natron-fleet/natron/value"
)

// Define makes a Function of one whose parameters are the tagged fields of a struct, in order, as
// value.Decode reads them.
func Define[Parameters any](name, doc string, run func(context.Context, *Host, Parameters) (value.Value, error)) *Function {
	return define(name, doc, run)
}

// DefineWithCode is Define for a function that sets its own return code.
func DefineWithCode[Parameters any](name, doc string, run func(context.Context, *Host, Parameters) (Result, error)) *Function {
	return define(name, doc, run)
}

// DefineState makes a State of a function whose arguments are the tagged fields of a struct.
func DefineState[Parameters any](name, doc string, apply func(context.Context, *Host, Parameters) (Outcome, error)) *State {
	return defineState(name, doc, apply)
}

// Bound makes a StateFunc of a function whose arguments are the tagged fields of a struct. The
// runner has checked the names by then.
func Bound[Parameters any](apply func(context.Context, *Host, Parameters) (Outcome, error)) StateFunc {
	return bound(apply)
}
