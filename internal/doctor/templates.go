package doctor

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/natron-fleet/natron/internal/doctor/outline"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/jinja/library"
	"github.com/natron-fleet/natron/value"
)

// checkFile reports why a file cannot be read, or else what its template uses that the table or Jinja lacks.
func (env *environment) checkFile(ctx context.Context, f *file, table *execution.Table) {
	if !f.isTemplate() {
		return
	}
	env.Files++
	whole := value.Pos{File: f.path}
	env.AddError(Error, Unreadable, whole, f.unreadable)
	env.AddError(Error, Renderer, whole, f.refused)
	env.AddError(Error, Syntax, whole, f.malformed)
	if f.template == nil {
		return
	}
	if tabbed := f.template.Tabbed; f.root != nil && len(tabbed) > 0 && !f.pasted {
		env.addIn(f.path, tabbed[0], Error, Syntax, "this line is indented with a tab, which YAML refuses; use spaces")
	}
	for _, use := range f.template.Uses {
		refuse := func(message string) { env.addIn(f.path, use.Place, Error, Jinja, message) }
		switch {
		case use.Kind == outline.Import, use.Kind == outline.Include:
		case !outline.Known(use.Name):
			env.addIn(f.path, use.Place, Undecided, Computed, "the name of a function, filter or test is computed: "+use.Name)
		case use.Kind == outline.Function && !f.template.Probed[use.Name]:
			env.checkCall(ctx, f, use, table)
		case use.Kind == outline.Filter && library.Filters()[use.Name] == nil:
			refuse(library.MissingFilter(use.Name))
		case use.Kind == outline.Test && library.Tests()[use.Name] == nil:
			refuse(library.MissingTest(use.Name))
		case use.Kind == outline.Global && use.Name == "ifelse":
			refuse("Salt's global ifelse is not supported; write `A if CONDITION else B`")
		}
	}
}

func (env *environment) checkCall(ctx context.Context, f *file, use outline.Use, table *execution.Table) {
	if !strings.Contains(use.Name, ".") {
		return // a whole module
	}
	function, err := table.Function(use.Name)
	if err != nil {
		env.refuseIn(f.path, use.Place, Function, cmp.Or(env.refusePython(ctx, "_modules", use.Name, false), err))
		return
	}
	if use.Call == nil {
		return
	}
	keywords := value.NewMap()
	for _, name := range use.Call.Keywords {
		keywords.Set(name, value.None{})
	}
	if err := function.Accepts(len(use.Call.Positional), keywords); err != nil {
		env.refuseIn(f.path, use.Place, FunctionArgument, fmt.Errorf("%s %w", use.Name, err))
	}
	if use.Name == "saltutil.runner" && len(use.Call.Positional) > 0 && outline.Known(use.Call.Positional[0]) {
		runner := use.Call.Positional[0]
		if _, err := env.runners.Function(runner); err != nil {
			env.refuseIn(f.path, use.Place, Function, fmt.Errorf("the runner %w", err))
		} else if table != env.master && runner != "mine.get" {
			env.addIn(f.path, use.Place, Warning, Function, "saltutil.runner can start "+runner+" only in an orchestration or a reactor file")
		}
	}
}
