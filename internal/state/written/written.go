// Package written holds the rules for the names in a state's declaration. Unlike package state, it
// links no module, so a program that only reads states can share them.
package written

import (
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// Function is a state function with its lists of arguments, worked out once a run. It serves one goroutine.
type Function struct {
	execution.State
	takes, ignores, refuses, keywords map[string]bool
	// meant remembers what each unknown name is a near miss of, if anything.
	meant map[string]string
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// NewFunction prepares the check of a state's arguments.
func NewFunction(s execution.State) *Function {
	return &Function{
		State: s, takes: setOf(s.Parameters()), keywords: setOf(Keywords()), meant: map[string]string{},
		ignores: setOf(strings.Fields(s.Ignored)), refuses: setOf(strings.Fields(s.Unsupported)),
	}
}

// Arguments returns those of a state that its function gets. Guarded says that it has unless or onlyif.
func (f *Function) Arguments(args *value.Map, guarded, lenient bool) (own *value.Map, warnings []string, err error) {
	if strict, ok := args.Get("strict"); ok && !f.takes["strict"] {
		lenient = !value.Truthy(strict)
	}
	own = value.NewMap()
	for _, arg := range args.View() {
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
		case !f.Open && IsGuardOption(name) && guarded:
		default:
			problem := fmt.Sprintf("'%s' is an invalid keyword argument for '%s'", name, f.Name)
			meant, near := f.suggest(name)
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

func (f *Function) suggest(name string) (meant string, near bool) {
	meant, asked := f.meant[name]
	if !asked {
		meant, _ = value.Suggest(name, f.likelyMeant())
		f.meant[name] = meant
	}
	return meant, meant != ""
}

// likelyMeant leaves out the keywords that are one letter from an ordinary word: user, match, create.
func (f *Function) likelyMeant() []string {
	keywords := slices.DeleteFunc(Keywords(), func(name string) bool {
		return name == "use" || f.Open && (len(name) <= len("watch") || name == "creates")
	})
	return slices.Concat(f.Parameters(), strings.Fields(f.Ignored), strings.Fields(f.Unsupported), keywords)
}

// OrderingRequisites lists the requisites that pull their targets forward, in the order that they do.
func OrderingRequisites() []string {
	return []string{"require", "require_any", "watch", "watch_any", "prereq", "onfail", "onfail_any", "onfail_all", "onchanges", "onchanges_any"}
}

// Keywords lists the arguments that any state takes, which the runner reads.
func Keywords() []string {
	return append(OrderingRequisites(), strings.Fields(`require_in watch_in prereq_in onfail_in onchanges_in listen listen_in use use_in
		prerequired names order unless onlyif creates check_cmd cmd_opts_exclude retry failhard runas umask saltenv fire_event strict
		parallel aggregate runas_password reload_modules reload_grains reload_pillar`)...)
}

// IsGuardOption reports whether the commands of unless and onlyif read this argument of their state.
func IsGuardOption(name string) bool {
	return slices.Contains([]string{"cwd", "runas", "shell", "env", "prepend_path", "umask", "timeout", "success_retcodes"}, name)
}

// Included resolves an include in the file at path. One leading dot means the file's folder, and each
// further one the folder above.
func Included(name, path string) (string, bool) {
	rest := strings.TrimLeft(name, ".")
	dots, parts := len(name)-len(rest), strings.Split(path, "/")
	if dots == 0 || dots > len(parts) {
		return name, dots == 0
	}
	return strings.TrimSuffix(strings.Join(append(parts[:len(parts)-dots], rest), "."), "."), true
}

// Takes reports whether the function itself reads an argument.
func (f *Function) Takes(name string) bool { return f.takes[name] }
