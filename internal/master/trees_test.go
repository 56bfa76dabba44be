package master_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

const roots = "file_roots: {base: [states]}\npillar_roots: {base: [pillar]}\n"

func mapOf(text string) *value.Map {
	return testenv.Must(value.ParseYAML("", []byte(text))).(*value.Map)
}

func run(t *testing.T, m *mastertest.Master, id, function string, words ...string) (text string, code int) {
	t.Helper()
	outcome := outcomesOf(t, startJob(t, m.Client, id, function, words...))[id]
	return value.Text(outcome.Value), outcome.Retcode
}

func TestPillarGoesByTheGrainsThatTheMasterHolds(t *testing.T) {
	m := mastertest.Start(t, map[string]string{
		"master": roots, "pillar/top.sls": "base:\n  'G@role:db': [db]\n", "pillar/db.sls": "password: db-secret\n",
	})
	assigned, claiming := newIdentity("assigned"), newIdentity("claiming")
	assigned.Key.Grains = value.MapToProto(mapOf("role: db"))
	claiming.Options.Set("grains", mapOf("role: db"))
	assigned.join(t, m)
	claiming.join(t, m)
	password := func(id string) string {
		text, _ := run(t, m, id, "pillar.get", "password")
		return text
	}
	if got := password("assigned"); got != "db-secret" {
		t.Errorf("with the grain assigned: %s", got)
	}
	testenv.WantText(t, password("claiming"), "role", "natron key --grains", "trust_minion_grains")

	// What the minion does to its own grains stays a claim. What an operator asks for is assigned.
	run(t, m, "claiming", "state.single", "grains.present", "role", "value=db")
	testenv.WantText(t, password("claiming"), "trust_minion_grains")
	run(t, m, "claiming", "grains.setval", "role", "db")
	testenv.Must(m.Client.AssignGrains(t.Context(), "assigned", mapOf("role: null")))
	if now, withdrawn := password("claiming"), password("assigned"); now != "db-secret" || withdrawn != "" {
		t.Errorf("after grains.setval: %q; with the grain removed: %q", now, withdrawn)
	}
}

func TestPillarKeepsTheHostNamesOfEnrolment(t *testing.T) {
	m := mastertest.Start(t, map[string]string{"master": roots, "pillar/top.sls": "base: {'*': [a]}\n", "pillar/a.sls": "for: {{ grains.fqdn }}\n"})
	web := newIdentity("web1")
	web.Options.Set("grains", mapOf("fqdn: web1.example.com"))
	web.join(t, m)()
	web.Options.Set("grains", mapOf("fqdn: db1.example.com"))
	t.Cleanup(testenv.Must(m.Run(web.Minion, t.TempDir())))
	testenv.Eventually(t, "it is back", func() bool { return m.Worker.Fleet.Ping(t.Context(), web.Key) == nil })
	if text, _ := run(t, m, "web1", "pillar.get", "for"); strings.HasPrefix(text, "db1") || !strings.Contains(text, "web1.example.com") && !strings.Contains(text, "fqdn") {
		t.Errorf("got %s", text)
	}
}

func TestPillarThatFailsToRenderChangesNothingAndLeaksNothing(t *testing.T) {
	target := filepath.Join(t.TempDir(), "config")
	m := mastertest.Start(t, map[string]string{
		"master": roots, "pillar/top.sls": "base: {'*': [app]}\n", "pillar/app.sls": "a: 1\nb: {{ others_secret }}\n",
		"states/app.sls": target + ":\n  file.managed:\n  - contents: {{ salt['pillar.get']('b', 'default') }}\n",
	})
	newIdentity("web1").join(t, m)
	text, code := run(t, m, "web1", "state.apply", "app")
	testenv.WantText(t, text, "app.sls:2")
	if _, err := os.Stat(target); err == nil || code == 0 || strings.Contains(text, "others_secret") {
		t.Errorf("code %d, file %v: %s", code, err, text)
	}
}

