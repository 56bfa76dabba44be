package api_test

import (
	"archive/tar"
	"net/url"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/testenv"
	pb "github.com/natron-fleet/natron/proto"
)

func TestCommandsAnswerInSaltsShapes(t *testing.T) {
	s := start(t, nil)
	s.join("web1", "web2")
	ops := s.operator()
	for body, want := range map[string]string{
		`{"client": "local", "tgt": "web1", "fun": "test.ping"}`:                                                          `[{"web1": true}]`,
		`[{"client": "local", "tgt": "db*", "fun": "test.ping"}, {"client": "local_async", "tgt": "db*", "fun": "x.y"}]`:  `[{}, {}]`,
		`{"client": "local", "tgt": ["gone"], "expr_form": "list", "fun": "test.ping", "batch": null}`:                    `[{"gone": false}]`,
		`{"client": "local_batch", "tgt": "*", "fun": "test.ping", "batch": 1}`:                                           `[{"web1": true}, {"web2": true}]`,
		`{"client": "local", "tgt": "web1", "fun": ["test.ping", "test.echo"], "arg": [[], ["text=hi"]]}`:                 `[{"web1": {"test.ping": true, "test.echo": "hi"}}]`,
		`{"client": "runner", "fun": "manage.up"}`:                                                                        `[["web1", "web2"]]`,
		`{"client": "local", "tgt": "web1", "fun": "test.arg", "arg": ["1", 2, "a=3", "b=4"], "kwarg": {"b": "5"}}`:       `[{"web1": {"args": ["1", 2], "kwargs": {"a": 3, "b": "5"}}}]`,
		`{"client": "local", "tgt": "web1", "fun": "test.arg", "arg": [{"__kwarg__": true, "a": 1}, {"b": 2}, "x == y"]}`: `[{"web1": {"args": [{"b": 2}, "x == y"], "kwargs": {"a": 1}}}]`,
		"client=local&tgt=web1&fun=test.arg&arg=1&arg=a=[2]&kwarg=" + url.QueryEscape("{b: 3}"):                           `[{"web1": {"args": [1], "kwargs": {"a": [2], "b": 3}}}]`,
	} {
		if got := ops.want(200, "POST /", body).body; got != `{"return": `+want+`}` {
			t.Errorf("%s gave %s, want %s", body, got, want)
		}
	}
	if got := ops.want(200, "POST /", "client=local_subset&tgt=*&fun=test.ping&subset=1").body; strings.Count(got, "true") != 1 {
		t.Errorf("a subset of one gave %s", got)
	}
	inYAML := ops.with("Content-Type", "application/x-yaml").with("Accept", "application/x-yaml")
	if got := inYAML.want(200, "POST /", "- client: local\n  tgt: web1\n  fun: test.ping\n").body; got != "return:\n- web1: true" {
		t.Errorf("YAML gave %q", got)
	}
	full := ops.want(200, "POST /", "client=local&tgt=web1&fun=cmd.run&arg=exit+3&full_return=true")
	if full.text("return:0:web1:retcode") == "0" || ops.want(200, "GET /jobs/"+full.text("return:0:web1:jid"), "").text("info:0:User") != "ops" {
		t.Errorf("full_return gave %s", full.body)
	}
	testenv.WantText(t, ops.want(200, "POST /", "client=wheel&fun=key.list&match=accepted").body,
		`"tag": "salt/wheel/2`, `"fun": "wheel.key.list"`, `"return": {"minions": ["web1", "web2"]}, "success": true`)
	for client, function := range map[string]string{"runner_async": "manage.up", "wheel_async": "key.list_all"} {
		run := ops.want(200, "POST /", "client="+client+"&fun="+function)
		testenv.Eventually(t, run.body, func() bool {
			return strings.Contains(ops.want(200, "POST /", "client=runner&fun=jobs.lookup_jid&arg="+run.text("return:0:jid")).body, "web2")
		})
	}
}

