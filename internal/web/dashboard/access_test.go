package dashboard_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/web/dashboard/dashboardtest"
	pb "github.com/natron-fleet/natron/proto"
)

func TestEachDataRouteNeedsItsRole(t *testing.T) {
	t.Parallel()
	f := startFleet(t, &stubcloud.Cloud{})
	f.join(mastertest.NewMinion("web1"))
	job := "?kind=job&id=web1&jid=" + f.exec("web1", "test.ping")
	operator, watcher := visit(t, f.issue("olga", pb.Role_ROLE_OPERATE, "")), visit(t, f.issue("walt", pb.Role_ROLE_WATCH, "*"))
	revoked := visit(t, f.issue("rita", pb.Role_ROLE_ADMIN, ""))
	equal(t, "revoking", f.Client.Revoke(t.Context(), "rita"), nil)
	f.issue("rita", pb.Role_ROLE_ADMIN, "")
	_, secret, _ := strings.Cut(linkFor(t, f.Client), "#")
	strangers := map[string]visitor{
		"no session":                  {t: t, page: operator.page},
		"the cookie alone":            {t: t, page: operator.page, cookie: operator.cookie},
		"the key alone":               {t: t, page: operator.page, key: operator.key},
		"another session's key":       {t: t, page: operator.page, cookie: operator.cookie, key: watcher.key},
		"a link's secret as a cookie": {t: t, page: operator.page, cookie: &http.Cookie{Name: operator.cookie.Name, Value: secret}},
		"a name's earlier holder":     revoked,
	}
	for route, forWatch := range map[string]int{
		"data/live": http.StatusOK, "data/job" + job: http.StatusForbidden, "data/result" + job: http.StatusForbidden, "data/grains?id=web1": http.StatusForbidden,
	} {
		equal(t, route+" for operate", operator.status(route), http.StatusOK)
		equal(t, route+" for watch", watcher.status(route), forWatch)
		for who, stranger := range strangers {
			equal(t, route+" with "+who, stranger.status(route), http.StatusUnauthorized)
		}
	}
	for _, token := range []string{operator.cookie.Value, secret} {
		api := visitor{t: t, page: strings.TrimSuffix(operator.page, "dashboard/"), key: operator.key, cookie: &http.Cookie{Name: "session_id", Value: token}}
		equal(t, "the HTTP API with a token of the dashboard's", api.status("keys"), http.StatusUnauthorized)
	}
	_, status := signIn(t, operator.page+"#"+operator.cookie.Value)
	equal(t, "signing in with a cookie", status, http.StatusUnauthorized)
	equal(t, "HttpOnly and SameSite", operator.cookie.HttpOnly && operator.cookie.SameSite == http.SameSiteStrictMode, true)
	for _, odd := range []string{"data/job", "data/job?kind=job&jid=*", "data/result?kind=>&jid=1", "data/result?kind=job&jid=*&id=*", "data/grains?id=*"} {
		equal(t, odd, operator.status(odd), http.StatusNotFound)
	}
}

func TestLinkWorksOnceAcrossMasters(t *testing.T) {
	t.Parallel()
	cluster := mastertest.StartCluster(t, "")
	var pages []string
	var holder *client.Client
	for range 2 {
		setting := dashboardtest.Setting()
		holder = cluster.Master(map[string]string{"master": setting}).Client
		pages = append(pages, "http://127.0.0.1:"+strings.Fields(setting)[1]+"/dashboard/")
	}
	_, secret, _ := strings.Cut(linkFor(t, holder), "#")
	var racing sync.WaitGroup
	admitted := make(chan visitor, 6)
	for i := range cap(admitted) {
		racing.Go(func() {
			if v, status := signIn(t, pages[i%2]+"#"+secret); status == http.StatusOK {
				admitted <- v
			}
		})
	}
	if racing.Wait(); len(admitted) != 1 {
		t.Fatalf("the link worked %d times", len(admitted))
	}
	v := <-admitted
	// Base64 decoders pass over line breaks, so this is the same token in another spelling.
	_, status := signIn(t, pages[0]+"#"+secret+"\n")
	equal(t, "the link, respelled", status, http.StatusUnauthorized)
	for _, v.page = range pages {
		equal(t, "the session at "+v.page, v.status("data/live"), http.StatusOK)
	}
}

// history returns the stream's text up to the frame that completes the page.
func (v visitor) history() string {
	answer := v.send(http.MethodGet, "data/live", "")
	defer answer.Body.Close()
	var all string
	for frames := bufio.NewReader(answer.Body); !strings.Contains(all, `"history":true`); {
		all += testenv.Must(frames.ReadString('\n'))
	}
	return all
}

