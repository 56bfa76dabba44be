package runner_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func TestARunHasTwoEventsWithItsUserAndOriginAndNoPassword(t *testing.T) {
	r := newRig(t, nil)
	ran := r.runAs(bus.WithOrigin(t.Context(), &pb.Origin{Depth: 2}), r.Client, 0, call("cloud.create", "stub", "web1", "size=big", "password=hunter2"))
	events := r.events("salt/run/" + ran.JID + "/*")
	equal(t, "events", len(events), 2)
	for _, event := range events {
		equal(t, "function, user and arguments", event.GetRun().GetFun()+" "+event.GetRun().GetUser()+" "+value.Text(value.ListFromProto(event.GetRun().GetFunArgs())),
			"runner.cloud.create admin ['stub', 'web1', {'size': 'big', 'password': '(secret)'}]")
		equal(t, "depth", event.GetOrigin().GetDepth(), 2)
	}
	equal(t, "success", events[1].GetRun().GetSuccess(), true)
	for _, event := range r.events("*") {
		if strings.Contains(value.Text(event.Data()), "hunter2") {
			t.Errorf("%s shows the password", event.GetTag())
		}
	}
}

func TestAResultTooLargeForAnEventReachesItsCallerAndLaterReadersWhole(t *testing.T) {
	r := newRig(t, nil)
	large := strings.Repeat("x", 3<<20)
	echo := client.MasterCall{Function: "test.arg", Args: value.Strings([]string{large}), Once: "large"}
	first, again := r.runAs(t.Context(), r.Client, 0, echo), r.runAs(t.Context(), r.Client, 0, echo)
	equal(t, "whole at first", first.at("args/0") == large, true)
	equal(t, "whole again", again.at("args/0") == large, true)
	equal(t, "whole when looked up", r.run(0, "jobs.lookup_jid", first.JID).at("boss_master/return/args/0") == large, true)
	testenv.WantText(t, value.Text(r.events("salt/run/" + first.JID + "/ret")[0].Data()), "cut: the result has 3072 KiB", "cut: the arguments")
}

func TestCallsWithOneKeyAreOneRunAndNobodyCanUseAnothersKey(t *testing.T) {
	r := newRig(t, nil)
	send := once(call("event.send", "my/tag", "{a: 1}"))
	var callers sync.WaitGroup
	for range 5 {
		callers.Go(func() {
			if ended, err := r.Client.Runner(t.Context(), send); err != nil || ended.Value != value.Bool(true) {
				t.Errorf("a caller got %v, %v", ended, err)
			}
		})
	}
	callers.Wait()
	equal(t, "runs", len(r.events("salt/run/*")), 2)
	equal(t, "events sent", len(r.events("my/tag")), 1)
	r.runAs(t.Context(), r.operator(), 0, send)
	equal(t, "events sent, with another user's", len(r.events("my/tag")), 2)
	_, err := r.Client.Runner(t.Context(), once(call("test.arg")))
	testenv.WantText(t, err.Error(), "belongs to run", "event.send")
}

func TestARunOutlivesItsCallerAndCanBeListedAndKilled(t *testing.T) {
	r := newRig(t, map[string]string{"salt/wait.sls": "never: {salt.wait_for_event: [id_list: [nobody]]}\nlater: {cmd.run: [name: touch DIR/later]}\n"})
	ctx, leave := context.WithCancel(t.Context())
	waiting := call("state.orch", "wait")
	waiting.OnProgress = func(string) { leave() }
	left, err := r.Client.Runner(ctx, waiting)
	if err == nil || left.JID == "" {
		t.Fatalf("the caller left with %v, %v", left, err)
	}
	r.run(0, "jobs.active").want(left.JID+"/Function", "runner.state.orch")
	r.run(0, "jobs.kill", left.JID)
	testenv.Eventually(t, "the run has ended", func() bool { return r.run(0, "jobs.active").at("") == "{}" })
	testenv.WantText(t, r.run(0, "jobs.lookup_jid", left.JID).at("boss_master"), "killed by admin", "the run was stopped", "'success': False")
}

func TestAWaitingCallerLearnsThatTheMasterDiedAndTheRunIsNotLeftRunning(t *testing.T) {
	r := newRig(t, map[string]string{"salt/wait.sls": "never: {salt.wait_for_event: [id_list: [nobody]]}\n"})
	unwatched, resumable := r.start(call("test.sleep", "600")), r.start(once(call("test.sleep", "600")))
	caller, started, ended := testenv.Must(client.Local(r.dir)), make(chan bool, 1), make(chan client.RunnerResult)
	defer caller.Close()
	waiting := call("state.orch", "wait")
	waiting.OnProgress = func(string) { started <- true }
	go func() { ended <- testenv.Must(caller.Runner(t.Context(), waiting)) }()
	<-started
	r.restart()
	told := <-ended
	equal(t, "code", told.Retcode, 1)
	testenv.WantText(t, value.Text(told.Value), "cut short")
	testenv.Eventually(t, "the unwatched run has an end", func() bool { return len(r.events("salt/run/"+unwatched+"/ret")) == 1 })
	testenv.Eventually(t, "nothing is active", func() bool { return r.run(0, "jobs.active").at("") == "{}" })
	equal(t, "ends of the run that may be resumed", len(r.events("salt/run/"+resumable+"/ret")), 0)
}

