package jinja_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/jinja"
	"github.com/natron-fleet/natron/value"
)

// recordedCase is a template from testdata/cases, with what Salt 3006.0 and Jinja 3.1.2 made of it as
// app/init.sls in testdata/tree. Its lines start with >, and are followed by = and the output as a
// JSON string, or by "! fails".
type recordedCase struct {
	place, template, output string
	fails                   bool
}

func recordedCases(tb testing.TB) (cases []recordedCase) {
	tb.Helper()
	files, _ := filepath.Glob("testdata/cases/*.txt")
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			tb.Fatal(err)
		}
		var lines []string
		for i, line := range strings.Split(string(data), "\n") {
			next := recordedCase{place: fmt.Sprintf("%s:%d", file, i+1), template: strings.Join(lines, "\n"), fails: line == "! fails"}
			if text, ok := strings.CutPrefix(line, ">"); ok {
				lines = append(lines, strings.TrimPrefix(text, " "))
			} else if quoted, ok := strings.CutPrefix(line, "= "); ok || next.fails {
				if ok && json.Unmarshal([]byte(quoted), &next.output) != nil {
					tb.Fatalf("%s: the output is no JSON string", next.place)
				}
				cases, lines = append(cases, next), nil
			}
		}
	}
	if len(cases) == 0 {
		tb.Fatal("found no cases")
	}
	return cases
}

func caseEnvironment(tb testing.TB) (*jinja.Environment, *value.Map) {
	tb.Helper()
	vars, err := value.ReadYAML("testdata/variables.yaml")
	if err != nil {
		tb.Fatal(err)
	}
	return &jinja.Environment{Cache: &jinja.Cache{}, Loader: func(_ context.Context, name string) (string, error) {
		data, err := fs.ReadFile(os.DirFS("testdata/tree"), name)
		return string(data), err
	}}, vars
}

func isDefect(err error) bool {
	failure, ok := errors.AsType[*jinja.Error](err)
	return err != nil && (!ok || failure.Kind == jinja.Internal)
}

func TestTemplatesRenderAsInSalt(t *testing.T) {
	env, vars := caseEnvironment(t)
	for _, c := range recordedCases(t) {
		output, err := env.Render(t.Context(), "app/init.sls", c.template, vars)
		if output != c.output || (err != nil) != c.fails || isDefect(err) {
			t.Errorf("%s\n got %q, %v\nwant %q, failure: %v", c.place, output, err, c.output, c.fails)
		}
	}
}
