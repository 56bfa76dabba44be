package runner_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

func TestAnOrchestrationDirectsMinionsInTheOrderOfItsRequisites(t *testing.T) {
	r := newRig(t, map[string]string{
		"pillar/top.sls": "base: {'*_master': [orch]}\n", "pillar/orch.sls": "word: stored\n",
		"salt/app.sls": "app: {cmd.run: [name: 'echo {{ pillar.word }} >>DIR/log']}\n",
		"salt/orch.sls": `
second:
  salt.function: [name: cmd.run, tgt: web1, arg: ['echo {{ pillar.passed }} >>DIR/log'], require: [salt: first]]
first:
  salt.state: [tgt: [web1, web2], tgt_type: list, batch: 1, sls: [app], pillar: {word: {{ pillar.word }}}]
inner:
  salt.runner: [name: test.arg, arg: [1], kwarg: {a: 2}, b: 3]
refuse:
  salt.function: [name: test.false, tgt: 'web*', fail_minions: web2]
held:
  salt.function: [name: test.ping, tgt: web1, require: [refuse]]
mend:
  test.succeed_with_changes: [onfail: [refuse]]
nobody:
  salt.state: [tgt: 'db*', highstate: True]
`}, "web1", "web2")
	dry := r.run(1, "state.orchestrate", "orch", "test=True", "pillar={passed: given}")
	for _, id := range []string{"first", "second", "inner"} {
		dry.state(id).want("result", "None")
	}
	equal(t, "the log after a dry run", r.file("log"), "")

	ran := r.run(1, "state.orchestrate", "orch", "pillar={passed: given}")
	equal(t, "the log", r.file("log"), "stored\nstored\ngiven\n")
	ran.want("retcode", "1")
	ran.state("first").want("comment", "States ran successfully. Updating web1, web2.")
	ran.state("first").want("changes/out", "highstate")
	ran.state("second").want("changes", "{'ret': {'web1': ''}}")
	r.run(0, "jobs.list_job", ran.state("second").at("__jid__")).want("Function", "cmd.run")
	ran.state("inner").want("changes", "{'return': {'args': [1], 'kwargs': {'a': 2, 'b': 3}}}")
	testenv.WantText(t, ran.state("refuse").at("comment"), "failed on minions: web1 ")
	ran.state("held").want("comment", "One or more requisite failed: orch.refuse")
	ran.state("mend").want("comment", "Success!")
	ran.state("nobody").want("comment", "No minions returned")
	testenv.WantText(t, r.run(0, "state.orchestrate_show_sls", "orch", "pillar={passed: x}").at("boss_master/inner"), "test.arg")
}

func TestASilentMinionFailsAStateUnlessItIsAllowedTo(t *testing.T) {
	r := newRig(t, map[string]string{"salt/app.sls": "app: test.nop\n", "salt/orch.sls": `
strict: {salt.state: [tgt: '*', sls: app]}
lenient: {salt.state: [tgt: '*', sls: app, allow_fail: 1]}
ping: {salt.function: [name: test.ping, tgt: '*']}
expected: {salt.function: [name: test.ping, tgt: '*', expect_minions: True]}
`}, "web1", "web2")
	r.disconnect("web2")
	ran := r.run(1, "state.orch", "orch")
	ran.state("strict").want("comment", "Run failed on minions: web2")
	ran.state("lenient").want("result", "True")
	ran.state("ping").want("result", "True")
	ran.state("ping").want("warnings", "['web2: Minion did not return. [Not connected]']")
	ran.state("expected").want("result", "False")
}

func TestAMalformedTargetFailsAStateThatExpectsNoMinions(t *testing.T) {
	r := newRig(t, map[string]string{"salt/orch.sls": "a: {salt.state: [tgt: 'web* and (', tgt_type: compound, highstate: True, expect_minions: False]}"})
	r.run(1, "state.orch", "orch").state("a").want("result", "False")
}

func TestAWaitSeesAnEarlierStepsEventAndEachEventEndsOneWait(t *testing.T) {
	r := newRig(t, map[string]string{"salt/orch.sls": `
send: {salt.function: [name: event.send, tgt: web1, arg: [app/ready], kwarg: {data: {service: [api, db]}}]}
between: {salt.function: [name: test.ping, tgt: web1]}
seen: {salt.wait_for_event: [name: 'app/*', id_list: [db, api], event_id: service]}
again: {salt.wait_for_event: [name: 'app/*', id_list: [web1], timeout: 0.3]}
`}, "web1")
	r.run(0, "event.send", "app/ready", "{id: web1}")
	ran := r.run(1, "state.orch", "orch")
	ran.state("seen").want("changes", "{'minions_seen': ['api', 'db']}")
	ran.state("again").want("comment", "Timeout value reached. No event came from web1.")
}

