package state

import (
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/glob"
	"github.com/natron-fleet/natron/value"
)

// Exclude leaves states out, as an `exclude:` in a file would.
func (h *High) Exclude(list *value.List) {
	h.declareExcludes(origin{}, value.Entry{Value: list})
}

// Resolve applies exclude, extend, use and the _in forms of the requisites.
func (h *High) Resolve() error {
	for _, b := range h.blocks {
		b.excluded = h.excludesSLS(b.sls)
	}
	for _, excluded := range h.excludes {
		if b, ok := h.byID[excluded.name]; ok && excluded.kind == "id" {
			b.excluded = true
		}
	}
	written := h.index()
	for _, extension := range h.extends {
		if !h.excludesSLS(extension.sls) {
			h.extend(written, extension)
		}
	}
	extended := h.index()
	h.blocks = slices.DeleteFunc(h.blocks, func(b *block) bool { return b.excluded })
	h.extends, h.excludes = nil, nil
	h.applyUse(extended)
	for _, b := range h.blocks {
		for _, d := range b.states {
			h.reverseRequisites(extended, d)
		}
	}
	extended.markPrerequired()
	return h.errors.orNil()
}

func (h *High) excludesSLS(sls string) bool {
	return slices.ContainsFunc(h.excludes, func(t target) bool { return t.kind == "sls" && glob.Match(t.name, sls) })
}

func (h *High) extend(index declarations, extension *block) {
	for _, over := range extension.states {
		b := h.byID[extension.id]
		if b == nil {
			named := index.find(target{kind: over.module, name: extension.id})
			if len(named) != 1 {
				h.errors.add(extension.pos, "Cannot extend ID '%s' in '%s'. It is not part of the high state.\n"+
					"This is likely due to a missing include statement or an incorrectly typed ID.", extension.id, extension.origin)
				return
			}
			b = named[0].block
		}
		if d := b.state(over.module); d != nil {
			d.extend(over)
		} else {
			over.block = b
			b.states = append(b.states, over)
		}
	}
}

func (d *declaration) extend(over *declaration) {
	if over.function != "" {
		d.function = over.function
	}
	for _, arg := range over.args.View() {
		name := arg.KeyText()
		if name == "name" {
			d.args.Delete("names")
		}
		if isRequisite(name) && name != "use" {
			d.appendTo(arg)
		} else {
			d.args.SetEntry(arg)
		}
	}
}

// applyUse copies arguments as they were written, so that one use does not pass on another's.
func (h *High) applyUse(index declarations) {
	type loan struct {
		to  *declaration
		arg value.Entry
	}
	var loans []loan
	lend := func(from, to *declaration) {
		for _, arg := range from.args.View() {
			if _, set := to.args.Lookup(arg.Key); !set && isLent(arg.KeyText()) {
				arg.Value = value.Clone(arg.Value)
				loans = append(loans, loan{to, arg})
			}
		}
	}
	for _, b := range h.blocks {
		for _, d := range b.states {
			for _, from := range h.follow(index, d, "use") {
				lend(from, d)
			}
			for _, to := range h.follow(index, d, "use_in") {
				lend(d, to)
			}
		}
	}
	for _, l := range loans {
		l.to.args.SetEntry(l.arg)
	}
}

func isLent(name string) bool {
	switch strings.TrimSuffix(name, "_in") {
	case "name", "names", "require", "watch", "onfail", "onchanges", "prereq", "use":
		return false
	}
	return true
}

func (h *High) reverseRequisites(index declarations, d *declaration) {
	for _, arg := range d.args.Entries() {
		switch name := arg.KeyText(); name {
		case "require_in", "watch_in", "onfail_in", "onchanges_in", "prereq_in":
			for _, other := range h.follow(index, d, name) {
				other.point(strings.TrimSuffix(name, "_in"), d, arg.Pos)
			}
		}
	}
}

// markPrerequired notes each prereq on its target, as Salt's show_lowstate has it.
func (index declarations) markPrerequired() {
	for _, d := range index.all {
		if prereq, ok := d.args.Entry("prereq"); ok && !d.block.excluded {
			for _, t := range targetsOf(prereq) {
				for _, other := range index.find(t) {
					other.point("prerequired", d, t.pos)
				}
			}
		}
	}
}

// point adds a state to one of d's requisites.
func (d *declaration) point(requisite string, at *declaration, pos value.Pos) {
	d.appendTo(value.Entry{Key: value.String(requisite), Value: pair(at.module, value.String(at.block.id)), Pos: pos})
}

// follow returns the states that one of d's arguments names. Where Salt lets a target that matches
// nothing pass, the state gets a warning.
func (h *High) follow(index declarations, d *declaration, argument string) (found []*declaration) {
	arg, _ := d.args.Entry(argument)
	for _, t := range targetsOf(arg) {
		matches := index.find(t)
		switch {
		case len(matches) > 0:
			found = append(found, matches...)
		case t.kind == "" || t.kind == "sls" || strings.HasPrefix(argument, "use"):
			d.warnings = append(d.warnings, value.Errorf(t.pos, "%s names `%s`, which is not among the states", argument, t).Error())
		default:
			h.errors.add(t.pos, "Cannot extend ID '%s' in '%s'. It is not part of the high state.\n"+
				"The %s of '%s' names `%s`; include the SLS that declares it, or correct it.", t.name, d.block.origin, argument, d.block.id, t)
		}
	}
	return found
}
