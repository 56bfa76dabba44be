package fleettest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/call"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

// ticking is a job that adds a line to a file each second.
func ticking(path string) string {
	return fmt.Sprintf("{function: cmd.run, args: ['echo >>%s'], seconds: 1}", path)
}

func (f *fleet) events(pattern string) (found []client.Event) {
	for event, err := range f.Client.Events(f.t.Context(), client.EventQuery{Pattern: pattern, StoredOnly: true, Since: time.Hour}) {
		found = append(found, testenv.Must(event, err))
	}
	return found
}

func TestScheduleOfConfigurationAndPillarRunsWhileTheMasterIsAwayAndIsReportedAfter(t *testing.T) {
	out := t.TempDir()
	configured, inPillar := filepath.Join(out, "configured"), filepath.Join(out, "pillar")
	f := start(t, files{"pillar/top.sls": "base: {'*': [jobs]}", "pillar/jobs.sls": "schedule: {p: " + ticking(inPillar) + ", bad: {function: test.ping, cron: often}}"})
	web := f.join("web", "schedule: {c: "+ticking(configured)+"}", "")
	f.awaitLines(inPillar, 1)
	f.Close()
	f.awaitLines(inPillar, lines(inPillar)+2)
	f.awaitLines(configured, 2)
	runs := lines(configured) + lines(inPillar)
	f.resume()
	f.await(web)
	testenv.Eventually(t, "each run is stored", func() bool { return len(f.events("salt/job/*/ret/web")) >= runs })
	testenv.WantText(t, f.text("web", "schedule.list"), "schedule:\n  bad:", "error:", "five", "  c:", "  p:")
}

func TestAJobThatReadsThePillarBringsItsScheduleUpToDate(t *testing.T) {
	f := start(t, files{"pillar/top.sls": "base: {'*': [jobs]}", "pillar/jobs.sls": "{{ broken"})
	f.join("web", "", "")
	f.mined("*", "anything")
	path := filepath.Join(f.dir, "ticks")
	f.write(files{"pillar/jobs.sls": "schedule: {p: " + ticking(path) + "}"})
	f.text("web", "pillar.ls")
	f.awaitLines(path, 1)
	testenv.WantText(t, f.text("web", "schedule.delete", "p"), "comes from the pillar", "'result': False")
	f.want("{'changes': {'p': 'disabled'}, 'comment': 'Disabled Job p in schedule.', 'result': True}", "web", "schedule.disable_job", "p")
	f.want("{'next_fire_time': None, 'result': True}", "web", "schedule.show_next_fire_time", "p")
}

func TestEditsOfTheScheduleTakeEffectAndOutlastTheMinion(t *testing.T) {
	f := start(t, files{})
	web, path := f.join("web", "schedule: {old: {function: test.ping, days: 1}}", ""), filepath.Join(f.dir, "ran")
	add := []string{"new", "function=cmd.run", "job_args=['echo >>" + path + "']", "when=2099-01-01 17:00"}
	testenv.WantText(t, f.text("web", "schedule.add", append(add, "test=True")...), "would be added")
	testenv.WantText(t, f.text("web", "schedule.add", append(add, "tset=True")...), "ERROR", "test")
	f.want("{'changes': {'new': 'added'}, 'comment': 'Added job: new to schedule.', 'result': True}", "web", "schedule.add", add...)
	testenv.WantText(t, f.text("web", "schedule.add", add...), "already exists", "'result': False")
	testenv.WantText(t, f.text("web", "schedule.add", "other", "function=test.pnig", "minutes=1"), "test.ping")
	testenv.WantText(t, f.text("web", "schedule.add", "other", "function=test.ping", "minuts=1"), "minutes")
	testenv.WantText(t, f.text("web", "schedule.delete", "old"), "'old': 'removed'")
	testenv.WantText(t, f.text("web", "schedule.add", "daily", "function=test.ping", "when=17:05"), "added")

	f.restart(web)
	f.want("{}", "web", "schedule.is_enabled", "old")
	f.want("{'next_fire_time': '2099-01-01T17:00:00', 'result': True}", "web", "schedule.show_next_fire_time", "new")
	testenv.WantText(t, f.text("web", "schedule.show_next_fire_time", "daily"), "T17:05:00")
	testenv.WantText(t, f.text("web", "schedule.run_job", "new"), "Scheduling Job new")
	f.awaitLines(path, 1)
	testenv.WantText(t, f.text("web", "schedule.modify", "new", add[2], "seconds=1"), "Modified job", "'old': {")
	f.awaitLines(path, 2)
	testenv.WantText(t, f.text("web", "schedule.disable"), "Disabled schedule")
	f.want("False", "web", "schedule.is_enabled")
	f.want("{'next_fire_time': None, 'result': True}", "web", "schedule.show_next_fire_time", "new")
	testenv.WantText(t, f.text("web", "schedule.purge"), "'new': 'removed', 'daily': 'removed'")
	f.want("{'enabled': False}", "web", "schedule.list", "return_yaml=False")
}

