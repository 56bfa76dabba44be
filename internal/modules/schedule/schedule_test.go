package schedule_test

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/internal/modules/schedule"
	"github.com/natron-fleet/natron/internal/modules/test"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

func newHost(t *testing.T) *execution.Host {
	return executiontest.New(t, executiontest.Options{Modules: []func() execution.Module{schedule.Module, test.Module}})
}

func TestStatesConvergeAndWriteNothingAmongTheConfiguration(t *testing.T) {
	host := newHost(t)
	host.Options = executiontest.Map(t, "schedule: {kept: {function: test.echo, args: [a], hours: 1}}")
	if outcome := testenv.Must(executiontest.Apply(t, host, "schedule.present", "{name: kept, function: test.echo, job_args: [a], hours: 1}")); outcome.Changes.Len() > 0 {
		t.Errorf("a job of the configuration was changed: %s", value.Repr(outcome.Changes))
	}
	executiontest.Converge(t, host, "schedule.present", "{name: new, function: test.ping, when: [17:00, Monday 5pm], splay: {start: 1, end: 5}}")
	testenv.WantText(t, value.Text(testenv.Must(executiontest.Call(t, host, "schedule.list"))), "'17:00'")
	executiontest.Converge(t, host, "schedule.disabled", "name: new")
	executiontest.Converge(t, host, "schedule.enabled", "name: new")
	executiontest.Converge(t, host, "schedule.present", "{name: new, function: test.ping, cron: '0 3 * * *'}")
	executiontest.Converge(t, host, "schedule.absent", "name: new")
	executiontest.Converge(t, host, "schedule.absent", "name: kept")
	if written := testenv.Must(os.ReadDir(host.ConfigDir)); len(written) > 0 {
		t.Errorf("wrote %v", written)
	}
}

func TestEditsMadeAtOnceAreAllKept(t *testing.T) {
	host := newHost(t)
	var editors sync.WaitGroup
	for i := range 10 {
		editors.Go(func() {
			testenv.Must(executiontest.Call(t, host, "schedule.add", fmt.Sprint("job", i), "function=test.ping", "days=1"))
		})
	}
	editors.Wait()
	if listed := testenv.Must(executiontest.Call(t, host, "schedule.list", "return_yaml=False")); listed.(*value.Map).Len() != 10 {
		t.Error(value.Repr(listed))
	}
}

func TestDamagedEditsAreNeverWrittenOver(t *testing.T) {
	host := newHost(t)
	path := filepath.Join(host.DataDir, "schedule")
	testenv.Must(0, os.WriteFile(path, []byte("damaged"), 0o600))
	_, err := executiontest.Call(t, host, "schedule.add", "job", "function=test.ping", "days=1")
	testenv.WantText(t, fmt.Sprint(err), path, "damaged")
	if kept := testenv.Must(os.ReadFile(path)); string(kept) != "damaged" {
		t.Errorf("it holds %q", kept)
	}
}
