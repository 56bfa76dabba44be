// Package executiontest gives tests a Host over temporary folders.
package executiontest

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/fileserver"
	"github.com/natron-fleet/natron/value"
)

// Options describes a Host. The zero value has no files, grains or pillar.
type Options struct {
	// Files is the content of environment base, by path.
	Files map[string]string
	// Grains and Pillar are YAML.
	Grains, Pillar string
	Modules        []func() execution.Module
}

// New returns a masterless Host with the id "minion". A test that needs templates sets its Render.
func New(tb testing.TB, o Options) *execution.Host {
	tb.Helper()
	grains, pillar := Map(tb, o.Grains), Map(tb, o.Pillar)
	return &execution.Host{
		ID: "minion", ConfigDir: tb.TempDir(), DataDir: tb.TempDir(), Options: value.NewMap(),
		Grains: func() *value.Map { return grains },
		Pillar: func(context.Context) (*value.Map, error) { return pillar, nil },
		Files:  fileserver.NewRoots(map[string][]string{"base": {Tree(tb, o.Files)}}).Snapshot(),
		Table:  execution.NewTable(o.Modules...), Log: zap.NewNop(), Env: "base", Memo: &execution.Memo{},
	}
}

// Tree writes files, by path, into a new temporary folder and returns that.
func Tree(tb testing.TB, files map[string]string) string {
	tb.Helper()
	top := tb.TempDir()
	for name, content := range files {
		path := filepath.Join(top, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			tb.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			tb.Fatal(err)
		}
	}
	return top
}

// Map parses a YAML mapping, which may be empty.
func Map(tb testing.TB, text string) *value.Map {
	tb.Helper()
	parsed, err := value.ParseYAML("test.yaml", []byte(text))
	if err != nil {
		tb.Fatal(err)
	}
	mapping, ok := parsed.(*value.Map)
	if !ok && parsed != (value.None{}) {
		tb.Fatalf("want a mapping, got %s", parsed.TypeName())
	} else if !ok {
		return value.NewMap()
	}
	return mapping
}

// Call runs an execution function with arguments as they are written on a command line.
func Call(tb testing.TB, host *execution.Host, function string, words ...string) (value.Value, error) {
	args, kwargs := value.ParseArguments(words, nil)
	result, err := host.Call(tb.Context(), function, args, kwargs)
	return result.Value, err
}

// Apply runs a state function with arguments in YAML.
func Apply(tb testing.TB, host *execution.Host, function, arguments string) (execution.Outcome, error) {
	tb.Helper()
	state, err := host.Table.State(function)
	if err != nil {
		tb.Fatal(err)
	}
	return state.Apply(tb.Context(), host, Map(tb, arguments))
}

// Converge applies a state three times, and returns the second outcome: a dry run and a first run,
// which must both have changes, and another run, which must have none.
func Converge(tb testing.TB, host *execution.Host, function, arguments string) execution.Outcome {
	tb.Helper()
	var outcomes [3]execution.Outcome
	for i, run := range []string{"dry", "first", "second"} {
		host.Test, host.Memo = run == "dry", &execution.Memo{}
		outcome, err := Apply(tb, host, function, arguments)
		if err != nil || outcome.Failed || (outcome.Changes.Len() > 0) == (run == "second") {
			tb.Fatalf("%s run of %s %s: error %v, comment %q, changes %s", run, function, arguments, err, outcome.Comment, value.Repr(outcome.Changes.Clone()))
		}
		outcomes[i] = outcome
	}
	return outcomes[1]
}
