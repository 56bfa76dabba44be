package execution

import (
	"context"

	"github.com/natron-fleet/natron/value"
)

// Outcome is what a state function did or, in a dry run, would do.
type Outcome struct {
	// Changes is empty if all was as it should be. In a dry run, changes make the result None.
	Changes *value.Map
	Comment string
	// Failed is for a failure that has changes to report. Any other is returned as an error.
	Failed bool
	// Warnings are shown with the result.
	Warnings []string
}

// State is a state function, such as file.managed. One function both checks and applies, so a dry
// run cannot drift from the real one.
type State struct {
	// Name is MODULE.FUNCTION, and Doc one sentence for the reference.
	Name, Doc string
	// Parameters returns the arguments that the function reads.
	Parameters func() []string
	// Ignored lists Salt's arguments that mean nothing here. Unsupported lists those that would
	// change the result, and so fail the state when they are set. Both are separated by spaces.
	Ignored, Unsupported string
	// Open says that the function takes any further argument, through Rest.
	Open bool
	// Apply gets the state's own arguments with name, and none of the runner's requisites or guards.
	Apply StateFunc
	// OnWatch, if set, is Salt's mod_watch: it runs when a watched state has changed and Apply has not.
	OnWatch StateFunc
}

// StateFunc applies one state.
type StateFunc func(ctx context.Context, host *Host, arguments *value.Map) (Outcome, error)

func defineState(name, doc string, apply any) *State {
	f := erase(apply)
	return &State{Name: name, Doc: doc, Open: f.isOpen(), Parameters: f.names, Apply: bound(apply)}
}

func bound(apply any) StateFunc {
	f := erase(apply)
	return func(ctx context.Context, host *Host, arguments *value.Map) (Outcome, error) {
		parameters := f.newParameters()
		if err := f.bindState(parameters, arguments); err != nil {
			return Outcome{}, err
		}
		outcome, err := f.call(ctx, host, parameters)
		return outcome.(Outcome), err
	}
}

func (f *erased) bindState(parameters any, arguments *value.Map) error {
	if _, open := parameters.(interface{ rest() *Rest }); open {
		return bind(parameters, f.knownNames(), nil, arguments)
	}
	return value.Decode(arguments, parameters)
}

// Ignoring returns the state with Ignored set.
func (s *State) Ignoring(names string) *State {
	s.Ignored = names
	return s
}

// Refusing returns the state with Unsupported set.
func (s *State) Refusing(names string) *State {
	s.Unsupported = names
	return s
}

// Wary returns the state with Open unset. Further arguments still reach its Rest, each with a warning.
func (s *State) Wary() *State {
	s.Open = false
	return s
}

// Watching returns the state with OnWatch set.
func (s *State) Watching(onWatch StateFunc) *State {
	s.OnWatch = onWatch
	return s
}
