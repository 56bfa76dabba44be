package execution

import (
	"fmt"
	"maps"
	"slices"
	"sync"
)

// Module is the functions and states of one subject, such as files or packages. They are pointers
// because a long list of structs compiles to much more code.
type Module struct {
	Functions []*Function
	States    []*State
}

// Table finds functions by name. It is filled on first use, so an idle minion does not pay for it.
type Table struct {
	index func() (map[string]Function, map[string]State)

	mu      sync.Mutex
	lasting Memo
}

// Lasting returns the one T that all jobs with this table share, such as a cache. It starts as T's
// zero value, and must be safe for concurrent use.
func Lasting[T any](table *Table) *T {
	table.mu.Lock()
	defer table.mu.Unlock()
	return Remembered[T](&table.lasting)
}

// NewTable returns the table of these modules.
func NewTable(modules ...func() Module) *Table {
	return &Table{index: sync.OnceValues(func() (map[string]Function, map[string]State) {
		functions, states := map[string]Function{}, map[string]State{}
		for _, load := range modules {
			module := load()
			for _, function := range module.Functions {
				functions[function.Name] = *function
			}
			for _, state := range module.States {
				states[state.Name] = *state
			}
		}
		return functions, states
	})}
}

// Functions returns every execution function, by name. The caller must not change the map.
func (t *Table) Functions() map[string]Function {
	functions, _ := t.index()
	return functions
}

// States returns every state function, by name. The caller must not change the map.
func (t *Table) States() map[string]State {
	_, states := t.index()
	return states
}

// Function returns an execution function, or refuses its name.
func (t *Table) Function(name string) (Function, error) { return find(t.Functions(), "", name) }

// State returns a state function, or refuses its name.
func (t *Table) State(name string) (State, error) { return find(t.States(), "state ", name) }

func find[T any](table map[string]T, kind, name string) (T, error) {
	found, ok := table[name]
	if !ok {
		return found, fmt.Errorf("%s'%s' is not available%s", kind, name, hint(name, slices.Sorted(maps.Keys(table))))
	}
	return found, nil
}
