package execution_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

// Module is the example in docs/architecture.md.
func Module() execution.Module {
	return execution.Module{States: []*execution.State{execution.DefineState("stamp.present", "Keeps one line in a file.", present)}}
}

func present(_ context.Context, host *execution.Host, p struct {
	Name string `salt:"name"`
	Text string `salt:"text"`
}) (execution.Outcome, error) {
	if old, _ := os.ReadFile(p.Name); string(old) == p.Text+"\n" {
		return execution.Outcome{Comment: p.Name + " is as it should be"}, nil
	}
	outcome := execution.Outcome{Changes: value.MapOf(value.Pair("text", value.String(p.Text)))}
	if host.Test {
		return outcome, nil
	}
	return outcome, safefile.WriteText(p.Name, p.Text+"\n", safefile.Options{})
}

func TestTheManualsStateChangesItsFileOnceAndNotInADryRun(t *testing.T) {
	state := testenv.Must(execution.NewTable(Module).State("stamp.present"))
	arguments := value.MapOf(value.Pair("name", value.String(filepath.Join(t.TempDir(), "stamp"))), value.Pair("text", value.String("hello")))
	for i, run := range []struct{ dry, changes bool }{{true, true}, {false, true}, {false, false}} {
		if outcome := testenv.Must(state.Apply(t.Context(), &execution.Host{Test: run.dry}, arguments)); (outcome.Changes.Len() > 0) != run.changes {
			t.Errorf("run %d: %+v", i+1, outcome)
		}
	}
}
