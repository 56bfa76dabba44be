package reactor_test

import (
	"testing"

	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
)

func TestAMasterWithItsFilesElsewhereTakesAReactionOverAndDoesNotRepeatIt(t *testing.T) {
	t.Parallel()
	cluster := mastertest.StartCluster(t, "")
	files := map[string]string{
		"master":   "reactor: [{begin: both.sls}]",
		"both.sls": "job: {local.test.echo: [tgt: m1, arg: [once]]}\nwait: {runner.state.event: [tagmatch: go, count: 1, quiet: True]}",
	}
	first := &rig{Master: cluster.Master(files), t: t}
	t.Cleanup(first.join(mastertest.NewMinion("m1")))
	first.run("event.send", "begin")
	testenv.Eventually(t, "the job has started", func() bool { return len(first.jobs()) == 1 })
	second := &rig{Master: cluster.Master(files), t: t}
	first.Close()
	testenv.Eventually(t, "the runner has ended", func() bool {
		second.run("event.send", "go")
		return testenv.Must(second.Client.ReactorStatus(t.Context())).GetInProgress() == 0
	})
	second.wantJobs("once")
}
