package master_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// counted returns a call whose result is how often it has run.
func counted(t *testing.T, target string) (call client.Call, runs func() int) {
	path := filepath.Join(t.TempDir(), "runs")
	call = client.Call{Target: target, Function: "cmd.run", Args: value.Strings([]string{"echo >> " + path + "; wc -l < " + path})}
	return call, func() int { text, _ := os.ReadFile(path); return len(text) }
}

func startCall(t *testing.T, c *client.Client, call client.Call) *client.Job {
	t.Helper()
	job := testenv.Must(c.Start(t.Context(), call))
	t.Cleanup(job.Close)
	return job
}

func runIn(t *testing.T, m *mastertest.Master, one identity, dir string) (stop func()) {
	stop = testenv.Must(m.Run(one.Minion, dir))
	t.Cleanup(stop)
	return stop
}

func TestRepeatedRequestIsOneJobAtOnceLaterAndAfterARestart(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	newIdentity("web1").join(t, m)
	call, runs := counted(t, "web1")
	call.Once = "the key"
	var (
		racing sync.WaitGroup
		jobs   = make([]*client.Job, 20)
	)
	for i := range jobs {
		racing.Go(func() { jobs[i] = startCall(t, m.Client, call) })
	}
	racing.Wait()
	outcomesOf(t, jobs[0])
	m.Close()
	m = mastertest.Resume(t, m.Settings.Dir)
	again := startCall(t, m.Client, call)
	if got := outcomesOf(t, again)["web1"]; got.Value != value.String("1") || runs() != 1 {
		t.Errorf("%+v after %d runs", got, runs())
	}
	for _, job := range jobs {
		if job.JID != again.JID {
			t.Errorf("jobs %s and %s", job.JID, again.JID)
		}
	}
	if events := storedEvents(t, m.Client, client.EventQuery{Pattern: "salt/job/*"}); len(events) != 2 {
		t.Errorf("%d events for one job and its return", len(events))
	}
}

func TestQueuedJobReachesAMinionThatReturnsEvenAfterAMasterRestart(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	away := newIdentity("away").enrol(t, m)
	plain, plainRuns := counted(t, "away")
	if got := outcomesOf(t, startCall(t, m.Client, plain))["away"]; got.Status != pb.OutcomeStatus_OUTCOME_STATUS_NOT_CONNECTED {
		t.Errorf("without a queue: %+v", got)
	}
	queued, _ := counted(t, "away")
	queued.QueueFor = time.Hour
	jid := startCall(t, m.Client, queued).JID
	m.Close()
	m = mastertest.Resume(t, m.Settings.Dir)
	runIn(t, m, away, t.TempDir())
	if got := outcomesOf(t, m.Client.Attach(jid, "away"))["away"]; got.Value != value.String("1") || plainRuns() != 0 {
		t.Errorf("%+v, and the job that was not queued ran %d times", got, plainRuns())
	}
}

func TestQueuedJobThatExpiresOrIsKilledOrWasMeantForAnotherKeyNeverRuns(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	late, replaced := newIdentity("late").enrol(t, m), newIdentity("replaced").enrol(t, m)
	call, runs := counted(t, "late")
	call.QueueFor = 200 * time.Millisecond
	expiring := startCall(t, m.Client, call)
	call.QueueFor = time.Hour
	killed := startCall(t, m.Client, call)
	call.Target = "replaced"
	startCall(t, m.Client, call)

	if got := outcomesOf(t, expiring)["late"]; got.Status != pb.OutcomeStatus_OUTCOME_STATUS_NOT_CONNECTED {
		t.Errorf("the expired job: %+v", got)
	}
	testenv.Eventually(t, "the miss is announced", func() bool {
		return len(storedEvents(t, m.Client, client.EventQuery{Pattern: "natron/job/" + expiring.JID + "/missed/late"})) == 1
	})
	startJob(t, m.Client, "late", "saltutil.kill_job", killed.JID)
	testenv.WantText(t, value.Text(outcomesOf(t, killed)["late"].Value), "killed")
	if err := m.Worker.Fleet.Revoke(t.Context(), replaced.Key); err != nil {
		t.Fatal(err)
	}
	newIdentity("replaced").join(t, m)
	late.join(t, m)
	outcomesOf(t, startJob(t, m.Client, "*", "cmd.run", "sleep 0.2"))
	if runs() != 0 {
		t.Errorf("%d runs", runs())
	}
}