func TestPillarAndFilesLargerThanAMessageArriveWhole(t *testing.T) {
	target, big := filepath.Join(t.TempDir(), "big"), strings.Repeat("0123456789", 300_000)
	m := mastertest.Start(t, map[string]string{
		"master": roots, "pillar/top.sls": "base: {'*': [big]}\n", "pillar/big.sls": "big: x" + big + "\n", "states/big": big,
	})
	newIdentity("web1").join(t, m)
	run(t, m, "web1", "state.single", "file.managed", target, "source=salt://big")
	written, _ := os.ReadFile(target)
	if text, _ := run(t, m, "web1", "pillar.get", "big"); text != "x"+big || string(written) != big {
		t.Errorf("%d bytes of pillar, %d of the file", len(text), len(written))
	}
}

func TestUnchangedRunCostsTheSameFewRoundTripsHoweverManyFiles(t *testing.T) {
	for _, count := range []int{3, 300} {
		files, dir := map[string]string{"master": roots, "states/top.sls": "base: {'*': [all]}\n"}, t.TempDir()
		for i := range count {
			files[fmt.Sprint("states/files/", i)] = fmt.Sprint(i, " {{ grains.id }}")
			files["states/all.sls"] += fmt.Sprintf("%s/%d:\n  file.managed: [{source: salt://files/%[2]d}, {template: jinja}]\n", dir, i)
		}
		m := mastertest.Start(t, files)
		web := newIdentity("web1")
		web.join(t, m)
		if text, code := run(t, m, "web1", "state.apply"); code != 0 {
			t.Fatal(text)
		}
		observer := dialAccount(t, m, bus.AccountFleet)
		sent := testenv.Must(observer.SubscribeSync(web.Request(bus.UpFiles)))
		_ = observer.Flush()
		text, _ := run(t, m, "web1", "state.apply")
		_ = observer.Flush()
		if requests, _, _ := sent.Pending(); requests != 1 || strings.Count(text, "'changes': {}") != count {
			t.Errorf("%d files: %d requests, %.200s", count, requests, text)
		}
	}
}

func TestFilesAreConfinedToTheRootsAndAnUnsupportedBackendIsRefused(t *testing.T) {
	m := mastertest.Start(t, map[string]string{
		"master":   roots + "file_ignore_glob: ['*.key']\nfile_ignore_regex: '/private($|/)'\n",
		"states/a": "inside", "states/b.key": "secret", "states/private/c": "secret", "pillar/p.sls": "secret",
	})
	if err := os.Symlink(m.Settings.DataDir()+"/secrets/ca.key", m.Settings.Dir+"/states/link"); err != nil {
		t.Fatal(err)
	}
	newIdentity("web1").join(t, m)
	for path, want := range map[string]bool{"a": true, "link": false, "b.key": false, "private/c": false, "../pillar/p.sls": false, m.Settings.Dir + "/pillar/p.sls": false} {
		text, _ := run(t, m, "web1", "cp.get_file_str", "salt://"+path)
		if got := text == "inside" || text == "secret" || strings.Contains(text, "PRIVATE"); got != want {
			t.Errorf("%s gave %q", path, text)
		}
	}
	m = mastertest.Start(t, map[string]string{"master": roots + "fileserver_backend: [gitfs, roots]\n", "states/a.sls": ""})
	newIdentity("web1").join(t, m)
	text, _ := run(t, m, "web1", "state.apply", "a")
	testenv.WantText(t, text, "master:3", "gitfs is not supported")
}

func TestStartupStatesRunAtEachStartExceptAnAdoptedMachinesFirst(t *testing.T) {
	for adopted, want := range map[bool]string{false: "xx", true: "x"} {
		marks := filepath.Join(t.TempDir(), "marks")
		m := mastertest.Start(t, map[string]string{"master": roots, "states/mark.sls": "printf x >>" + marks + ": cmd.run\n"})
		web := newIdentity("web1")
		web.Key.Adopted, web.Options = adopted, mapOf("{startup_states: sls, sls_list: [mark]}")
		returns := func() int { return len(storedEvents(t, m.Client, client.EventQuery{Pattern: "salt/job/*/ret/web1"})) }
		stop := web.join(t, m)
		testenv.Eventually(t, "the first start is over", func() bool { return returns() == len(want)-1 })
		stop()
		t.Cleanup(testenv.Must(m.Run(web.Minion, t.TempDir())))
		testenv.Eventually(t, "the second start is over", func() bool { return returns() == len(want) })
		starts := storedEvents(t, m.Client, client.EventQuery{Pattern: "salt/minion/web1/start"})
		if got := string(testenv.Must(os.ReadFile(marks))); got != want || len(starts) != len(want) {
			t.Errorf("adopted %v: ran %q, with %d start events", adopted, got, len(starts))
		}
	}
}

