package state

import (
	"context"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/internal/state/written"
	"github.com/natron-fleet/natron/internal/top"
	"github.com/natron-fleet/natron/value"
)

// firstOrder is the order of the first state that sets none, as in Salt.
const firstOrder = 10000

type loader struct {
	*High
	host      *execution.Host
	loaded    map[origin]bool
	nextOrder value.Int
}

// Load renders SLS files and all that they include, each once.
func Load(ctx context.Context, host *execution.Host, wanted []top.SLS) (*High, error) {
	l := loader{High: &High{byID: map[string]*block{}}, host: host, loaded: map[origin]bool{}, nextOrder: firstOrder}
	for _, sls := range wanted {
		if !l.loadAll(ctx, sls) && !sls.IgnoreMissing {
			l.errors.add(sls.Pos, "No matching sls found for '%s' in env '%s'%s", sls.Name, sls.Env, l.hint(ctx, sls))
		}
	}
	return l.High, l.errors.orNil()
}

// loadAll loads what a name or glob means, and reports false if that is nothing.
func (l *loader) loadAll(ctx context.Context, sls top.SLS) bool {
	found, err := render.FindSLS(ctx, l.host.Files, sls.Env, sls.Name)
	if err != nil {
		l.errors.add(sls.Pos, "cannot look for SLS '%s' in env '%s': %v", sls.Name, sls.Env, err)
		return true
	}
	for _, file := range found {
		if from := (origin{sls.Env, file.Name}); !l.loaded[from] {
			l.loaded[from] = true
			l.load(ctx, from, file.Path)
		}
	}
	return len(found) > 0
}

// hint names the SLS or the environments that the user may have meant.
func (l *loader) hint(ctx context.Context, sls top.SLS) string {
	if envs, err := l.host.Files.Environments(ctx); err == nil && !slices.Contains(envs, sls.Env) {
		return "; file_roots has no such environment, only " + strings.Join(envs, ", ")
	}
	all, _ := render.FindSLS(ctx, l.host.Files, sls.Env, "*")
	var names []string
	for _, file := range all {
		names = append(names, file.Name)
	}
	if bare := strings.TrimSuffix(sls.Name, ".sls"); slices.Contains(names, bare) {
		return "; did you mean '" + bare + "'?"
	}
	if meant, ok := value.Suggest(sls.Name, names); ok {
		return "; did you mean '" + meant + "'?"
	}
	return ""
}

func (l *loader) load(ctx context.Context, from origin, path string) {
	rendered, err := render.SLS(ctx, l.host, from.env, path, pair("sls", value.String(from.sls)))
	if err != nil {
		l.errors.add(value.Pos{}, "Rendering SLS '%s' failed: %v", from, err)
		return
	}
	sls, ok := rendered.(*value.Map)
	if !ok && value.Truthy(rendered) {
		l.errors.add(value.Pos{File: path}, "SLS %s does not render to a dictionary", from.sls)
	}
	own := l.declare(from, sls)
	if includes, ok := sls.Entry("include"); ok {
		l.include(ctx, from, path, includes)
	}
	// Numbered only now, a file's states follow those that it includes.
	for _, b := range own {
		for _, d := range b.states {
			if _, set := d.args.Get("order"); !set {
				d.args.Set("order", l.nextOrder)
				l.nextOrder++
			}
		}
	}
}

func (l *loader) include(ctx context.Context, from origin, path string, includes value.Entry) {
	if _, ok := includes.Value.(*value.List); !ok {
		l.errors.add(includes.Pos, "Include Declaration in SLS %s is not formed as a list", from.sls)
		return
	}
	for _, t := range targetsOf(includes) {
		sls := top.SLS{Env: from.env, Pos: t.pos}
		if t.kind != "" {
			sls.Env = t.kind
		}
		var inside bool
		switch sls.Name, inside = written.Included(t.name, path); {
		case t.malformed:
			l.errors.add(t.pos, "an include in SLS '%s' must be written `- NAME` or `- ENV: NAME`", from)
		case !inside:
			l.errors.add(t.pos, "Attempted relative include of '%s' within SLS '%s' goes beyond top level package", t.name, from)
		case !l.loadAll(ctx, sls):
			l.errors.add(t.pos, "Specified SLS %s in saltenv %s is not available, and SLS '%s' includes it%s", sls.Name, sls.Env, from, l.hint(ctx, sls))
		}
	}
}
