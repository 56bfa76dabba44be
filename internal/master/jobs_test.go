package master_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// gate returns a command that says that it has started, and waits until open is called.
func gate(t *testing.T) (command string, started func() bool, open func()) {
	dir := t.TempDir()
	return "cd " + dir + " && echo >> started && until [ -e open ]; do sleep 0.02; done; echo through $(wc -l < started)",
		func() bool { _, err := os.Stat(filepath.Join(dir, "started")); return err == nil },
		func() { _ = os.WriteFile(filepath.Join(dir, "open"), nil, 0o600) }
}

func TestMinionRunsSeveralJobsAtOnceAndLongOnesAreWaitedFor(t *testing.T) {
	m := mastertest.Start(t, nil)
	newIdentity("web1").join(t, m)
	command, started, open := gate(t)
	slow := startJob(t, m.Client, "web1", "cmd.run", command+"; sleep 0.5")
	testenv.Eventually(t, "the slow job runs", started)
	if got := outcomesOf(t, startJob(t, m.Client, "web?", "cmd.run", "echo quick; exit 3"))["web1"]; got.Value != value.String("quick") || got.Retcode != 3 {
		t.Errorf("beside it: %+v", got)
	}
	open()
	if got := outcomesOf(t, slow)["web1"]; got.Value != value.String("through 1") {
		t.Errorf("the slow job: %+v", got)
	}
}

func TestOfflineLostAndSilentMinionsAreToldApart(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	newIdentity("offline").enrol(t, m)
	silent := newIdentity("silent").enrol(t, m)
	conn := silent.dial(t, m)
	testenv.Must(conn.SubscribeSync(silent.Commands()))
	_ = conn.Flush()
	stop := newIdentity("dying").join(t, m)
	command, started, _ := gate(t)
	job := startJob(t, m.Client, "*", "cmd.run", command)
	testenv.Eventually(t, "the job runs", started)
	stop()
	outcomes := outcomesOf(t, job)
	for id, want := range map[string]pb.OutcomeStatus{
		"offline": pb.OutcomeStatus_OUTCOME_STATUS_NOT_CONNECTED,
		"dying":   pb.OutcomeStatus_OUTCOME_STATUS_LOST,
		"silent":  pb.OutcomeStatus_OUTCOME_STATUS_NO_RESPONSE,
	} {
		if got := outcomes[id].Status; got != want {
			t.Errorf("%s: %v", id, got)
		}
	}
}

func TestResultLargerThanAMessageArrivesWholeWithItsStatus(t *testing.T) {
	m := mastertest.Start(t, nil)
	newIdentity("web1").join(t, m)
	got := outcomesOf(t, startJob(t, m.Client, "web1", "cmd.run", `head -c 3000000 /dev/zero | tr '\0' x; printf '\377'; exit 7`))["web1"]
	if got.Value != value.String(strings.Repeat("x", 3_000_000)+"\xff") || got.Retcode != 7 {
		t.Errorf("%d bytes, status %d", len(value.Text(got.Value)), got.Retcode)
	}
}

func TestJobThatEndsWhileTheMasterIsDownIsDeliveredLaterAndRanOnce(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	newIdentity("web1").join(t, m)
	caller := testenv.Must(client.Local(m.Settings.Dir))
	defer caller.Close()
	command, started, open := gate(t)
	job := startJob(t, caller, "web1", "cmd.run", command)
	testenv.Eventually(t, "the job runs", started)
	m.Close()
	open()
	m = mastertest.Resume(t, m.Settings.Dir)
	if got := outcomesOf(t, job)["web1"]; got.Value != value.String("through 1") {
		t.Errorf("got %+v", got)
	}
	if returns := storedEvents(t, m.Client, client.EventQuery{Pattern: "salt/job/*/ret/*"}); len(returns) != 1 {
		t.Errorf("%d returns are stored", len(returns))
	}
}

func TestTargetThatMatchesNothingAndOversizedArgumentsAreRefused(t *testing.T) {
	m := mastertest.Start(t, nil)
	newIdentity("web1").enrol(t, m)
	_, err := m.Client.Start(t.Context(), client.Call{Target: "db*", Function: "test.ping"})
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Code != pb.ErrorCode_ERROR_CODE_NO_MATCH {
		t.Errorf("no match: %v", err)
	}
	_, err = m.Client.Start(t.Context(), client.Call{Target: "*", Function: "cmd.run", Args: value.Strings([]string{strings.Repeat("x", 3<<20)})})
	if err == nil || !strings.Contains(err.Error(), "the limit is 512 KiB") {
		t.Errorf("3 MiB of arguments: %v", err)
	}
}
