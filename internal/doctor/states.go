package doctor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/doctor/outline"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/lazy"
	"github.com/natron-fleet/natron/value"
)

// declaration is what one ID asks of one module. Branches may give it several functions.
type declaration struct {
	id, module string
	// dotted says that it is written as MODULE.FUNCTION.
	dotted    bool
	functions []mention
	arguments []*outline.Node
}

// mention is a name, and where it is written.
type mention struct {
	outline.Place
	name string
}

var (
	stateKey     = lazy.Regexp(`^[\w` + outline.Hole + `]+(\.[\w` + outline.Hole + `]+)?$`)
	functionWord = lazy.Regexp(`^[\w` + outline.Hole + `]+$`)
)

// declarationsOf reads the states under an ID, and reports whether all that is there has their shape.
func declarationsOf(id *outline.Node) (found []*declaration, shaped bool) {
	states := id.Children
	if strings.Contains(id.Text, ".") {
		states = []*outline.Node{{Place: id.Place, Key: id.Text}}
	}
	shaped = len(states) > 0
	for _, written := range states {
		isList := !slices.ContainsFunc(written.Children, func(child *outline.Node) bool { return !child.Item })
		if !stateKey().MatchString(written.Key) || !isList || written.Text != "" && outline.Known(written.Text) {
			shaped = false
			continue
		}
		module, _, dotted := strings.Cut(written.Key, ".")
		i := slices.IndexFunc(found, func(d *declaration) bool { return d.module == module })
		if i < 0 {
			i, found = len(found), append(found, &declaration{id: id.Key, module: module})
		}
		d := found[i]
		d.dotted = d.dotted || dotted
		d.arguments = append(d.arguments, written.Fields()...)
		if dotted || !outline.Known(module) {
			d.functions = append(d.functions, mention{written.Place, written.Key})
			continue
		}
		for _, word := range written.Scalars() {
			if word.Item && functionWord().MatchString(word.Text) {
				d.functions = append(d.functions, mention{word.Place, module + "." + word.Text})
			}
		}
	}
	return found, shaped
}

// declarations returns the states of an SLS, or false for a file that holds other data, such as a sample of pillar.
func (env *environment) declarations(f *file) (found []*declaration, isStates bool) {
	shaped := true
	for _, top := range f.root.Children {
		ids := []*outline.Node{top}
		switch top.Key {
		case "include", "exclude":
			continue
		case "extend":
			ids = top.Children
		}
		for _, id := range ids {
			more, fits := declarationsOf(id)
			found, shaped = append(found, more...), shaped && fits
		}
	}
	namesState := func(n *outline.Node) bool { return env.master.States()[n.Key].Name != "" }
	// Data has lists of words too, but seldom under a dotted key, or mixed with arguments.
	isPlainly := func(d *declaration) bool {
		return slices.ContainsFunc(d.functions, func(m mention) bool { return env.master.States()[m.name].Name != "" }) ||
			d.dotted && len(d.arguments) > 0 || shaped && !f.rendered && (d.dotted || len(d.functions) == 1 && len(d.arguments) > 0)
	}
	misshapen := slices.ContainsFunc(f.root.Children, func(id *outline.Node) bool { return slices.ContainsFunc(id.Children, namesState) })
	return found, f.applied || slices.ContainsFunc(found, isPlainly) || misshapen || shaped && found == nil
}

// fragmentDeclarations takes only what is plainly a state, since a macro or an included file may print anything.
func fragmentDeclarations(fragment *outline.Node) (found []*declaration) {
	for _, id := range append([]*outline.Node{fragment}, fragment.Children...) {
		more, _ := declarationsOf(id)
		for _, d := range more {
			if d.dotted && len(d.arguments) > 0 {
				found = append(found, d)
			}
		}
	}
	return found
}

// checkDeclarations checks the states that a file or its macros declare, and reports whether it is an orchestration.
func (env *environment) checkDeclarations(ctx context.Context, f *file) (orchestrates bool) {
	var declared []*declaration
	isStates := false
	if f.root != nil {
		if declared, isStates = env.declarations(f); isStates {
			env.checkIncludes(ctx, f, false)
			env.checkShape(f)
		} else {
			declared = nil
		}
	}
	if f.pasted && !isStates && f.template != nil {
		declared, isStates = fragmentDeclarations(f.template.Root), true
	}
	if f.template != nil && (f.isSLS() || f.pasted || strings.HasSuffix(f.name, ".jinja")) {
		for _, macro := range f.template.Macros {
			declared = append(declared, fragmentDeclarations(macro)...)
		}
		if computed := f.template.Computed; len(computed) > 0 && (isStates || f.isSLS() && f.root == nil) {
			env.addIn(f.path, computed[0], Undecided, Computed, "whole states or arguments are computed here, and maybe further down")
		}
	}
	for _, d := range declared {
		env.checkDeclaration(ctx, f, d)
		orchestrates = orchestrates || d.module == "salt"
	}
	return orchestrates
}

// checkShape needs the data itself, which only a file without Jinja has.
func (env *environment) checkShape(f *file) {
	data, _ := f.data.(*value.Map)
	for id := range data.All() {
		if slices.Contains([]string{"include", "exclude", "extend"}, id.KeyText()) {
			continue
		}
		states, isMapping := id.Value.(*value.Map)
		if short, _ := id.Value.(value.String); !isMapping && !strings.Contains(string(short), ".") {
			env.Add(Error, Syntax, id.Pos, "the ID %s is not a dictionary of states", id.KeyText())
		}
		for state := range states.All() {
			if _, isList := state.Value.(*value.List); !isList && !strings.HasPrefix(state.KeyText(), "__") {
				env.Add(Error, Syntax, state.Pos, "%s takes a list of arguments; with none, write [] or leave out the trailing colon", state.KeyText())
			}
		}
	}
}

func (env *environment) checkDeclaration(ctx context.Context, f *file, d *declaration) {
	var candidates []execution.State
	decided := true
	for _, function := range d.functions {
		if !outline.Known(function.name) {
			env.addIn(f.path, function.Place, Undecided, Computed, "the state function "+function.name+" is computed, so it and its arguments were not checked")
			decided = false
			continue
		}
		found, err := env.master.State(function.name)
		if err = cmp.Or(env.refusePython(ctx, "_states", function.name, err == nil), err); err != nil {
			env.refuseIn(f.path, function.Place, StateFunction, err)
			decided = false
			continue
		}
		candidates = append(candidates, found)
	}
	if decided && len(candidates) > 0 {
		env.checkArguments(f, d, candidates)
	}
	env.checkValues(ctx, f, d)
	env.checkManagesSalt(f, d)
}