func TestAWaitForARebootIgnoresAStartFromBeforeIt(t *testing.T) {
	r := newRig(t, map[string]string{"salt/orch.sls": `
begun: {cmd.run: [name: 'echo yes >DIR/begun; until [ -e DIR/go ]; do sleep 0.02; done']}
reboot: {salt.function: [name: test.ping, tgt: web1]}
back: {salt.wait_for_event: [name: 'salt/minion/*/start', id_list: [web1], timeout: 0.3]}
told: {cmd.run: [name: 'echo yes >DIR/waiting']}
at last: {salt.wait_for_event: [name: 'salt/minion/*/start', id_list: [web1]]}
`}, "web1")
	restart := func() {
		r.stop["web1"]()
		before := len(r.events("salt/minion/web1/start"))
		r.stop["web1"] = testenv.Must(r.Run(r.minions["web1"], filepath.Join(r.dir, "minion-web1")))
		t.Cleanup(r.stop["web1"])
		testenv.Eventually(t, "it has started", func() bool { return len(r.events("salt/minion/web1/start")) > before })
	}
	orchestration := once(call("state.orch", "orch"))
	r.start(orchestration)
	r.awaitFile("begun", "yes")
	restart()
	r.write("go", "")
	r.awaitFile("waiting", "yes")
	restart()
	ran := r.runAs(t.Context(), r.Client, 1, orchestration)
	ran.state("back").want("result", "False")
	ran.state("at last").want("result", "True")
}

func TestParallelStatesAndWholeOrchestrationsRunSideBySide(t *testing.T) {
	r := newRig(t, map[string]string{"salt/orch.sls": `
{% for own, other in [('a', 'b'), ('b', 'a')] %}
{{ own }}:
  salt.function: [name: cmd.run, tgt: web1, parallel: True, arg: ['touch DIR/{{ own }}; until [ -e DIR/{{ other }} -a -e DIR/c ]; do sleep 0.02; done; echo {{ own }} >>DIR/log']]
{% endfor %}
after: {cmd.run: [name: 'wc -l <DIR/log', require: [a, b]]}
`, "salt/other.sls": "DIR/c: file.touch\n"}, "web1")
	orchestration := once(call("state.orch", "orch"))
	r.start(orchestration)
	testenv.Eventually(t, "both have begun", func() bool { return len(testenv.Must(filepath.Glob(r.dir+"/[ab]"))) == 2 })
	r.run(0, "state.orch", "other")
	r.runAs(t.Context(), r.Client, 0, orchestration).state("after").want("changes/stdout", "2")
}

func TestAnOrchestrationCutShortByARestartResumesAndRepeatsNothing(t *testing.T) {
	r := newRig(t, map[string]string{"salt/inner.sls": `
slow: {salt.function: [name: cmd.run, tgt: web1, arg: ['echo slow >>DIR/log; until [ -e DIR/go ]; do sleep 0.02; done; echo done']]}
`, "salt/orch.sls": `
local: {cmd.run: [name: echo local >>DIR/log]}
machine: {salt.runner: [name: cloud.profile, prof: box, instances: db1]}
quick: {salt.function: [name: cmd.run, tgt: web1, arg: [echo quick >>DIR/log]]}
nested: {salt.runner: [name: state.orch, mods: inner]}
last: {salt.function: [name: cmd.run, tgt: web1, arg: [echo last >>DIR/log], onchanges: [local]]}
`}, "web1")
	orchestration := once(call("state.orch", "orch"))
	jid := r.start(orchestration)
	r.awaitFile("log", "slow")
	r.restart()
	r.write("go", "")
	resumed := r.runAs(t.Context(), r.Client, 0, orchestration)
	equal(t, "jid", resumed.JID, jid)
	equal(t, "the log", r.file("log"), "local\nquick\nslow\nlast\n")
	testenv.WantText(t, resumed.state("nested").at("changes"), "'web1': 'done'")
	equal(t, "creates", len(r.events("salt/cloud/db1/creating")), 1)
	equal(t, "starts and ends of runs", len(r.events("salt/run/*")), 6)
}

func TestAnOrchestrationThatStartsItselfIsStopped(t *testing.T) {
	r := newRig(t, map[string]string{"salt/loop.sls": "state.orch: {salt.runner: [mods: loop]}\n"})
	testenv.WantText(t, r.run(1, "state.orch", "loop").at(""), "nested past the limit")
}

