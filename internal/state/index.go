package state

import (
	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/value"
)

// declarations finds states by what a target may call them.
type declarations struct {
	high *High
	all  []*declaration
	// byName is keyed by module and name. byArgument has any other argument's text for the name,
	// which Salt accepts too.
	byName, byArgument map[[2]string][]*declaration
}

func (h *High) index() declarations {
	index := declarations{high: h, byName: map[[2]string][]*declaration{}, byArgument: map[[2]string][]*declaration{}}
	file := func(in map[[2]string][]*declaration, kind, name string, d *declaration) {
		key := [2]string{kind, name}
		if had := in[key]; len(had) == 0 || had[len(had)-1] != d {
			in[key] = append(had, d)
		}
	}
	for _, b := range h.blocks {
		for _, d := range b.states {
			index.all = append(index.all, d)
			file(index.byName, "sls", b.sls, d)
			for _, arg := range d.args.View() {
				if name := arg.KeyText(); name == "name" || name == "names" {
					for _, item := range arg.Items() {
						file(index.byName, d.module, nameOf(item), d)
						file(index.byName, "", nameOf(item), d)
					}
				} else if text, ok := arg.Value.(value.String); ok {
					file(index.byArgument, d.module, string(text), d)
				}
			}
		}
	}
	return index
}

func (index declarations) find(t target) (found []*declaration) {
	if t.kind == "id" {
		t.kind = ""
	}
	if b, ok := index.high.byID[t.name]; ok && t.kind != "sls" {
		if t.kind == "" {
			return b.states[:min(1, len(b.states))]
		}
		if d := b.state(t.kind); d != nil {
			return []*declaration{d}
		}
	}
	key := [2]string{t.kind, t.name}
	if found = index.byName[key]; found == nil {
		found = index.byArgument[key]
	}
	if found != nil || !glob.IsPattern(t.name) {
		return found
	}
	for _, d := range index.all {
		name, _ := d.args.Entry("name")
		if t.matches(d.module, d.block.sls, d.block.id, nameOf(name)) {
			found = append(found, d)
		}
	}
	return found
}
