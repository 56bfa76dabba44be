package reactor_test

import (
	"errors"
	"testing"

	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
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
		_, sendErr := second.Client.Runner(t.Context(), client.MasterCall{Function: "event.send", Args: value.Strings([]string{"go"})})
		status, statusErr := second.Client.ReactorStatus(t.Context())
		// For a moment, the other nodes still route requests to the master that is gone.
		if err := errors.Join(sendErr, statusErr); rpc.IsOutage(err) {
			return false
		} else if err != nil {
			t.Fatal(err)
		}
		return status.GetInProgress() == 0
	})
	second.wantJobs("once")
}
