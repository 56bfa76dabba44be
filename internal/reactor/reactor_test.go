package reactor_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

func TestABurstWithSlowReactionsGetsOneReactionEachAcrossARestart(t *testing.T) {
	gate := filepath.Join(t.TempDir(), "open")
	r := newRig(t, map[string]string{
		"master": "reactor: [{'burst/*': [echo.sls, slow.sls]}]",
		// The first events have had their jobs, and are not acknowledged, when the master stops.
		"slow.sls": "{% if tag == 'burst/10' %}{% do salt['cmd.run']('until test -e " + gate + "; do sleep 0.05; done', python_shell=True) %}{% endif %}\n" +
			"{% if tag == 'burst/3' %}slow: {runner.state.event: [tagmatch: go, count: 1, quiet: True]}{% endif %}",
	})
	var tags []string
	for i := range 20 {
		tags = append(tags, fmt.Sprint("burst/", i))
		r.send(tags[i])
	}
	testenv.Eventually(t, "the backlog shows", func() bool {
		return len(r.jobs()) == 10 && testenv.Must(r.Client.ReactorStatus(t.Context())).GetInProgress() == 11
	})
	r.restart()
	if err := os.WriteFile(gate, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	tags = append(tags, "burst/later")
	testenv.Eventually(t, "the minion is back", func() bool { return len(testenv.Must(r.Client.Presence(t.Context()))) == 1 })
	r.send("burst/later")
	testenv.Eventually(t, "the runner has ended", func() bool {
		r.run("event.send", "go")
		return testenv.Must(r.Client.ReactorStatus(t.Context())).GetInProgress() == 0
	})
	r.wantJobs(tags...)
	if runs := slices.DeleteFunc(r.events("salt/run/*/new"), func(e client.Event) bool { return e.GetRun().GetUser() != "Reactor" }); len(runs) != 1 {
		t.Errorf("the runner started %d times", len(runs))
	}
}

func TestRulesAreReadAfreshAndMeetNoHistory(t *testing.T) {
	const rules = "reactor: [{'t/*': echo.sls}]"
	r := newRig(t, nil)
	r.send("t/before")
	r.restart()
	r.configure(rules)
	r.run("event.send", "t/first")
	r.wantJobs("t/first")

	r.configure("reactor: [3]")
	r.run("event.send", "t/kept")
	r.wantJobs("t/first", "t/kept")
	testenv.WantText(t, r.failures(1), "master:1 a reactor rule is one tag", "keeps its earlier rules")
	if status := testenv.Must(r.Client.ReactorStatus(t.Context())); status.GetError() == "" || status.GetRules()[0].GetTag() != "t/*" {
		t.Errorf("the status is %v", status)
	}

	r.configure("")
	r.run("event.send", "t/off")
	r.settle()
	r.Close()
	r.configure(rules)
	r.restart()
	r.run("event.send", "t/again")
	r.wantJobs("t/first", "t/kept", "t/again")
}

func TestBadRulesStopTheMasterFromStarting(t *testing.T) {
	dir := t.TempDir()
	if err := mastertest.WriteFiles(dir, map[string]string{"master": "reactor:\n  - a.sls\n"}); err != nil {
		t.Fatal(err)
	}
	_, err := mastertest.Open(dir)
	testenv.WantText(t, fmt.Sprint(err), "master:2: a reactor rule")
}

func TestEachFailureIsAnnouncedWithItsPlace(t *testing.T) {
	r := newRig(t, map[string]string{
		"master":     "reactor:\n- t: [absent.sls, render.sls, calls.sls]\n- natron/reactor/failed: [render.sls, echo.sls]",
		"render.sls": "\n{{ data.nothing }}",
		"calls.sls": "a: {local.test.ping: [tgt: nobody]}\nb: {runner.no.such: []}\nc: {runner.cloud.profile: [prof: absent, instances: x]}\n" +
			"d: {local.test.ping: []}\ne: {caller.no.such: []}",
	})
	r.send("t")
	testenv.WantText(t, r.failures(7), "t master:2 there is no reactor file absent.sls", "t render.sls:2 ", "t calls.sls:1 local.test.ping: tgt \"nobody\": No minions matched",
		"t calls.sls:2 runner.no.such: ", "t calls.sls:3 runner.cloud.profile: run ", "t calls.sls:4 local.test.ping has no target", "t calls.sls:5 caller.no.such: ")
	r.wantJobs(slices.Repeat([]string{failed}, 7)...)
}

func TestALoopStopsAtItsDepthAndSaysSoOnce(t *testing.T) {
	r := newRig(t, map[string]string{
		"master":    "reactor_max_depth: 3\nreactor: [{loop: again.sls}, {natron/reactor/failed: again.sls}]",
		"again.sls": "again: {local.event.send: [tgt: m1, arg: [loop]]}",
	})
	r.send("loop")
	r.await("loop", 5)
	r.wantJobs("loop", "loop", "loop", "loop")
	if got := r.failures(1); strings.Count(got, "\n") != 1 || !strings.HasPrefix(got, "loop again.sls:1 stopped a loop: 3 reactions") {
		t.Errorf("got %s", got)
	}
}

func TestRestartsThatFollowTooFastGetNoReaction(t *testing.T) {
	r := newRig(t, map[string]string{"master": "reactor_rate_limit: 100\nreactor: [{salt/minion/m2/start: echo.sls}]"})
	restarting := mastertest.NewMinion("m2")
	for range 4 {
		r.join(restarting)()
	}
	r.wantJobs("salt/minion/m2/start", "salt/minion/m2/start")
	if got := r.failures(1); strings.Count(got, "\n") != 1 || !strings.Contains(got, "more than 2 starts of this minion") {
		t.Errorf("got %s", got)
	}
}

func TestARuleForEveryRunnerMayCallOne(t *testing.T) {
	r := newRig(t, map[string]string{"master": "reactor: [{'salt/run/*/ret': run.sls}]", "run.sls": "a: {runner.test.arg: []}"})
	r.run("test.arg")
	r.await("salt/run/*/ret", 2)
	r.settle()
	if runs := len(r.events("salt/run/*/new")); runs != 2 {
		t.Errorf("there were %d runs", runs)
	}
}

func TestAChainFromARunnerThroughCreatedToAJob(t *testing.T) {
	r := newRig(t, map[string]string{
		"master":   "reactor: [{grow: grow.sls}, {'salt/cloud/*/created': echo.sls}]",
		"grow.sls": "grow: {runner.cloud.profile: [prof: box, instances: {{ data.data.names | json }}]}",
	})
	r.send("grow", "names=[w1]")
	r.wantJobs("salt/cloud/w1/created")
	if origin := r.events("salt/cloud/w1/created")[0].GetOrigin(); origin.GetDepth() != 1 || origin.GetMachine() != "w1" || origin.GetCreateId() == "" {
		t.Errorf("the origin is %v", origin)
	}
}

func TestAReactionDestroysNeitherAStrangerNorASuccessor(t *testing.T) {
	gate := filepath.Join(t.TempDir(), "open")
	r := newRig(t, map[string]string{
		"master": "reactor: [{salt/cloud/w1/destroyed: late.sls}]",
		"late.sls": "{% do salt['cmd.run']('until test -e " + gate + "; do sleep 0.05; done', python_shell=True) %}\n" +
			"a: {runner.cloud.destroy: [instances: [w1, foreign, w2]]}",
	})
	r.cloud.AddStranger("foreign", "id-of-foreign")
	r.run("cloud.profile", "box", "w1,w2")
	r.run("cloud.destroy", "w1")
	r.run("cloud.profile", "box", "w1")
	if err := os.WriteFile(gate, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	testenv.WantText(t, r.failures(1), "w1 was left alone", "destroys only what Natron made or adopted")
	var destroyed []string
	for _, event := range r.events("salt/cloud/*/destroying") {
		destroyed = append(destroyed, event.GetCloud().GetName())
	}
	if !slices.Equal(destroyed, []string{"w1", "w2"}) {
		t.Errorf("destroyed %v", destroyed)
	}
}

func TestAWheelCallEndsBeforeTheNextCallStarts(t *testing.T) {
	r := newRig(t, map[string]string{
		"master":     "reactor: [{t: forget.sls}]",
		"forget.sls": "a: {wheel.key.delete: [match: {{ data.data.who }}, order: 1]}\nb: {local.test.echo: [tgt: 'm*', arg: [after]]}",
	})
	r.join(mastertest.NewMinion("m2"))()
	r.send("t", "who=m2")
	r.wantJobs("after")
	jobs := r.events("salt/job/*/new")
	if reached := jobs[len(jobs)-1].GetJob().GetMinions(); !slices.Equal(reached, []string{"m1"}) {
		t.Errorf("the job went to %v", reached)
	}
}

func TestAJobWaitsForAMinionThatIsAway(t *testing.T) {
	r := newRig(t, map[string]string{"master": "reactor: [{t: away.sls}]", "away.sls": "a: {local.test.echo: [tgt: m2, arg: [hello]]}"})
	away := mastertest.NewMinion("m2")
	r.join(away)()
	r.send("t")
	r.wantJobs("hello")
	defer r.join(away)()
	r.await("salt/job/*/ret/m2", 1)
}

func TestTemplatesAndCallersUseTheMastersFunctions(t *testing.T) {
	touched := filepath.Join(t.TempDir(), "touched")
	r := newRig(t, map[string]string{
		"master": "file_roots: {base: [salt]}\nreactor: [{t: 'salt://r.sls'}]",
		"salt/r.sls": "{% from 'lib.jinja' import word %}a: {caller.file.touch: [args: [" + touched + "]]}\n" +
			"b: {local.test.echo: [tgt: m1, arg: ['{{ word }} {{ salt.saltutil.runner('manage.up') | join }}']]}",
		"salt/lib.jinja": "{% set word = 'up' %}",
	})
	r.send("t")
	r.wantJobs("up m1")
	if _, err := os.Stat(touched); err != nil {
		t.Error(err)
	}
}

func TestATemplateSeesAResultThatWasStoredInPieces(t *testing.T) {
	r := newRig(t, map[string]string{
		"master":   "reactor: [{'salt/job/*/ret/*': size.sls}]",
		"size.sls": "{% if data.fun == 'cmd.run' %}a: {local.test.echo: [tgt: m1, arg: [{{ data['return'] | length }}]]}{% endif %}",
	})
	testenv.Must(r.Client.Start(t.Context(), client.Call{Target: "m1", Function: "cmd.run", Args: value.Strings([]string{"printf %02000000d 1"})})).Close()
	r.wantJobs("2000000")
}
