package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/testenv"
)

// startReacting starts a master that applies the state `first` to each new machine of the profile `folder`.
func startReacting(t *testing.T, first string, more map[string]string) *Master {
	t.Parallel()
	m := Start(t, map[string]string{
		"cloud.providers":  "here: {driver: local}\n",
		"cloud.profiles":   "folder: {provider: here, isolate: False}\n",
		"master":           "file_roots: {base: [states]}\nreactor:\n- 'salt/cloud/*/created': [created.sls]\n- 'work/done': [done.sls]\n",
		"created.sls":      "first:\n  local.state.apply:\n    - tgt: {{ data['name'] }}\n    - arg: [first]\n",
		"done.sls":         "retire:\n  runner.cloud.destroy:\n    - instances: {{ data['id'] }}\n",
		"states/first.sls": first,
	})
	m.Write(more)
	return m
}

func (m *Master) storedEvents(pattern string) string {
	return m.Run("events", pattern, "--since=1h", "--no-follow").Out
}

func awaitIdleReactor(t *testing.T, m *Master) {
	master := testenv.Must(client.Local(m.Dir))
	defer master.Close()
	testenv.Eventually(t, "the reactor has no backlog", func() bool {
		status := testenv.Must(master.ReactorStatus(t.Context()))
		return status.GetWaiting()+status.GetInProgress() == 0
	})
}

func TestEachMachineOfAMapGetsItsStateOnceThoughTheMasterIsKilled(t *testing.T) {
	const machines = 20
	listed := "folder:\n"
	for i := range machines {
		listed += fmt.Sprintf("- m%d\n", i)
	}
	m := startReacting(t, "echo {{ grains.id }} >>$DIR/applied: cmd.run\n", map[string]string{"map": listed, "cloud": "pool_size: 5\n"})
	applied := func() []string {
		text, _ := os.ReadFile(filepath.Join(m.Dir, "applied"))
		return strings.Fields(string(text))
	}
	creating := inBackground(m, "cloud", "-y", "-P", "-m", "map")
	testenv.Eventually(t, "half of the reactions have begun", func() bool { return strings.Count(m.Log(), "reacting") >= machines/2 })
	m.Signal(syscall.SIGKILL)
	m.Restart()
	if result := <-creating; result.Code != 0 {
		t.Fatalf("the map ended with %d: %s", result.Code, result.Err)
	}
	testenv.Eventually(t, "every job has returned", func() bool { return strings.Count(m.storedEvents("salt/job/*/ret/*"), "/ret/") >= machines })
	awaitIdleReactor(t, m)
	distinct := map[string]bool{}
	for _, id := range applied() {
		distinct[id] = true
	}
	if jobs := strings.Count(m.storedEvents("salt/job/*/new"), "/new"); len(applied()) != machines || len(distinct) != machines || jobs != machines {
		t.Errorf("%d jobs applied the state to %v\n%s", jobs, applied(), m.storedEvents("salt/job/*/ret/*"))
	}
	if failures := m.storedEvents("natron/reactor/failed"); failures != "" {
		t.Error(failures)
	}
}

func TestAStateThatEndsInAnEventGetsItsMachineDestroyed(t *testing.T) {
	m := startReacting(t, `work:
  cmd.run:
    - name: test {{ grains.id }} = good
work/done:
  event.send:
    - require: [cmd: work]
`, nil)
	m.Run("cloud", "-P", "-p", "folder", "good", "bad")
	testenv.Eventually(t, "good is destroyed", func() bool { return strings.HasSuffix(m.Phases("good"), "created destroying destroyed") })

	// The failed state is its job's outcome, and the machine stays created.
	testenv.Eventually(t, "bad has returned", func() bool { return m.storedEvents("salt/job/*/ret/bad") != "" })
	returned := m.Run("events", "salt/job/*/ret/bad", "--since=1h", "--no-follow", "--out=json")
	if code := fmt.Sprint(returned.Field("data", "retcode")); code != "2" {
		t.Errorf("the return code is %s in %s", code, returned.Out)
	}
	awaitIdleReactor(t, m)
	if phases := m.Phases("bad"); !strings.HasSuffix(phases, " created") || m.Keys() != "bad" {
		t.Errorf("bad went through %s, and the keys are %s", phases, m.Keys())
	}
}

func TestAStartCountsTowardsALoopAlsoIfTheMinionHasAnotherName(t *testing.T) {
	t.Parallel()
	m := Start(t, map[string]string{
		"cloud.providers": "here: {driver: local}\n",
		"cloud.profiles":  "folder: {provider: here, isolate: False, minion: {append_domain: example.com}}\n",
		"master":          "reactor_max_depth: 1\nreactor: [{grow: [grow.sls]}, {'salt/minion/*/start': [ping.sls]}]\n",
		"grow.sls":        "grow: {runner.cloud.profile: [prof: folder, instances: [web1]]}\n",
		"ping.sls":        "ping: {local.test.ping: [tgt: {{ data.id }}]}\n",
	})
	m.Run("run", "event.send", "grow")
	testenv.Eventually(t, "the minion is made", func() bool { return m.storedEvents("salt/cloud/web1/created") != "" })
	awaitIdleReactor(t, m)
	testenv.WantText(t, m.storedEvents("natron/reactor/failed"), "stopped a loop", "salt/minion/web1.example.com/start")
}
