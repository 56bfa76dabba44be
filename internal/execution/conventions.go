package execution

import "github.com/natron-fleet/natron/value"

// UnlessOff reads an argument whose default is True.
func UnlessOff(argument *bool) bool { return argument == nil || *argument }

// Transition is how a state's changes show that something goes from one value to another.
func Transition(before, after value.Value) *value.Map {
	return value.MapOf(value.Pair("old", before), value.Pair("new", after))
}
