package doctor

import (
	"context"
	"maps"
	"slices"

	"github.com/natron-fleet/natron/internal/doctor/catalogue"
	"github.com/natron-fleet/natron/internal/doctor/outline"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/state/written"
	"github.com/natron-fleet/natron/value"
)

// Exam is the check of one configuration folder.
type Exam struct {
	Report
	Dir       string
	Catalogue *catalogue.Catalogue

	// minion is what minions can run, and master that with what only orchestrations and reactors have.
	minion, master, runners, wheels *execution.Table
	arguments                       map[string]*written.Function
	// options is the master's settings.
	options *value.Map
}

// Examine checks the settings of the master and the minion, the reactor, and the state and pillar trees.
// It fails only if it is cancelled.
func Examine(ctx context.Context, dir string) (*Exam, error) {
	known, err := catalogue.Load()
	if err != nil {
		return nil, err
	}
	e := &Exam{
		Dir: dir, Catalogue: known, arguments: map[string]*written.Function{},
		minion: catalogue.Join(known.Minion), master: catalogue.Join(known.Minion, known.Orchestration),
		runners: catalogue.Join(known.Runners), wheels: catalogue.Join(known.Wheels),
	}
	master, minion := e.readMaster(), e.readMinion()
	e.options = master.Options
	e.checkDropIns()
	reactions := e.checkReactor(ctx, master)
	e.checkTrees(ctx, master.Options, master.Trees, reactions)
	same := func(a, b map[string][]string) bool { return maps.EqualFunc(a, b, slices.Equal) }
	if worksAlone(minion.Options) && (!same(minion.FileRoots, master.FileRoots) || !same(minion.PillarRoots, master.PillarRoots)) {
		options := minion.Options.Clone()
		options.Set("trust_minion_grains", value.Bool(true))
		e.checkTrees(ctx, options, minion.Trees, nil)
	}
	return e, ctx.Err()
}

func worksAlone(minion *value.Map) bool {
	client, _ := minion.Get("file_client")
	return client == value.String("local") || isSet(minion, "file_roots") || isSet(minion, "pillar_roots")
}

func isSet(options *value.Map, name string) bool {
	given, ok := options.Get(name)
	return ok && value.Truthy(given)
}

// IsStrict reports whether a misspelt name is an error under some settings.
func IsStrict(options *value.Map) bool {
	given, ok := options.Get("strict")
	return !ok || value.Truthy(given)
}

// CheckFunction refuses a name that minions cannot run.
func (e *Exam) CheckFunction(name string) error {
	_, err := e.minion.Function(name)
	return err
}

// addIn notes a finding in a template. What only another system reaches cannot fail, since minions run on Linux.
func (e *Exam) addIn(file string, at outline.Place, level Level, code Code, message string) {
	switch {
	case at.Reach == outline.OffLinux && level != Error:
		return
	case at.Reach == outline.OffLinux:
		level, message = Warning, message+" (only in a branch for a system other than Linux)"
	case at.Reach == outline.Sometimes && level == Error:
		message += " (if the template gets there)"
	}
	e.Add(level, code, value.Pos{File: file, Line: at.Line}, "%s", outline.Shown(message))
}

// refuseIn is addIn for an error, if there is one.
func (e *Exam) refuseIn(file string, at outline.Place, code Code, err error) {
	if err != nil {
		_, message := splitPosition(err.Error())
		e.addIn(file, at, Error, code, message)
	}
}
