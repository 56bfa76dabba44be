package state

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// function is a state function with its lists of arguments, worked out once a run.
type function struct {
	execution.State
	takes, ignores, refuses, keywords map[string]bool
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

func (r *runner) function(ctx context.Context, low *Low) (*function, error) {
	name := low.Module + "." + low.Function
	if f, ok := r.functions[name]; ok {
		return f, nil
	}
	found, err := r.host.Table.State(name)
	if err != nil {
		if file := PythonSource(ctx, r.host, "_states", name); file != "" {
			return nil, value.Errorf(low.pos, "State '%s' was not found in SLS '%s': it would come from %s, and Natron runs no Python", name, low.SLS, file)
		}
		return nil, value.Errorf(low.pos, "State '%s' was not found in SLS '%s'\nReason: %v", name, low.SLS, err)
	}
	r.functions[name] = &function{
		State: found, takes: setOf(found.Parameters()), keywords: setOf(Keywords()),
		ignores: setOf(strings.Fields(found.Ignored)), refuses: setOf(strings.Fields(found.Unsupported)),
	}
	return r.functions[name], nil
}

// PythonSource returns the salt:// URL of the tree's own Python file in a folder, _states or _modules,
// from which Salt would load a function. It returns "" if there is none.
func PythonSource(ctx context.Context, host *execution.Host, folder, function string) string {
	module, _, _ := strings.Cut(function, ".")
	files, _ := host.Files.List(ctx, host.Env, folder) // This only improves the wording of another error.
	for _, file := range files {
		// A file often has a longer name than its module, as in vault_mod.py.
		if inside := strings.TrimPrefix(file.Path, folder+"/"); path.Ext(inside) == ".py" && strings.HasPrefix(inside, module) {
			return "salt://" + file.Path
		}
	}
	return ""
}

// arguments returns those of a state that its function gets.
func (f *function) arguments(low *Low, lenient bool) (own *value.Map, warnings []string, err error) {
	if strict, ok := low.args.Get("strict"); ok && !f.takes["strict"] {
		lenient = !value.Truthy(strict)
	}
	own = value.NewMap()
	for arg := range low.args.All() {
		name := arg.KeyText()
		if text, ok := arg.Value.(value.String); ok && strings.HasPrefix(string(text), "__slot__:") {
			return nil, nil, value.Errorf(arg.Pos, "%s is a slot, which Natron does not support; use Jinja or a cmd.run", name)
		}
		switch {
		case f.takes[name] || name == "name":
			own.SetEntry(arg)
		case f.keywords[name], f.ignores[name]:
		case f.refuses[name]:
			if isSet(arg.Value) {
				return nil, nil, value.Errorf(arg.Pos, "Natron's %s does not support %s; remove it, or do that step with cmd.run", f.Name, name)
			}
		case !f.Open && isGuardOption(name) && low.isGuarded():
		default:
			problem := fmt.Sprintf("'%s' is an invalid keyword argument for '%s'", name, f.Name)
			meant, near := value.Suggest(name, f.likelyMeant())
			if near {
				problem += fmt.Sprintf("; did you mean '%s'?", meant)
			}
			if near && !lenient {
				return nil, nil, value.Errorf(arg.Pos, "%s (`strict: False` makes this a warning)", problem)
			}
			if near || !f.Open {
				warnings = append(warnings, value.Errorf(arg.Pos, "%s", problem).Error())
			}
			own.SetEntry(arg)
		}
	}
	return own, warnings, nil
}

// isSet is false for what a template leaves when it has nothing to say.
func isSet(v value.Value) bool {
	switch v.(type) {
	case value.Bool, value.Int, value.Float:
		return true
	}
	return value.Truthy(v)
}

// likelyMeant leaves out the keywords that are one letter from an ordinary word: user, match, create.
func (f *function) likelyMeant() []string {
	keywords := slices.DeleteFunc(Keywords(), func(name string) bool {
		return name == "use" || f.Open && (len(name) <= len("watch") || name == "creates")
	})
	return slices.Concat(f.Parameters(), strings.Fields(f.Ignored), strings.Fields(f.Unsupported), keywords)
}
