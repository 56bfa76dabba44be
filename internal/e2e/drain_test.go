package e2e

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

// startOrchestrating returns once a run waits, in the first of its two jobs, for the file `gate`.
func startOrchestrating(t *testing.T) (*Master, <-chan Result) {
	t.Parallel()
	m := Start(t, map[string]string{"master": "file_roots: {base: [states]}\n", "states/two.sls": `
first:
  salt.function: [{name: cmd.run}, {tgt: web}, {arg: ['touch $DIR/reached; until [ -e $DIR/gate ]; do sleep 0.05; done']}]
second:
  salt.function: [{name: test.echo}, {tgt: web}, {arg: [the second step]}, {require: [first]}]
`})
	m.AddPlainMinion("web", nil)
	m.Run("access", "issue", "alice", "--role", "operate")
	run := inBackground(m, "run", "--credential", "alice.cred", "state.orchestrate", "two")
	testenv.Eventually(t, "the first step runs", func() bool {
		_, err := os.Stat(m.Dir + "/reached")
		return err == nil
	})
	return m, run
}

// terminate returns once the master has begun to drain.
func terminate(t *testing.T, m *Master) {
	testenv.Must(m, syscall.Kill(m.Pid(), syscall.SIGTERM))
	testenv.Eventually(t, "the master drains", func() bool { return strings.Contains(m.Log(), "stopping: ") })
}

func TestSIGTERMRefusesNewRequestsAndLetsARunFinish(t *testing.T) {
	m, run := startOrchestrating(t)
	terminate(t, m)
	testenv.WantText(t, m.Expect(1, "key", "-L").Err, "the master is stopping")
	testenv.WantText(t, m.Expect(1, "run", "--credential", "alice.cred", "manage.up").Err, "the master is stopping")
	m.Write(map[string]string{"gate": ""})
	if result := <-run; result.Code != 0 || !strings.Contains(result.Out, "the second step") {
		t.Errorf("the run ended with %+v", result)
	}
	equal(t, "the exit code", m.Wait(), 0)
	testenv.WantText(t, m.Log(), `{"unfinished": 0}`)
}

func TestARunThatOutlastsTheDrainIsEndedByTheNextStart(t *testing.T) {
	m, run := startOrchestrating(t)
	m.Restart()
	// The run may be asking after its job just then, which is a second request.
	if !regexp.MustCompile(`{"unfinished": [12]}`).MatchString(m.Log()) {
		t.Errorf("the log does not count the run as unfinished:\n%s", m.Log())
	}
	result := <-run
	testenv.WantText(t, result.Out+result.Err, "cut short")
}

func TestASecondSignalEndsADrainingMaster(t *testing.T) {
	m, run := startOrchestrating(t)
	terminate(t, m)
	m.Signal(syscall.SIGINT)
	if strings.Contains(m.Log(), `"unfinished"`) {
		t.Error("the master drained to the end")
	}
	m.Restart()
	equal(t, "the run's exit code", (<-run).Code, 1)
}

func TestAFollowerOfEventsDoesNotHoldUpARestart(t *testing.T) {
	t.Parallel()
	m := Start(t, nil)
	master := testenv.Must(client.Local(m.Dir))
	defer master.Close()
	seen := make(chan error, 1)
	cursor := testenv.Must(master.Cursor(t.Context()))
	go func() {
		for _, err := range master.Events(t.Context(), client.EventQuery{Pattern: "after/*", Cursor: cursor}) {
			seen <- err
			return
		}
	}()
	m.Keys() // By its end, the follower's request has reached the master.
	m.Restart()
	testenv.WantText(t, m.Log(), `{"unfinished": 0}`)
	m.Run("run", "event.send", "after/restart")
	if err := <-seen; err != nil {
		t.Error(err)
	}
}

func TestAWorkerDrainsAndExitsCleanly(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	worker := &Master{Dir: mastertest.StartCluster(t, "").Folder(nil), tb: t}
	log := testenv.Must(os.Create(worker.Dir + "/master.log"))
	defer log.Close()
	worker.process = worker.command(t.Context(), testbin.Master(t), "worker")
	worker.process.Stderr = log
	testenv.Must(worker, worker.process.Start())
	testenv.Eventually(t, "the worker is ready", func() bool { return strings.Contains(worker.Log(), "worker is ready") })
	terminate(t, worker)
	equal(t, "the exit code", worker.Wait(), 0)
	testenv.WantText(t, worker.Log(), `{"unfinished": 0}`)
}
