package runner_test

import (
	"strings"
	"testing"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/value"
)

func (r *rig) job(who *client.Client, wait bool, target, function string, words ...string) string {
	args, kwargs := value.ParseArguments(words, nil)
	job := testenv.Must(who.Start(r.t.Context(), client.Call{Target: target, Function: function, Args: args, Kwargs: kwargs}))
	defer job.Close()
	if wait {
		for outcome, err := range job.Outcomes(r.t.Context(), 0) {
			testenv.Must(outcome, err)
		}
	}
	return job.JID
}

// disconnect stops a minion, and waits until the master knows.
func (r *rig) disconnect(id string) {
	r.stop[id]()
	testenv.Eventually(r.t, id+" has gone", func() bool { return strings.Contains(r.run(0, "manage.not_present").at(""), id) })
}

func TestJobsAreListedWithWhoAskedAndLookedUpWithTheirResults(t *testing.T) {
	r := newRig(t, map[string]string{"salt/app.sls": "app: test.nop\n"}, "web1", "web2")
	r.disconnect("web2")
	echo := r.job(r.operator(), true, "web*", "test.echo", "hello")
	failing := r.job(r.Client, true, "web1", "cmd.run", "echo no; exit 3")
	large := r.job(r.Client, true, "web1", "cmd.run", "head -c 700000 /dev/zero | tr '\\0' x")
	applied := r.job(r.Client, true, "web1", "state.apply", "app")
	testenv.Eventually(t, "the returns are stored", func() bool { return len(r.events("salt/job/*/ret/*")) == 4 })

	listed := r.run(0, "jobs.list_jobs", "search_function=test.*", "search_target=web*", "start_time=2020-01-01")
	equal(t, "jobs found", listed.Value.(*value.Map).Len(), 1)
	testenv.WantText(t, listed.at(echo), "'Function': 'test.echo', 'Arguments': ['hello'], 'Target': 'web*', 'Target-type': 'glob', 'User': 'olga")
	r.run(0, "jobs.list_jobs", "end_time=2020, Mar 16 19:00").want("", "{}")
	testenv.WantText(t, r.run(1, "jobs.list_jobs", "start_time=soon").at(""), "start_time is no time")
	r.run(0, "jobs.lookup_jid", echo, "missing=True").want("", "{'web1': 'hello', 'web2': 'Minion did not return'}")
	r.run(0, "jobs.lookup_jid", applied).want("outputter", "highstate")
	equal(t, "a large result", len(r.run(0, "jobs.lookup_jid", large).at("web1")), 700000)
	r.run(0, "jobs.list_job", failing).want("Result", "{'web1': {'return': 'no', 'retcode': 3, 'success': False}}")
	r.run(0, "jobs.last_run", "function=test.echo").want(echo+"/Minions", "['web1', 'web2']")
	r.run(0, "jobs.exit_success", echo).want("", "{'web1': True, 'web2': False}")
	last := r.run(0, "jobs.exit_success", failing)
	last.want("", "{'web1': False}")
	r.run(0, "jobs.list_jobs_filter", "1").want("0/JID", last.JID)
}

func TestAJobUnderWayIsActiveUntilItIsKilled(t *testing.T) {
	r := newRig(t, nil, "web1")
	jid := r.job(r.Client, false, "web1", "cmd.run", "echo up >"+r.dir+"/log; sleep 600")
	r.awaitFile("log", "up")
	active := r.run(0, "jobs.active")
	active.want(jid+"/User", "admin")
	testenv.WantText(t, active.at(jid+"/Running"), "'web1'")
	testenv.WantText(t, r.run(0, "jobs.kill", jid).at("web1"), "Signal 9 sent")
	testenv.Eventually(t, "nothing is active", func() bool { return r.run(0, "jobs.active").at("") == "{}" })
}

func TestManageTellsWhoIsUpAndOnlyAnAdminRemovesKeys(t *testing.T) {
	r := newRig(t, nil, "web1", "web2")
	r.disconnect("web2")
	r.run(0, "manage.status").want("", "{'up': ['web1'], 'down': ['web2']}")
	r.run(0, "manage.up", "tgt=db*").want("", "[]")
	r.run(0, "manage.present").want("", "['web1']")
	r.run(0, "manage.not_present", "subset=web1").want("", "[]")
	versions := r.run(0, "manage.versions")
	versions.want("Minion offline", "{'web2': False}")
	versions.want("Up to date/web1", versions.at("Master"))
	testenv.WantText(t, r.runAs(t.Context(), r.operator(), 1, call("manage.down", "removekeys=True")).at(""), "may not use")
	r.run(0, "manage.down", "removekeys=True").want("", "['web2']")
	r.run(0, "manage.status").want("", "{'up': ['web1'], 'down': []}")
}

func TestTheMineIsUpdatedAndReadFromRunnersAndOrchestrations(t *testing.T) {
	r := newRig(t, map[string]string{
		"salt/orch.sls": "{% for id, said in salt.saltutil.runner('mine.get', tgt='*', fun='greeting').items() %}\n{{ id }}-{{ said }}: test.nop\n{% endfor %}" +
			"direct: {test.nop: [name: {{ salt['mine.get']('*', 'greeting').web1 }}]}\n",
	}, "web1")
	r.run(0, "mine.update", "*", "mine_functions={greeting: [{mine_function: test.echo}, hello]}")
	r.run(0, "mine.get", "web*", "greeting").want("", "{'web1': 'hello'}")
	ran := r.runAs(t.Context(), r.operator(), 0, call("state.orch", "orch"))
	ran.state("web1-hello").want("result", "True")
	ran.state("direct").want("name", "hello")
}

func TestTheReactorsRulesAndBacklogAreShown(t *testing.T) {
	r := newRig(t, map[string]string{
		"master.d/reactor.conf": "reactor: [my/tag: salt://slow.sls]\n", "salt/slow.sls": "slow: {runner.test.sleep: [s_time: 600]}\n",
	})
	r.run(0, "reactor.list").want("", "[{'my/tag': ['salt://slow.sls']}]")
	r.run(0, "event.send", "my/tag")
	testenv.Eventually(t, "the reaction runs", func() bool { return strings.Contains(r.run(0, "jobs.active").at(""), "'User': 'Reactor'") })
	if r.run(0, "reactor.status").at("in_progress") == "0" {
		t.Error("the event is not in progress")
	}
}
