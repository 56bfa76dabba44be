package api_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/web/api"
	"github.com/natron-fleet/natron/internal/web/session"
	"github.com/natron-fleet/natron/keys"
	pb "github.com/natron-fleet/natron/proto"
)

func basic(name, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(name+":"+password))
}

func TestNoRouteAnswersWithoutItsRole(t *testing.T) {
	s := start(t, nil)
	// A rank is a place in this list.
	visitors := []visitor{
		s.stranger(), s.login("narrow", pb.Role_ROLE_WATCH, "salt/cloud/*"), s.login("wide", pb.Role_ROLE_WATCH, "*"), s.operator(), s.login("boss", pb.Role_ROLE_ADMIN, ""),
	}
	const narrow, wide, operate, admin, password = 1, 2, 3, 4, 5
	least := map[string]int{
		"GET /login": 0, "POST /login": password, "POST /token": password,
		"POST /logout": narrow, "GET /{$}": narrow, "GET /events": narrow, "GET /metrics": wide,
		"POST /{$}": operate, "POST /run": operate, "GET /minions": operate, "GET /minions/{id}": operate, "POST /minions": operate, "GET /jobs": operate,
		"GET /jobs/{jid}": operate, "GET /keys": operate, "GET /keys/{id}": operate, "POST /hook": operate, "POST /hook/{tag...}": operate, "POST /keys": admin,
	}
	for _, pattern := range api.Patterns() {
		needed, listed := least[pattern]
		if !listed {
			t.Fatalf("say here who may use %s", pattern)
		}
		line := regexp.MustCompile(`{.*}`).ReplaceAllString(strings.TrimSuffix(pattern, "{$}"), "x")
		for rank, v := range visitors {
			if rank > 0 {
				v = v.again()
			}
			switch body := "client=local&tgt=*&fun=test.ping"; {
			case rank >= needed:
				if status := v.open(line, body).StatusCode; status == 401 || status == 403 || status >= 500 {
					t.Errorf("%s answers %s with %d", line, v.credential.Principal, status)
				}
			case rank == 0 || needed == password:
				v.want(401, line, body)
				v.with("X-Auth-Token", "forged").want(401, line, body)
			default:
				v.want(403, line, body)
			}
		}
	}
	s.stranger().want(200, "GET /healthz", "")
	testenv.WantText(t, visitors[operate].want(403, "POST /", "client=wheel&fun=key.gen_accept&id_=web1").body, "needs the role admin")
	visitors[narrow].want(403, "GET /events?pattern=salt/job/*", "")
}

func TestOnlyTheRoleGivesA403AndNotTheWordsOfAFailure(t *testing.T) {
	ops := start(t, nil).operator()
	ops.want(403, "POST /", "client=runner&fun=event.send&tag=salt/minion/web1/start")
	ops.want(403, "POST /", "client=runner&fun=cloud.map_run&path=/srv/fleet.map")
	quoted := string(ops.credential.Principal) + " may not use this"
	testenv.WantText(t, ops.want(200, "POST /", "client=runner&fun=cloud.query&query_type="+quoted).body, quoted)
}

func TestEachWayToShowACredential(t *testing.T) {
	s := start(t, nil)
	ops, watch, nobody := s.operator(), s.login("eye", pb.Role_ROLE_WATCH, "*"), s.stranger()
	nobody.with("Authorization", "Bearer "+ops.token()).want(200, "GET /jobs/", "")
	nobody.with("Authorization", basic("ops", ops.credential.Seed+"\n")).want(200, "GET /jobs", "")
	nobody.with("Authorization", basic("eye", ops.credential.Seed)).want(401, "GET /jobs", "")
	nobody.want(200, "GET /events?token="+ops.token(), "")
	nobody.want(401, "GET /jobs?token="+ops.token(), "")
	login := nobody.want(200, "POST /login", string(testenv.Must(json.Marshal(ops.credential))))
	testenv.WantText(t, login.body, `"user": "ops"`, `"role": "operate"`, `"token": "`+login.Get("X-Auth-Token")+`"`)

	token := nobody.want(200, "POST /token", ops.form()).text("0:token")
	nobody.want(200, "POST /run", "client=runner&fun=manage.up&token="+token)
	nobody.want(200, "POST /run", "client=runner&fun=jobs.active&eauth=pam&"+ops.form())
	two := `[{"client": "runner", "fun": "event.send", "arg": ["sent", {}], "token": %q}, {"client": "runner", "fun": "manage.up", "token": %q}]`
	nobody.want(403, "POST /run", fmt.Sprintf(two, token, watch.token()))
	nobody.want(401, "POST /run", fmt.Sprintf(two, token, ""))
	if listed := ops.want(200, "GET /jobs", "").body; strings.Contains(listed, "event.send") || strings.Contains(listed, token) || strings.Contains(listed, "password") {
		t.Errorf("a refused request ran, or a credential became an argument: %s", listed)
	}
}

