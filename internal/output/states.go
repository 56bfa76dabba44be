package output

import (
	"sort"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/value"
)

// State is one state's result, with its names made safe.
type State struct {
	// Function is MODULE.FUNCTION.
	ID, Name, Function string
	// Result is "True", "False" or "None".
	Result  string
	Changed bool
	// Fields is the result as it came.
	Fields *value.Map
	number value.Int
}

// Milliseconds is how long the state took, or zero if the minion has sent nonsense.
func (s State) Milliseconds() float64 {
	if taken, _ := strconv.ParseFloat(s.text("duration"), 64); taken >= 0 && taken < 1e12 {
		return taken
	}
	return 0
}

func (s State) text(field string) string {
	if v, ok := s.Fields.Get(field); ok {
		return strings.Join(safeLines(value.String(value.Text(v))), "\n")
	}
	return ""
}

func (s State) warnings() (all []string) {
	warnings, _ := s.Fields.Entry("warnings")
	for _, warning := range warnings.Items() {
		all = append(all, Safe(value.Text(warning.Value)))
	}
	return all
}

// ReadStates returns results in the order that they ran, or false if v is anything else.
func ReadStates(v value.Value) (states []State, ok bool) {
	results, ok := v.(*value.Map)
	for _, e := range results.View() {
		fields, _ := e.Value.(*value.Map)
		result, has := fields.Get("result")
		parts := strings.Split(Safe(e.KeyText()), "_|-")
		if _, isBool := result.(value.Bool); !has || !isBool && result != (value.None{}) || len(parts) < 4 {
			return nil, false
		}
		last := len(parts) - 1
		s := State{ID: parts[1], Name: strings.Join(parts[2:last], "_|-"), Function: parts[0] + "." + parts[last], Result: value.Text(result), Fields: fields}
		number, _ := fields.Get("__run_num__")
		s.number, _ = number.(value.Int)
		changes, has := fields.Get("changes")
		s.Changed = has && value.Truthy(changes)
		states = append(states, s)
	}
	sort.SliceStable(states, func(i, j int) bool { return states[i].number < states[j].number })
	return states, ok
}