func TestOnlyAdminsSendSaltsTagsAndNobodyForgesNatronsOwn(t *testing.T) {
	r := newRig(t, nil)
	operator := r.operator()
	r.run(0, "event.send", "salt/minion/web1/start", "{id: web1}")
	testenv.WantText(t, r.runAs(t.Context(), operator, 1, call("event.send", "salt/minion/web1/start")).at(""), "only an admin")
	for _, tag := range []string{"salt/run/1/ret", "salt/job/1/ret/web1", "salt/cloud/web1/created", "natron/waiting/web1"} {
		testenv.WantText(t, r.run(1, "event.send", tag).at(""), "only the master itself")
	}
	equal(t, "events", len(r.events("salt/minion/*")), 1)
}

func TestTheCommandsExitCodeTellsTheTruth(t *testing.T) {
	r := newRig(t, map[string]string{
		"salt/orch.sls": "deploy: {salt.state: [tgt: web1, sls: app]}\n", "salt/app.sls": "app: test.succeed_with_changes\n",
		"salt/bad.sls": "broken: test.fail_without_changes\n",
	}, "web1")
	testenv.WantText(t, r.command(0, "state.orchestrate", "orch", "-l", "debug"),
		"boss_master:\n----------\n          ID: deploy\n", "\n              web1:\n              ----------\n                        ID: app\n", "Summary for boss_master")
	testenv.WantText(t, r.command(0, "state.orch", "orch", "--out=json"), `"outputter": "highstate"`, `"retcode": 0`)
	testenv.WantText(t, r.command(1, "state.orch", "bad"), "Failed:    1", "state.orch failed")
	testenv.WantText(t, r.command(1, "state.orch", "absent"), "Data failed to compile", "No matching sls found")
	testenv.WantText(t, r.command(1, "manage.stauts"), `did you mean "manage.status"?`)
	testenv.WantText(t, r.command(1, "manage.up", "tgt_tpye=glob"), `did you mean "tgt_type"?`)
	testenv.WantText(t, r.command(1, "jobs.lookup_jid", "20200101000000000000"), "no job or run has this jid")
	testenv.WantText(t, r.command(42), "give a runner")
	testenv.WantText(t, r.command(0, "-d", "jobs.kill"), "Arguments: jid")
	testenv.WantText(t, r.command(0, "--async", "test.sleep", "0"), "Executed command with job ID: 2")
	equal(t, "manage.up", r.command(0, "-t", "30", "manage.up"), "- web1\n")
	equal(t, "saltutil.sync_modules", r.command(0, "saltutil.sync_modules", "--out=json"), "[]\n")
}

func TestStateEventPrintsMatchingEventsAsTheyCome(t *testing.T) {
	r := newRig(t, nil)
	printed := make(chan string, 1)
	go func() { printed <- r.command(0, "state.event", "my/*", "count=2", "pretty=True") }()
	testenv.Eventually(t, "two events are printed", func() bool {
		r.run(0, "event.send", "my/tag", "{a: 1}")
		return len(printed) > 0
	})
	text := <-printed
	equal(t, "events", strings.Count(text, "\t"), 2)
	testenv.WantText(t, text, "my/tag\t{\n    \"_stamp\": ", "\n    \"a\": 1\n}\n")
}

func TestWheelFunctionsActWithTheCallersRightsAndAPrivateKeyIsNotKept(t *testing.T) {
	r := newRig(t, map[string]string{"salt/orch.sls": "key.gen_accept: {salt.wheel: [id_: web2]}\nkey.delete: {salt.wheel: [match: web1]}\n"})
	generate := call("key.gen_accept", "web1")
	generate.Wheel = true
	testenv.WantText(t, r.runAs(t.Context(), r.operator(), 1, generate).at(""), "may not use")
	made := r.runAs(t.Context(), r.Client, 0, generate)
	if private := made.at("priv"); private == "(secret)" || strings.Contains(r.run(0, "jobs.lookup_jid", made.JID).at(""), strings.TrimSpace(private)) {
		t.Errorf("the caller got %q, or it was stored", private)
	}
	equal(t, "events", len(r.events("salt/wheel/"+made.JID+"/*")), 2)
	r.run(0, "state.orch", "orch").state("key.gen_accept").want("changes/return/priv", "(secret)")
	r.run(0, "manage.not_present").want("", "['web2']")
}
