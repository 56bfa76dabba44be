package state

import (
	"context"
	"fmt"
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
	if python := r.host.RefusePython(ctx, "_states", name, err == nil); python != nil {
		return nil, value.Errorf(low.pos, "State '%s' was not found in SLS '%s': %v", name, low.SLS, python)
	} else if err != nil {
		return nil, value.Errorf(low.pos, "State '%s' was not found in SLS '%s'\nReason: %v", name, low.SLS, err)
	}
	r.functions[name] = newFunction(found)
	return r.functions[name], nil
}

func newFunction(s execution.State) *function {
	return &function{
		State: s, takes: setOf(s.Parameters()), keywords: setOf(Keywords()),
		ignores: setOf(strings.Fields(s.Ignored)), refuses: setOf(strings.Fields(s.Unsupported)),
	}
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
			if value.Truthy(arg.Value) {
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

// likelyMeant leaves out the keywords that are one letter from an ordinary word: user, match, create.
func (f *function) likelyMeant() []string {
	keywords := slices.DeleteFunc(Keywords(), func(name string) bool {
		return name == "use" || f.Open && (len(name) <= len("watch") || name == "creates")
	})
	return slices.Concat(f.Parameters(), strings.Fields(f.Ignored), strings.Fields(f.Unsupported), keywords)
}
