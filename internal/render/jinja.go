package render

import (
	"context"
	"fmt"

	"github.com/natron-fleet/natron/internal/jinja"
	"github.com/natron-fleet/natron/value"
)

// maxNesting bounds templates that start a render through a function, such as slsutil.renderer.
const maxNesting = 16

type nestingKey struct{}

// text renders a file's template.
func (j *job) text(source string) (string, error) {
	ctx, env, err := j.environment("jinja_env")
	if err != nil {
		return "", err
	}
	return env.Render(ctx, j.name, source, j.variables())
}

// page renders an SLS, and keeps track of its lines.
func (j *job) page(source string) (page, error) {
	ctx, env, err := j.environment("jinja_sls_env")
	if err != nil {
		return page{}, err
	}
	text, lines, err := env.RenderLines(ctx, j.name, source, j.variables())
	return page{text, func(line int) value.Pos {
		if line == 0 {
			return value.Pos{File: j.name}
		}
		return lines.Source(line)
	}}, err
}

// environment sets Jinja up as the named setting says.
func (j *job) environment(setting string) (context.Context, *jinja.Environment, error) {
	depth, _ := j.ctx.Value(nestingKey{}).(int)
	if depth >= maxNesting {
		return nil, nil, fmt.Errorf("templates start one another deeper than the limit of %d levels", maxNesting)
	}
	isSet := func(name string) bool {
		found, ok := j.host.Options.Get(name)
		return ok && value.Truthy(found)
	}
	env := &jinja.Environment{
		Loader: func(_ context.Context, name string) (string, error) { return j.read(name) },
		Cache:  &j.cache().templates,
		ParseYAML: func(ctx context.Context, name string, text []byte) (value.Value, error) {
			return j.cache().yaml(ctx, name, text, nil)
		},
		Guard:   j.guard,
		Options: jinja.Options{TrimBlocks: isSet("jinja_trim_blocks"), LstripBlocks: isSet("jinja_lstrip_blocks")},
	}
	var err error
	if isSet(setting) {
		found, _ := j.host.Options.Entry(setting)
		settings, ok := found.Value.(*value.Map)
		if !ok {
			return nil, nil, value.Errorf(found.Pos, "%s must be a mapping", setting)
		}
		env.Options, err = env.Options.With(settings)
	}
	return context.WithValue(j.ctx, nestingKey{}, depth+1), env, err
}

// variables loads nothing that the template does not read.
func (j *job) variables() *value.Map {
	vars := j.locationVariables()
	vars.Set("salt", functions{job: j})
	vars.Set("grains", jinja.Lazy(func(context.Context) (value.Value, error) { return j.host.Grains(), nil }))
	vars.Set("pillar", jinja.Lazy(func(ctx context.Context) (value.Value, error) { return j.host.Pillar(ctx) }))
	vars.Set("opts", jinja.Lazy(func(context.Context) (value.Value, error) { return Opts(j.host), nil }))
	for _, e := range j.vars.View() {
		vars.SetEntry(e)
	}
	return vars
}