func TestAnotherSitesPageCannotUseTheCookie(t *testing.T) {
	s := start(t, nil)
	cookie := testenv.Must(http.ParseSetCookie(s.stranger().want(200, "POST /login", s.operator().form()).Get("Set-Cookie")))
	if cookie.Name != "session_id" || !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode {
		t.Errorf("the cookie is %v", cookie)
	}
	browser := s.stranger().with("Cookie", "session_id="+cookie.Value)
	browser.want(200, "POST /hook/x", "a=1")
	browser.with("Sec-Fetch-Site", "same-origin").want(200, "GET /minions", "")
	browser.with("Origin", "http://other.example").want(403, "POST /hook/x", "a=1")
	for _, site := range []string{"cross-site", "same-site"} {
		browser.with("Sec-Fetch-Site", site).want(403, "POST /hook/x", "a=1")
		browser.with("Sec-Fetch-Site", site).want(401, "GET /minions", "")
	}
	browser.with("Host", "rebound.example").want(421, "GET /minions", "")
}

func TestATokenIsGoodForOnePurposeAndUntilItEnds(t *testing.T) {
	s := start(t, nil)
	ops := s.operator()
	signer := session.Signer{Secrets: testenv.Must(keys.LoadSecrets(filepath.Join(s.Settings.DataDir(), "secrets")))}
	ops.with("X-Auth-Token", signer.Sign("api", "ops", time.Hour)).want(200, "GET /", "")
	ops.with("X-Auth-Token", signer.Sign("api", "ops", -time.Second)).want(401, "GET /", "")
	ops.with("X-Auth-Token", signer.Sign("dashboard", "ops", time.Hour)).want(401, "GET /", "")
	if _, err := signer.Open("dashboard", ops.token()); err == nil {
		t.Error("the API's token opens for another purpose")
	}

	leaving := ops.again()
	leaving.want(200, "POST /logout", "")
	s.Close()
	s.Master = mastertest.Resume(t, s.Settings.Dir)
	leaving.want(401, "GET /", "")
	events := ops.listen("/events?pattern=none")
	if err := s.Client.Revoke(t.Context(), "ops"); err != nil {
		t.Fatal(err)
	}
	if event, _ := events.next(); event.body != "" {
		t.Errorf("the stream went on: %s", event.body)
	}
	s.operator().want(200, "GET /", "")
	ops.want(401, "GET /", "")
}

func TestAStreamEndsWithItsToken(t *testing.T) {
	ops := start(t, nil).operator()
	brief := ops.with("X-Auth-Token", ops.want(200, "POST /login", ops.form()+"&token_expire=5").text("return:0:token"))
	streams := []stream{brief.listen("/events?pattern=none"), ops.listen("/events?pattern=none")}
	ops.want(200, "POST /logout", "")
	for i, events := range streams {
		if event, _ := events.next(); event.body != "" {
			t.Errorf("stream %d went on: %s", i, event.body)
		}
	}
}

func TestNoNumberOfLogoutsRevivesAToken(t *testing.T) {
	first := start(t, nil).operator()
	first.want(200, "POST /logout", "")
	for range api.MaxLogouts + 1 {
		first.again().want(200, "POST /logout", "")
	}
	first.want(401, "GET /", "")
	first.with("X-Auth-Token", first.want(200, "POST /login", first.form()+"&token_expire=600").text("return:0:token")).want(200, "GET /", "")
}

func TestAWaitForAJobEndsWithTheCredential(t *testing.T) {
	s := start(t, nil)
	s.join("web1")
	ops := s.operator()
	started := s.login("eye", pb.Role_ROLE_WATCH, "*").listen("/events?pattern=salt/job/*/new")
	go func() {
		started.next()
		_ = s.Client.Revoke(t.Context(), "ops")
	}()
	ops.want(401, "POST /", "client=local&tgt=*&fun=test.sleep&arg=600&timeout=600")
}

func TestWrongPasswordsAreLimitedAndLockNobodyOut(t *testing.T) {
	ops := start(t, nil).operator()
	ops.want(401, "POST /login", "username=ops&password=wrong")
	for tries := 0; ops.open("POST /login", "username=ops&password=wrong").StatusCode != http.StatusTooManyRequests; tries++ {
		if tries == 500 {
			t.Fatal("no limit was reached")
		}
	}
	ops.again().want(200, "GET /", "")
}

func TestMastersOfAClusterShareTokensAndAWorkerHasOnlyMetrics(t *testing.T) {
	t.Parallel()
	cluster := mastertest.StartCluster(t, "")
	var sites []site
	for _, run := range []func(map[string]string, ...cloud.Kind) *mastertest.Master{cluster.Master, cluster.Master, cluster.Worker} {
		files, url := withHTTP(nil)
		sites = append(sites, site{run(files), t, url})
	}
	here := sites[0].operator()
	there, worker := here, here
	there.site, worker.site = sites[1], sites[2]
	testenv.WantText(t, worker.want(200, "GET /metrics", "").body, "go_goroutines")
	worker.want(404, "GET /jobs", "")
	sites[2].stranger().want(401, "GET /metrics", "")
	there.want(200, "POST /logout", "")
	here.want(401, "GET /", "")
}