func TestTheDaemonTakesUpWhatCallAddsAndWhatReloadFinds(t *testing.T) {
	f := start(t, files{})
	web, called, reloaded := f.join("web", "", ""), filepath.Join(f.dir, "called"), filepath.Join(f.dir, "reloaded")
	testenv.Must(0, os.Mkdir(filepath.Join(web.dir, "minion.d"), 0o700))
	testenv.Must(0, os.WriteFile(filepath.Join(web.dir, "minion.d/schedule.conf"), []byte("schedule: {r: "+ticking(reloaded)+"}"), 0o600))
	f.text("web", "schedule.reload")
	f.awaitLines(reloaded, 1)
	var out bytes.Buffer
	if call.Main([]string{"-c", web.dir, "--local", "schedule.add", "c", "function=cmd.run", "job_args=['echo >>" + called + "']", "seconds=1"}, &out, &out) != 0 {
		t.Fatal(out.String())
	}
	f.awaitLines(called, 1)
}

func TestAScheduledApplyAndAManualOneTakeTurns(t *testing.T) {
	out := t.TempDir()
	f := start(t, files{"states/slow.sls": fmt.Sprintf(
		"work: {cmd.run: [name: 'echo in >>log; for i in $(seq 1200); do test -e go && break; sleep 0.05; done; echo out >>log', cwd: %s]}", out)})
	f.join("web", "schedule: {apply: {function: state.apply, args: [slow], run_on_start: True, days: 1}}", "")
	log := filepath.Join(out, "log")
	f.awaitLines(log, 1)
	testenv.WantText(t, f.text("web", "schedule.run_job", "apply"), "running already", "maxrunning")
	if refused := f.result(f.send("web", "state.apply", "slow", "queue=False")); refused.Retcode == 0 {
		t.Errorf("with queue=False: %s", value.Text(refused.Value))
	}
	manual := f.send("web", "state.apply", "slow")
	testenv.Eventually(t, "both are listed", func() bool {
		running := f.text("web", "saltutil.is_running", "state.*")
		return strings.Contains(running, manual.JID) && strings.Contains(running, "'user': 'schedule'")
	})
	testenv.Must(0, os.WriteFile(filepath.Join(out, "go"), nil, 0o600))
	if result := f.result(manual); result.Retcode != 0 {
		t.Error(value.Text(result.Value))
	}
	if got := string(testenv.Must(os.ReadFile(log))); got != "in\nout\nin\nout\n" {
		t.Errorf("the runs went %q", got)
	}
}

func TestJobsAreFoundAndEnded(t *testing.T) {
	f := start(t, files{})
	f.join("web", "", "")
	one, other := f.send("web", "test.sleep", "600"), f.send("web", "cmd.run", "sleep 600", "cwd=/")
	f.want(fmt.Sprintf("{'arg': [600], 'fun': 'test.sleep', 'jid': '%s', 'pid': %d, 'ret': '', 'tgt': 'web', 'tgt_type': 'glob', 'user': 'admin'}", one.JID, os.Getpid()),
		"web", "saltutil.find_job", one.JID)
	testenv.WantText(t, f.text("web", "saltutil.signal_job", one.JID, "1"), "2, 9 and 15")
	testenv.WantText(t, f.text("web", "saltutil.kill_job", one.JID), "Signal 9 sent to job "+one.JID)
	testenv.WantText(t, value.Text(f.result(one).Value), "killed")
	f.want(fmt.Sprintf("['Signal 15 sent to job %s at pid %d']", other.JID, os.Getpid()), "web", "saltutil.term_all_jobs")
	testenv.WantText(t, value.Text(f.result(other).Value), "killed")
	f.want("[]", "web", "saltutil.running")
	f.want("{}", "web", "saltutil.find_job", one.JID)
	f.want("", "web", "saltutil.term_job", one.JID)
}

func TestTheMasterRunsTheRunnersOfItsSchedule(t *testing.T) {
	f := start(t, files{"master": "schedule: {up: {function: manage.up, seconds: 1}}"})
	testenv.Eventually(t, "it has run twice", func() bool { return len(f.events("salt/run/*/ret")) >= 2 })
}
