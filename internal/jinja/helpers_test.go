package jinja_test

import (
	"context"
	"errors"
	"io/fs"
	"testing"

	"github.com/natron-fleet/natron/internal/jinja"
	"github.com/natron-fleet/natron/value"
)

type files map[string]string

func (f files) environment() *jinja.Environment {
	return &jinja.Environment{Loader: func(_ context.Context, name string) (string, error) {
		if text, ok := f[name]; ok {
			return text, nil
		}
		return "", fs.ErrNotExist
	}}
}

// variables takes names and values in turn.
func variables(pairs ...any) *value.Map {
	vars := value.NewMap()
	for i := 0; i < len(pairs); i += 2 {
		vars.Set(pairs[i].(string), pairs[i+1].(value.Value))
	}
	return vars
}

func parseYAML(tb testing.TB, text string) value.Value {
	tb.Helper()
	v, err := value.ParseYAML("", []byte(text))
	if err != nil {
		tb.Fatal(err)
	}
	return v
}

func wantOutput(t *testing.T, env *jinja.Environment, template string, vars *value.Map, want string) {
	t.Helper()
	if got, err := env.Render(t.Context(), "app/init.sls", template, vars); got != want || err != nil {
		t.Errorf("%.200s\n got %.200q, %v\nwant %q", template, got, err, want)
	}
}

func wantFailure(t *testing.T, env *jinja.Environment, template string, vars *value.Map, kind jinja.Kind) *jinja.Error {
	t.Helper()
	output, err := env.Render(t.Context(), "app/init.sls", template, vars)
	failure, ok := errors.AsType[*jinja.Error](err)
	if !ok || failure.Kind != kind {
		t.Fatalf("%.200s\n got %.200q, %v\nwant an error of kind %d", template, output, err, kind)
	}
	return failure
}
