// Package render turns SLS files and templates into data and text, as Salt's renderers do.
//
// Every position, in an error or on a rendered value, is a line of a file that the user wrote, and not
// of the text that a template produced. An error shows that source line and never a rendered one, so
// it cannot give away a value from pillar.
package render

import (
	"cmp"
	"context"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/jinja/guard"
	"github.com/natron-fleet/natron/value"
)

// Template renders Jinja text with Salt's variables, and vars over them. The name is its path in the
// environment, which is host.Env unless vars has saltenv. It fits execution.Host.Render.
func Template(ctx context.Context, host *execution.Host, name, text string, vars *value.Map) (string, error) {
	j := newJob(ctx, host, name, vars)
	rendered, err := j.text(text)
	return rendered, j.explain(err)
}

// SLS renders a file of the file server through the pipeline that its first line names, by default
// jinja|yaml. The variable sls follows from the path unless vars has it. An empty file is None. If
// there is no such file, the error wraps fs.ErrNotExist.
func SLS(ctx context.Context, host *execution.Host, env, path string, vars *value.Map) (value.Value, error) {
	j := newJob(ctx, host, path, vars)
	j.env = env
	text, err := j.read(path)
	if err != nil {
		return nil, err
	}
	return j.data(text, "")
}

// Data is SLS for text that the caller has. The pipeline, if not empty, replaces the default one.
func Data(ctx context.Context, host *execution.Host, name, text, pipeline string, vars *value.Map) (value.Value, error) {
	return newJob(ctx, host, name, vars).data(text, pipeline)
}

// job is one render of one file, with all that it imports.
type job struct {
	ctx       context.Context
	host      *execution.Host
	env, name string
	vars      *value.Map
	// sources holds the text of each file read, for errors.
	sources map[string]string
	// guard is set while data is rendered under Guarded.
	guard *guard.Guard
}

func newJob(ctx context.Context, host *execution.Host, name string, vars *value.Map) *job {
	j := &job{ctx: ctx, host: host, env: cmp.Or(host.Env, "base"), name: strings.TrimPrefix(name, "salt://"), vars: vars, sources: map[string]string{}}
	if env, ok := vars.Entry("saltenv"); ok && value.Truthy(env.Value) {
		j.env = value.Text(env.Value)
	}
	return j
}

// page is text on its way through a pipeline.
type page struct {
	text string
	// origin returns where one of its lines was written. It is nil for a file's own text.
	origin func(line int) value.Pos
}

func (j *job) data(text, pipeline string) (value.Value, error) {
	j.sources[j.name] = text
	if j.ctx.Value(guardedKey{}) != nil {
		j.guard = new(guard.Guard)
	}
	data, err := j.runPipeline(text, pipeline)
	return data, j.explain(err)
}

func (j *job) runPipeline(text, pipeline string) (value.Value, error) {
	steps, text, err := j.pipelineOf(text, pipeline)
	if err != nil {
		return nil, err
	}
	current := page{text: text}
	for _, step := range steps {
		switch step {
		case "jinja":
			if current, err = j.page(current.text); err != nil {
				return nil, err
			}
		case "yaml", "json":
			return j.parse(step, current)
		}
	}
	if j.guard != nil {
		current.text = j.guard.Reveal(current.text)
	}
	return value.String(current.text), nil
}
