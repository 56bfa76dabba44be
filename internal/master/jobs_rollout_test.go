package master_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func fleetOf(t *testing.T, size int) *mastertest.Master {
	m := mastertest.Start(t, nil)
	for i := range size {
		newIdentity(fmt.Sprint("web", i)).join(t, m)
	}
	return m
}

func shell(command string) client.Call {
	return client.Call{Target: "*", Function: "cmd.run", Args: value.Strings([]string{command})}
}

func byStatus(ctx context.Context, t *testing.T, c *client.Client, call client.Call, how client.Rollout) map[pb.OutcomeStatus][]client.Outcome {
	t.Helper()
	found := map[pb.OutcomeStatus][]client.Outcome{}
	for outcome, err := range c.Run(ctx, call, how) {
		if err != nil {
			t.Fatal(err)
		}
		found[outcome.Status] = append(found[outcome.Status], outcome)
	}
	return found
}

func TestBatchKeepsToItsWidthAndPassesOverAbsentMinions(t *testing.T) {
	t.Parallel()
	m := fleetOf(t, 7)
	newIdentity("absent").enrol(t, m)
	for _, how := range []client.Rollout{{Batch: "2"}, {Batch: "25%", FailHard: true}} {
		dir := t.TempDir()
		got := byStatus(t.Context(), t, m.Client, shell("cd "+dir+"; touch $$; sleep 0.05; ls | wc -l; rm $$"), how)
		if len(got[pb.OutcomeStatus_OUTCOME_STATUS_RETURNED]) != 7 || len(got[pb.OutcomeStatus_OUTCOME_STATUS_NOT_CONNECTED]) != 1 {
			t.Errorf("%+v: %v", how, got)
		}
		for _, outcome := range got[pb.OutcomeStatus_OUTCOME_STATUS_RETURNED] {
			if atOnce := testenv.Must(strconv.Atoi(value.Text(outcome.Value))); atOnce > 2 {
				t.Errorf("%+v: %d ran at once", how, atOnce)
			}
		}
	}
}

func TestFailureInTheFirstBatchStartsNoOtherEvenIfItComesLast(t *testing.T) {
	t.Parallel()
	m := fleetOf(t, 6)
	dir := t.TempDir()
	got := byStatus(t.Context(), t, m.Client, shell("cd "+dir+"; echo >> runs; mkdir first 2>/dev/null || exit 0; sleep 0.3; echo broken; exit 7"),
		client.Rollout{Batch: "2", FailHard: true})
	returned := got[pb.OutcomeStatus_OUTCOME_STATUS_RETURNED]
	if runs := len(testenv.Must(os.ReadFile(dir + "/runs"))); runs != 2 || len(returned) != 2 || len(got[pb.OutcomeStatus_OUTCOME_STATUS_SKIPPED]) != 4 {
		t.Fatalf("%d runs: %v", runs, got)
	}
	if max(returned[0].Retcode, returned[1].Retcode) != 7 {
		t.Errorf("%+v", returned)
	}
}

func TestSubsetTakesConnectedMinionsAndTheSameOnesWhenRepeated(t *testing.T) {
	t.Parallel()
	m := fleetOf(t, 4)
	for i := range 8 {
		newIdentity(fmt.Sprint("absent", i)).enrol(t, m)
	}
	call, runs := counted(t, "*")
	if got := byStatus(t.Context(), t, m.Client, call, client.Rollout{Subset: 3}); len(got) != 1 || runs() != 3 {
		t.Errorf("%d runs: %v", runs(), got)
	}
	call.Target, call.Once = "web*", "the key"
	for range 5 {
		if got := byStatus(t.Context(), t, m.Client, call, client.Rollout{Subset: 2, Batch: "1"}); len(got[pb.OutcomeStatus_OUTCOME_STATUS_RETURNED]) != 2 || runs() != 5 {
			t.Errorf("%d runs: %v", runs(), got)
		}
	}
}

func TestTimeoutAndKillEndTheWholeProcessGroup(t *testing.T) {
	t.Parallel()
	m := fleetOf(t, 1)
	for _, ending := range []string{"timeout=1", "timeout=600"} {
		path := filepath.Join(t.TempDir(), "pid")
		job := startJob(t, m.Client, "web0", "cmd.run", "sleep 600 & echo $! > "+path+"; wait", ending)
		child := 0
		testenv.Eventually(t, "the child runs", func() bool {
			text, _ := os.ReadFile(path)
			child, _ = strconv.Atoi(strings.TrimSpace(string(text)))
			return child != 0
		})
		if ending == "timeout=600" {
			testenv.WantText(t, value.Repr(outcomesOf(t, startJob(t, m.Client, "web0", "saltutil.running"))["web0"].Value), job.JID, "cmd.run", "admin")
			startJob(t, m.Client, "web0", "saltutil.kill_job", job.JID)
		}
		if got := outcomesOf(t, job)["web0"]; got.Status != pb.OutcomeStatus_OUTCOME_STATUS_RETURNED || got.Retcode == 0 {
			t.Errorf("%s: %+v", ending, got)
		}
		testenv.Eventually(t, "the child has ended", func() bool {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", child))
			return syscall.Kill(child, 0) != nil || strings.Contains(string(status), ") Z")
		})
	}
}

func TestSeveralFunctionsRunInOrderAsOneJob(t *testing.T) {
	t.Parallel()
	m := fleetOf(t, 1)
	calls := []execution.Invocation{{Function: "grains.setval"}, {Function: "cmd.run"}, {Function: "grains.get"}}
	for i, words := range [][]string{{"role", "val=db"}, {"exit 4"}, {"role"}} {
		calls[i].Args, calls[i].Kwargs = value.ParseArguments(words, nil)
	}
	job := execution.Compound(calls)
	got := outcomesOf(t, startCall(t, m.Client, client.Call{Target: "web0", Function: job.Function, Args: job.Args}))["web0"]
	testenv.WantText(t, value.Repr(got.Value), "'grains.get': 'db'")
	if assigned := value.Repr(value.MapFromProto(m.Worker.Fleet.Key("web0").GetGrains())); got.Retcode != 4 || assigned != "{'role': 'db'}" {
		t.Errorf("%+v, and the master holds %s", got, assigned)
	}
}