func TestMinionsJobsAndKeys(t *testing.T) {
	s := start(t, nil)
	s.join("web1")
	boss := s.login("boss", pb.Role_ROLE_ADMIN, "")
	if got := boss.want(200, "GET /minions/web1", "").text("return:0:web1:id"); got != "web1" {
		t.Errorf("the grain id is %q", got)
	}
	started := boss.want(202, "POST /minions", "tgt=*&fun=test.echo&arg=hello")
	testenv.Eventually(t, "the job has returned", func() bool {
		return boss.want(200, "GET "+started.text("_links:jobs:0:href"), "").text("return:0:web1") == "hello"
	})
	if got := boss.want(200, "GET /jobs", "").text("return:0:" + started.text("return:0:jid") + ":Function"); got != "test.echo" {
		t.Errorf("the job is listed as %q", got)
	}
	boss.want(404, "GET /jobs/20200101000000000000", "")

	archive := tar.NewReader(strings.NewReader(s.stranger().want(200, "POST /keys", "mid=web2&eauth=auto&"+boss.form()).body))
	for _, name := range []string{"minion.pub", "minion.pem"} {
		if file, err := archive.Next(); err != nil || file.Name != name || file.Size == 0 {
			t.Errorf("want %s in the archive: %v, %v", name, file, err)
		}
	}
	boss.want(409, "POST /keys", "mid=web2")
	boss.want(200, "POST /keys", "mid=web2&force=true")
	testenv.WantText(t, boss.want(200, "GET /keys", "").body, `"minions": ["web1", "web2"]`)
	testenv.WantText(t, boss.want(200, "GET /keys/web2", "").body, `{"return": {"minions": {"web2": "`)
}

func TestABadRequestRunsNothingAndSaysWhy(t *testing.T) {
	s := start(t, map[string]string{"master": "netapi_enable_clients: [local, local_async, runner]"})
	s.join("web1")
	ops := s.operator()
	const ping = `{"client": "local", "tgt": "*", "fun": "test.ping"`
	for body, want := range map[string]string{
		"":                              "client must be one of",
		"[]":                            "1 to 1000 commands",
		"[1]":                           "must be a mapping",
		`{"client":`:                    "not application/json",
		"client=wheel&fun=key.list_all": "netapi_enable_clients",
		"client=runner&fun=manage.upp":  "manage.up",
		"client=local&fun=test.ping":    "give tgt and fun",
		"client=local_async&tgt=*&fun=test.ping&batch=1": "takes no batch",
		ping + `, "tgt_typ": "grain"}`:                   `did you mean \"tgt_type\"?"`,
		ping + `, "tgt_type": "range"}`:                  "range",
		ping + `, "kwarg": "a"}`:                         "kwarg must be a mapping",
		ping + `, "ret": "mysql"}`:                       "not supported",
		ping + `, "subset": 0}`:                          "at least 1",
		"[" + ping + "}, " + ping + `, "batch": "x"}]`:   "nothing was run, because of command 2",
	} {
		testenv.WantText(t, ops.want(400, "POST /", body).body, want)
	}
	ops.with("Content-Type", "image/png").want(415, "POST /", "x")
	s.stranger().with("Content-Type", "text/yaml").want(415, "POST /login", "username: ops")
	s.stranger().want(413, "POST /login", strings.Repeat("x", 256<<10+1))
	if listed := ops.want(200, "GET /jobs", "").body; strings.Contains(listed, `"Target": "*"`) {
		t.Errorf("a job ran: %s", listed)
	}
	ops.want(504, "POST /", "client=runner&fun=state.event&arg=never&count=1&timeout=0.2")
}

func TestAnEmptyListEnablesNoClient(t *testing.T) {
	start(t, map[string]string{"master": "netapi_enable_clients: []"}).operator().want(400, "POST /", "client=runner&fun=manage.up")
}
