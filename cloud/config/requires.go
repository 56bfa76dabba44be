package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/value"
)

// ErrRequires is wrapped by the error for a loop or an unknown name in a map's requires.
var ErrRequires = errors.New("the map's machines cannot be put in order")

// sortByLevel sets each machine's level and sorts by it.
func sortByLevel(machines []Machine) error {
	l := leveller{byName: make(map[string]*Machine, len(machines)), done: make(map[string]bool, len(machines))}
	for i := range machines {
		l.byName[machines[i].Name] = &machines[i]
		l.names = append(l.names, machines[i].Name)
	}
	for i := range machines {
		if err := l.visit(&machines[i]); err != nil {
			return fmt.Errorf("%w: %w", ErrRequires, err)
		}
	}
	slices.SortStableFunc(machines, func(a, b Machine) int { return cmp.Compare(a.Level, b.Level) })
	return nil
}

type leveller struct {
	names  []string
	byName map[string]*Machine
	done   map[string]bool // false for a machine that is on path
	path   []string
}

func (l *leveller) visit(m *Machine) error {
	if done, seen := l.done[m.Name]; done {
		return nil
	} else if seen {
		return value.Errorf(m.requiresPos, "requires makes a loop: %s", describeLoop(l.path[slices.Index(l.path, m.Name):]))
	}
	l.done[m.Name], l.path = false, append(l.path, m.Name)
	for _, name := range m.Requires {
		required, ok := l.byName[name]
		if !ok {
			advice := "add it, or remove it from requires"
			if meant, ok := value.Suggest(name, l.names); ok {
				advice = fmt.Sprintf("did you mean %q?", meant)
			}
			return value.Errorf(m.requiresPos, "%q requires %q, which is not in the map; %s", m.Name, name, advice)
		}
		if err := l.visit(required); err != nil {
			return err
		}
		m.Level = max(m.Level, required.Level+1)
	}
	l.done[m.Name], l.path = true, l.path[:len(l.path)-1]
	return nil
}

func describeLoop(names []string) string {
	const mostShown = 10
	if len(names) > mostShown {
		names = append(names[:mostShown:mostShown], "...")
	}
	return strings.Join(names, " -> ") + " -> " + names[0]
}