func TestQueuedJobThatAMinionsRestartCutShortIsNotRunAgain(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	one, dir := newIdentity("web1").enrol(t, m), t.TempDir()
	stop := runIn(t, m, one, dir)
	command, started, open := gate(t)
	job := startCall(t, m.Client, client.Call{Target: "web1", Function: "cmd.run", Args: value.Strings([]string{command}), QueueFor: time.Hour})
	testenv.Eventually(t, "the job runs", started)
	stop()
	open()
	runIn(t, m, one, dir)
	if got := outcomesOf(t, job)["web1"]; got.Status != pb.OutcomeStatus_OUTCOME_STATUS_LOST {
		t.Errorf("%+v", got)
	}
}

func TestResultOutlastsTheMinionWhileTheMasterIsDown(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	one, dir := newIdentity("web1"), t.TempDir()
	stop := testenv.Must(m.Join(t.Context(), one.Minion, dir))
	command, started, open := gate(t)
	jid := startJob(t, m.Client, "web1", "cmd.run", command+"; seq 100000").JID
	testenv.Eventually(t, "the job runs", started)
	m.Close()
	open()
	kept := func() bool { return len(testenv.Must(filepath.Glob(dir+"/var/lib/natron/minion/results*/"+jid))) == 1 }
	testenv.Eventually(t, "the result is on disk", kept)
	stop()
	m = mastertest.Resume(t, m.Settings.Dir)
	runIn(t, m, one, dir)
	got := value.Text(outcomesOf(t, m.Client.Attach(jid, "web1"))["web1"].Result())
	if !strings.HasPrefix(got, "through 1\n") || !strings.HasSuffix(got, "\n100000") {
		t.Errorf("%.100s", got)
	}
	testenv.Eventually(t, "the file is gone", func() bool { return !kept() })
}

func TestTargetsKnowTheGrainsOfAbsentMinionsAfterARestart(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	newIdentity("gone").join(t, m)()
	newIdentity("back").join(t, m)
	m.Close()
	m = mastertest.Resume(t, m.Settings.Dir)
	// Those on their way back are not yet known to be offline.
	got := outcomesOf(t, startCall(t, m.Client, client.Call{Target: "kernel:Linux", TargetType: "grain", Function: "test.ping"}))
	if len(got) != 2 || got["gone"].Status != pb.OutcomeStatus_OUTCOME_STATUS_NOT_CONNECTED || !got["back"].Succeeded() {
		t.Errorf("%+v", got)
	}
}

func TestSecondProcessWithTheSameKeyIsReportedGetsNoJobAndTakesOverLater(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	one := newIdentity("web1")
	stopOriginal := one.join(t, m)
	runIn(t, m, one, t.TempDir())
	var conflicts []client.Event
	testenv.Eventually(t, "the conflict is announced", func() bool {
		conflicts = storedEvents(t, m.Client, client.EventQuery{Pattern: "natron/minion/web1/conflict"})
		return len(conflicts) > 0
	})
	for _, side := range []string{"serving", "refused"} {
		source, _ := conflicts[0].Data().Get(side)
		testenv.WantText(t, value.Text(source), "process ", "from 127.0.0.1")
	}
	call, runs := counted(t, "web1")
	for range 20 {
		outcomesOf(t, startCall(t, m.Client, call))
	}
	stopOriginal()
	if starts := storedEvents(t, m.Client, client.EventQuery{Pattern: "salt/minion/web1/start"}); runs() != 20 || len(starts) == 0 {
		t.Errorf("20 jobs ran %d times, after %d starts", runs(), len(starts))
	}
	testenv.Eventually(t, "the other takes over", func() bool { return m.Worker.Fleet.Ping(t.Context(), one.Key) == nil })
}

func TestClonesThatConnectTogetherRunEachJobOnce(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, nil)
	one := newIdentity("web1").enrol(t, m)
	for range 6 {
		runIn(t, m, one, t.TempDir())
	}
	if err := m.Worker.Fleet.Await(t.Context(), one.Key); err != nil {
		t.Fatal(err)
	}
	call, runs := counted(t, "web1")
	for range 20 {
		outcomesOf(t, startCall(t, m.Client, call))
	}
	if runs() != 20 {
		t.Errorf("20 jobs ran %d times", runs())
	}
}

func TestReturnsExpireByTheSetting(t *testing.T) {
	t.Parallel()
	m := mastertest.Start(t, map[string]string{"master": "keep_jobs_seconds: 3\n"})
	newIdentity("web1").join(t, m)
	outcomesOf(t, startJob(t, m.Client, "web1", "test.ping"))
	stored := func() int {
		count := 0
		for _, event := range storedEvents(t, m.Client, client.EventQuery{Pattern: "salt/job/*"}) {
			if event.Event != nil {
				count++
			}
		}
		return count
	}
	testenv.Eventually(t, "the job and its return are stored", func() bool { return stored() == 2 })
	testenv.Eventually(t, "they have expired", func() bool { return stored() == 0 })
}
