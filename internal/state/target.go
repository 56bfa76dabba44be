package state

import (
	"cmp"
	"slices"

	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/internal/state/written"
	"github.com/natron-fleet/natron/value"
)

func isRequisite(name string) bool {
	return name == "listen" || name == "use" || name == "prerequired" || slices.Contains(written.OrderingRequisites(), name)
}

// target is one item of a requisite.
type target struct {
	// kind is a module, "sls", "id", or empty where only a name was written.
	kind, name string
	pos        value.Pos
	malformed  bool
}

func (t target) String() string { return cmp.Or(t.kind, "id") + ": " + t.name }

// targetsOf reads a requisite. As in Salt, a target with no name is passed over.
func targetsOf(requisite value.Entry) (targets []target) {
	add := func(kind string, e value.Entry, near value.Pos) {
		if name, ok := e.Text(); e.Value != (value.None{}) {
			targets = append(targets, target{kind: kind, name: name, pos: cmp.Or(e.Pos, near), malformed: !ok})
		}
	}
	for _, item := range requisite.Items() {
		typed, ok := item.Value.(*value.Map)
		if !ok {
			add("", item, requisite.Pos)
		}
		for _, e := range typed.View() {
			add(e.KeyText(), e, item.Pos)
		}
	}
	return targets
}

// matches reports whether the target, as a glob, names a state.
func (t target) matches(module, sls, id, name string) bool {
	if t.kind == "sls" {
		return glob.Match(t.name, sls)
	}
	return (t.kind == "" || t.kind == module) && (glob.Match(t.name, id) || glob.Match(t.name, name))
}
