// Package jinja renders Jinja 3.1 templates as Salt 3006 configures them.
//
// A template reaches only its variables and the Loader's templates. A render
// never changes the variables, so they and the Environment may be shared by concurrent renders.
// It is stopped after 30 seconds, once any callback or regular expression under way has returned.
// It holds about 64 MiB at most, and nests at most 200 deep. Every error is an *Error.
//
// Whatever crosses to the caller is a plain value: tuples, sets and the like become lists.
package jinja

import (
	"context"
	"errors"
	"time"

	"github.com/natron-fleet/natron/internal/jinja/guard"
	"github.com/natron-fleet/natron/internal/jinja/syntax"
	"github.com/natron-fleet/natron/value"
)

const maxDuration = 30 * time.Second

// Options are the settings of Salt's jinja_env and jinja_sls_env, which With reads from a mapping.
type Options = syntax.Options

// Loader returns the text of a template that another includes, imports or extends. The name is
// relative to the top of the tree and satisfies fs.ValidPath. If there is no such template, the
// error must match fs.ErrNotExist. One render asks for each name once.
type Loader func(ctx context.Context, name string) (string, error)

// Environment is what renders have in common. Its zero value works.
type Environment struct {
	Loader  Loader
	Cache   *Cache // may be nil
	Options Options
	// ParseYAML, if set, stands in for value.ParseWrittenYAML on imported files, as a cache does. The
	// template may change what it returns.
	ParseYAML func(ctx context.Context, file string, text []byte) (value.Value, error)
	// Guard, if set, makes the output masked text, which only the guard can parse. It serves one render at a time.
	Guard *guard.Guard
}

// Render renders a template. The name is its path from the top of the tree; errors show it, and it
// gives tplfile, tpldir and tpldot unless vars has them. Vars holds plain values and, at any depth,
// Func, LookupFunc and Object values; one of its own entries may also be a Lazy.
func (env *Environment) Render(ctx context.Context, name, text string, vars *value.Map) (string, error) {
	out := &buffer{}
	if err := env.render(ctx, name, text, vars, out); err != nil {
		return "", err
	}
	return out.text.String(), nil
}

// RenderLines is Render, and also tells where each line of the output came from.
func (env *Environment) RenderLines(ctx context.Context, name, text string, vars *value.Map) (string, *Lines, error) {
	out := &buffer{lines: &Lines{}}
	if err := env.render(ctx, name, text, vars, out); err != nil {
		return "", nil, err
	}
	return out.text.String(), out.lines, nil
}

// Check parses a template and runs none of it. It reports whether the template is only its own text.
func (env *Environment) Check(name, text string) (isPlain bool, err error) {
	r := newRenderer(context.Background(), env, nil, &buffer{})
	defer func() {
		if caught := recover(); caught != nil {
			err = r.errorFrom(caught)
		}
	}()
	r.frame = frame{file: newFile(name)}
	r.parse(text)
	return r.file.IsPlain(), nil
}

func (env *Environment) render(ctx context.Context, name, text string, vars *value.Map, out *buffer) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxDuration, errors.New("the render took longer than the limit of 30 seconds"))
	defer cancel()
	r := newRenderer(ctx, env, vars, out)
	defer func() {
		if caught := recover(); caught != nil {
			err = r.errorFrom(caught)
		}
	}()
	r.renderMain(name, text)
	return nil
}