func TestCallerHearsOfProgressWhileARunGoesOn(t *testing.T) {
	command, _, open := gate(t)
	m := mastertest.Start(t, map[string]string{"master": roots, "states/slow.sls": fmt.Sprintf("first: test.nop\nwait:\n  cmd.run: [{name: %q}]\n", command)})
	newIdentity("web1").join(t, m)
	job := startJob(t, m.Client, "web1", "state.apply", "slow")
	defer time.AfterFunc(time.Minute, open).Stop()
	var heard string
	job.OnProgress = func(progress *pb.Progress) {
		if heard = fmt.Sprint(progress.GetId(), " ", progress.GetDone(), "/", progress.GetTotal(), " ", progress.GetWhat()); progress.GetDone() == 1 {
			open()
		}
	}
	if outcomesOf(t, job); heard != "web1 1/2 cmd.run wait" {
		t.Errorf("heard %q", heard)
	}
}

func TestMinionsEventsCarryItsOwnIDAndCannotPoseAsOthers(t *testing.T) {
	m := mastertest.Start(t, nil)
	newIdentity("web1").join(t, m)
	for _, tag := range []string{"salt/cloud/db1/created", "salt/job/1/new", "salt/key", "salt/minion/db1/x", "salt/minion/web1/start", "natron/waiting/a", "a\tb"} {
		if text, code := run(t, m, "web1", "event.send", tag); code == 0 {
			t.Errorf("%s: %s", tag, text)
		}
	}
	run(t, m, "web1", "event.send", "myco/a.b */done", "{id: db1}")
	events := storedEvents(t, m.Client, client.EventQuery{Pattern: "myco/*"})
	if len(events) != 1 || events[0].GetTag() != "myco/a.b */done" || events[0].GetMinion().GetId() != "web1" ||
		value.Repr(value.FromProto(events[0].GetMinion().GetData())) != "{'id': 'db1'}" {
		t.Errorf("stored %v", events)
	}
}

func TestTargetsGoByGrainsPillarAndNodegroups(t *testing.T) {
	m := mastertest.Start(t, map[string]string{
		"master": roots + "nodegroups: {front: 'web* and not G@tier:2'}\n", "pillar/top.sls": "base: {db1: [db]}\n", "pillar/db.sls": "engine: pg\n",
	})
	for _, id := range []string{"web1", "web2", "db1"} {
		newIdentity(id).join(t, m)
	}
	newIdentity("web-never-seen").enrol(t, m)
	run(t, m, "web2", "state.single", "grains.present", "tier", "value=2")
	for _, c := range [][3]string{{"grain", "tier:2", "web2"}, {"nodegroup", "front", "web1"}, {"pillar", "engine:pg", "db1"}, {"list", "db1,ghost", "db1 ghost"}} {
		job := testenv.Must(m.Client.Start(t.Context(), client.Call{TargetType: c[0], Target: c[1], Function: "test.ping"}))
		if got := strings.Join(slices.Sorted(maps.Keys(outcomesOf(t, job))), " "); got != c[2] {
			t.Errorf("%s %s: %s", c[0], c[1], got)
		}
		job.Close()
	}
}

func TestTemplatesCommandsGetAShellOnlyWhenTheyAsk(t *testing.T) {
	m := mastertest.Start(t, map[string]string{"master": roots, "states/a.sls": `a:
  test.show_notification:
  - text: "{{ salt['cmd.run']('echo a; echo b') }} / {{ salt['cmd.run']('echo a | tr a b', python_shell=True) }}"
`})
	newIdentity("web1").join(t, m)
	text, _ := run(t, m, "web1", "state.apply", "a")
	testenv.WantText(t, text, "a; echo b / b")
}