func TestAStringInThePassedPillarCannotAddAState(t *testing.T) {
	r := newRig(t, map[string]string{"salt/orch.sls": "show:\n  test.nop:\n    - name: {{ pillar.name }}\n"})
	name := `x\nextra:\n  test.fail_without_changes`
	ran := r.run(0, "state.orch", "orch", `pillar={name: "`+name+`"}`)
	ran.state("show").want("name", strings.ReplaceAll(name, `\n`, "\n"))
}

func TestAnOperatorsOrchestrationCannotTouchTheMastersHost(t *testing.T) {
	const first = "first: {salt.function: [name: cmd.run, tgt: web1, arg: [echo ran >>DIR/log]]}\n"
	refused := map[string]string{
		"state":    "a: {cmd.run: [name: echo ran >>DIR/log]}",
		"module":   "a: {module.run: [cmd.run: [echo ran >>DIR/log]]}",
		"unless":   "a: {test.nop: [unless: echo ran >>DIR/log]}",
		"onlyif":   "a: {salt.runner: [name: test.arg, onlyif: [echo ran >>DIR/log]]}",
		"check":    "a: {test.nop: [check_cmd: echo ran >>DIR/log]}",
		"creates":  "a: {test.nop: [creates: DIR/master]}",
		"template": "{{ salt['cmd.run']('echo ran >>DIR/log') }}",
		"read":     "a: {test.nop: [name: {{ salt.file.read('DIR/master') | tojson }}]}",
		"digest":   "a: {test.nop: [name: {{ salt.hashutil.digest_file('DIR/master') }}]}",
		"renderer": `{{ salt.slsutil.renderer(string="{{ salt.cmd.run('echo ran >>DIR/log') }}") }}`,
		"path":     "a: {test.nop: [name: {{ salt.slsutil.renderer(path='DIR/master') | string | tojson }}]}",
		"import":   "{% import_text 'DIR/master' as text %}a: {test.nop: [name: {{ text | tojson }}]}",
		"environ":  "a: {event.send: [with_env: True]}",
		"options":  "a: {test.nop: [name: {{ opts.vault_token }}]}",
	}
	files := map[string]string{
		"salt/allowed.sls": first, "salt/nested.sls": "state.orch: {salt.runner: [mods: state]}\n",
		"salt/guard.sls": "a: {test.nop: [unless: [{fun: cmd.run, cmd: echo ran >>DIR/log}]]}\n",
	}
	for name, text := range refused {
		files["salt/"+name+".sls"] = first + text + "\n"
	}
	r := newRig(t, files, "web1")
	operator := r.operator()
	refused["nested"], refused["guard"] = "", ""
	for name := range refused {
		if said := r.runAs(t.Context(), operator, 1, call("state.orch", name)).at(""); strings.Contains(said, "masters-secret") || r.file("log") != "" {
			t.Fatalf("%s got through: %s", name, said)
		}
	}
	testenv.WantText(t, r.runAs(t.Context(), operator, 1, call("state.orch", "unless")).at(""), "unless.sls:2", "is no admin")
	r.runAs(t.Context(), operator, 0, call("state.orch", "allowed"))
	r.run(0, "state.orch", "state")
	equal(t, "the log", r.file("log"), "ran\nran\nran\n")
	r.run(0, "state.orch", "options").state("a").want("name", "masters-secret")
}

func TestAnOrchestrationTakesNoStepOnceItsCredentialIsRevoked(t *testing.T) {
	r := newRig(t, map[string]string{"salt/orch.sls": `
first: {cmd.run: [name: 'echo first >>DIR/log; until [ -e DIR/go ]; do sleep 0.02; done']}
second: {cmd.run: [name: echo second >>DIR/log]}
`})
	m, ctx := r.Master, t.Context()
	ada := testenv.Must(client.Connect(testenv.Must(m.Client.Issue(ctx, client.Access{Name: "ada", Role: pb.Role_ROLE_ADMIN}))))
	t.Cleanup(ada.Close)
	jid := testenv.Must(ada.StartRunner(ctx, call("state.orch", "orch")))
	r.awaitFile("log", "first")
	testenv.Must(0, m.Client.Revoke(ctx, "ada"))
	r.write("go", "")
	testenv.Eventually(t, "the run has ended", func() bool { return len(r.events("salt/run/"+jid+"/ret")) > 0 })
	equal(t, "the log", r.file("log"), "first\n")
}