func TestWatchCredentialIsSentOnlyWhatItMaySee(t *testing.T) {
	t.Parallel()
	f := startFleet(t, &stubcloud.Cloud{})
	f.create("box1", "box2")
	f.join(mastertest.NewMinion("present1"))
	equal(t, "enrolling", f.Worker.Fleet.Enrol(t.Context(), mastertest.NewMinion("absent1").Key), nil)
	f.knock("stranger1")
	f.exec("present1", "test.echo", "hush-argument")
	f.exec("present1", "event.send", "myco/note", "word=hush-data")
	const machine, timeline, up, down, pending, job = `"id":"box1"`, `"name":"box1"`, `"id":"present1","up":true`, `"absent1","up":false`, `"id":"stranger1"`, `"fun":"test.echo"`
	everything := []string{machine, timeline, "box2", "requesting", up, down, pending, job, "myco/note", "hush-argument", "hush-data"}
	testenv.WantText(t, visit(t, f.Client).history(), everything...)
	for i, c := range []struct {
		pattern bus.Pattern
		sees    []string
	}{
		{"*", []string{machine, timeline, "box2", "requesting", up, job, "myco/note"}},
		{"salt/cloud/box1/*", []string{machine, timeline, "requesting"}},
		{"salt/cloud/*/created", []string{timeline, "box2"}},
		{"salt/presence/*", []string{up}},
		{"salt/job/*/ret/*", []string{job}},
		{"myco/*", []string{"myco/note"}},
	} {
		sent := visit(t, f.issue(fmt.Sprint("watcher", i), pb.Role_ROLE_WATCH, c.pattern)).history()
		var seen []string
		for _, text := range everything {
			if strings.Contains(sent, text) {
				seen = append(seen, text)
			}
		}
		equal(t, string(c.pattern), strings.Join(seen, " "), strings.Join(c.sees, " "))
	}
}

func TestSessionBeginsWithItsLinkAndEndsWithItsCredential(t *testing.T) {
	t.Parallel()
	f := startFleet(t, &stubcloud.Cloud{})
	f.create("box1")
	holder := f.issue("walt", pb.Role_ROLE_WATCH, "salt/cloud/*")
	link, b := linkFor(t, holder), dashboardtest.NewBrowser(t)
	page, _, _ := strings.Cut(link, "#")
	// This is all that a link preview fetches.
	equal(t, "the page", visitor{t: t, page: page}.status(""), http.StatusOK)
	b.Open(link)
	b.AwaitText("main", "box1", "which shows no job", "which shows no presence", "Keys need the role operate")
	equal(t, "the address and the cookies that scripts see", dashboardtest.Eval[string](b, "location.href + document.cookie"), page)

	b.Click("button", "Sign out")
	b.AwaitText("#gate", "natron dashboard")
	b.Open(link)
	b.AwaitText("#gate", "used already")

	b.Open(linkFor(t, holder))
	b.AwaitText("#machines", "box1")
	equal(t, "revoking", f.Client.Revoke(t.Context(), "walt"), nil)
	b.AwaitText("#gate", "credential has ended")
	equal(t, "data is left on the page", dashboardtest.Eval[bool](b, `document.body.textContent.includes("box1")`), false)
}

func TestAnotherOriginCanNeitherReadNorAct(t *testing.T) {
	t.Parallel()
	f := startFleet(t, &stubcloud.Cloud{})
	f.join(mastertest.NewMinion("web1"))
	b := browse(t, f.Client)
	page := dashboardtest.Eval[string](b, "location.href")
	var received atomic.Pointer[http.Cookie]
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, cookie := range r.Cookies() {
			received.Store(cookie)
		}
		_, _ = io.WriteString(w, "<!doctype html><title>Another site</title><body>")
	}))
	defer other.Close()

	// Another port is the same site, which is the hardest case: SameSite lets the cookie through.
	b.Open(other.URL + "/dashboard/")
	if received.Load() == nil {
		t.Fatal("the other port was not sent the cookie, so nothing below is tested")
	}
	equal(t, "what the other server gets with the cookie", visitor{t: t, page: page, cookie: received.Load()}.status("data/live"), http.StatusUnauthorized)
	for what, attempt := range map[string]string{
		"reading":              `fetch(page + "data/grains?id=web1", {credentials: "include"})`,
		"reading with a key":   `fetch(page + "data/grains?id=web1", {credentials: "include", headers: {"Natron-Page": localStorage.key}})`,
		"reading blindly":      `fetch(page + "data/grains?id=web1", {credentials: "include", mode: "no-cors"})`,
		"signing the user out": `fetch(page + "session", {credentials: "include", method: "DELETE"})`,
	} {
		equal(t, what, dashboardtest.Eval[string](b, fmt.Sprintf(`((page) => %s)(%q).then(() => "done", () => "refused")`, attempt, page)), "refused")
	}
	_, secret, _ := strings.Cut(linkFor(t, f.issue("mallory", pb.Role_ROLE_WATCH, "*")), "#")
	dashboardtest.Eval[bool](b, fmt.Sprintf(`Promise.allSettled([
		fetch(%[1]q + "session", {credentials: "include", mode: "no-cors", method: "POST", body: %[2]q}),
		fetch(%[1]q + "..", {credentials: "include", mode: "no-cors", method: "POST", body: new URLSearchParams({client: "local", tgt: "*", fun: "test.ping"})}),
	]).then(() => true)`, page, secret))

	b.Open(page)
	b.AwaitText("#jobs", "No job has run")
	equal(t, "who is signed in", b.Text("#viewer"), "admin")
}
