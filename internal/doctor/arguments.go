package doctor

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/doctor/outline"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/state/written"
	"github.com/natron-fleet/natron/value"
)

func (d *declaration) named(keys ...string) (arguments []*outline.Node) {
	for _, argument := range d.arguments {
		if slices.Contains(keys, argument.Key) {
			arguments = append(arguments, argument)
		}
	}
	return arguments
}

// names returns what the state acts on: its name, its names, or else its ID.
func (d *declaration) names() (names []mention) {
	for _, argument := range d.named("name", "names") {
		names = append(names, itemsOf(argument)...)
	}
	if names == nil && len(d.functions) > 0 {
		return []mention{{d.functions[0].Place, d.id}}
	}
	return names
}

// itemsOf reads a scalar, or a list whose items may have settings of their own.
func itemsOf(argument *outline.Node) (items []mention) {
	for _, item := range argument.Scalars() {
		items = append(items, mention{item.Place, item.Text})
	}
	for _, field := range argument.Fields() {
		items = append(items, mention{field.Place, field.Key})
	}
	return items
}

// checkArguments refuses only what every one of the functions would, since it cannot tell which gets an argument.
func (env *environment) checkArguments(f *file, d *declaration, candidates []execution.State) {
	for _, argument := range d.arguments {
		if !outline.Known(argument.Key) {
			env.addIn(f.path, argument.Place, Undecided, Computed, "the name of this argument of "+candidates[0].Name+" is computed")
			continue
		}
		level, message := Error, ""
		for _, candidate := range candidates {
			if milder, text := env.judgeArgument(d, candidate, argument); milder > level || message == "" {
				level, message = milder, text
			}
			if level == OK {
				break
			}
		}
		if level != OK {
			env.addIn(f.path, argument.Place, level, StateArgument, message)
		}
	}
}

func (env *environment) judgeArgument(d *declaration, function execution.State, argument *outline.Node) (Level, string) {
	if env.arguments[function.Name] == nil {
		env.arguments[function.Name] = written.NewFunction(function)
	}
	// Beyond a refused argument's, a value matters only as a slot, and reading each would be slow.
	given, isRefused := value.Value(value.String(argument.Text)), slices.Contains(strings.Fields(function.Unsupported), argument.Key)
	if isRefused {
		given = argument.Entry("").Value
	}
	args := value.NewMap()
	for _, strict := range d.named("strict") {
		args.Set("strict", strict.Entry("").Value)
	}
	args.Set(argument.Key, given)
	_, warnings, err := env.arguments[function.Name].Arguments(args, len(d.named("unless", "onlyif")) > 0, !IsStrict(env.options))
	switch {
	case err != nil && isRefused && !outline.Known(argument.Text):
		return Warning, "Natron's " + function.Name + " does not support " + argument.Key + ", and fails if this comes out as anything but empty or false"
	case err != nil:
		return Error, err.Error()
	case len(warnings) > 0:
		return Warning, warnings[0] + ", and is passed along with a warning"
	}
	return OK, ""
}

// checkValues follows the arguments that name a function, a renderer or a template.
func (env *environment) checkValues(ctx context.Context, f *file, d *declaration) {
	call := func(table *execution.Table, names ...mention) {
		for _, m := range names {
			if !outline.Known(m.name) {
				env.addIn(f.path, m.Place, Undecided, Computed, "the name of a function is computed: "+m.name)
			} else if _, err := table.Function(m.name); err != nil {
				env.refuseIn(f.path, m.Place, Function, cmp.Or(env.refusePython(ctx, "_modules", m.name, false), err))
			}
		}
	}
	for _, guard := range d.named("unless", "onlyif") {
		for _, function := range guard.Named("fun") {
			call(env.minion, mention{function.Place, function.Text})
		}
	}
	switch {
	case len(d.functions) == 0:
	case d.module == "module":
		call(env.minion, d.moduleCalls()...)
	case d.module == "schedule":
		for _, function := range d.named("function") {
			call(env.minion, itemsOf(function)...)
		}
	case d.functions[0].name == "salt.function":
		call(env.minion, d.names()...)
	case d.functions[0].name == "salt.runner":
		call(env.runners, d.names()...)
	case d.functions[0].name == "salt.wheel":
		call(env.wheels, d.names()...)
	case d.functions[0].name == "file.serialize":
		env.allowOnly(f, d.named("serializer", "formatter"), "json", "yaml")
	case d.module == "file" || d.module == "cmd":
		env.allowOnly(f, d.named("template"), "jinja", "none", "false", "null")
		env.markSources(d)
	}
}

// moduleCalls returns the functions that module.run is given as arguments, or else by its name.
func (d *declaration) moduleCalls() (calls []mention) {
	for _, argument := range d.arguments {
		if name, _, _ := strings.Cut(argument.Key, ":"); strings.Contains(name, ".") {
			calls = append(calls, mention{argument.Place, name})
		}
	}
	if calls == nil {
		return d.names()
	}
	return calls
}

func (env *environment) allowOnly(f *file, arguments []*outline.Node, allowed ...string) {
	for _, argument := range arguments {
		if text := argument.Text; text != "" && outline.Known(text) && !slices.Contains(allowed, strings.ToLower(text)) {
			env.addIn(f.path, argument.Place, Error, Renderer, argument.Key+": "+text+" is not supported")
		}
	}
}

// markSources notes the files that a state renders.
func (env *environment) markSources(d *declaration) {
	if !slices.ContainsFunc(d.named("template"), func(engine *outline.Node) bool { return engine.Text == "jinja" }) {
		return
	}
	recurses := slices.ContainsFunc(d.functions, func(m mention) bool { return m.name == "file.recurse" })
	for _, source := range d.named("source") {
		for _, item := range itemsOf(source) {
			name, served := strings.CutPrefix(item.name, "salt://")
			if !served {
				continue
			}
			if env.markRendered(name); recurses {
				env.markFolder(path.Clean(name) + "/")
			}
		}
	}
}

func (env *environment) markFolder(prefix string) {
	for name := range env.files {
		if strings.HasPrefix(name, prefix) {
			env.markRendered(name)
		}
	}
}
