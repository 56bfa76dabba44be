package dashboard_test

import (
	"flag"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/stubcloud"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/web/dashboard/dashboardtest"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for the next frame.
	_ = flag.Set("test.parallel", "4")
	os.Exit(m.Run())
}

// fleet is a master that serves HTTP, whose profile `bare` makes machines with no minion.
type fleet struct {
	*mastertest.Master
	t     *testing.T
	cloud *stubcloud.Cloud
}

func startFleet(t *testing.T, cloud *stubcloud.Cloud) fleet {
	states := t.TempDir()
	testenv.Must(states, mastertest.WriteFiles(states, map[string]string{"rollout.sls": "first: test.succeed_with_changes\nsecond: test.fail_without_changes\n"}))
	files := map[string]string{
		"master":          dashboardtest.Setting() + "file_roots: {base: [" + states + "]}\n",
		"cloud.providers": "sky: {driver: stub}\n",
		"cloud.profiles":  "bare: {provider: sky, size: small, deploy: False}\n",
	}
	return fleet{mastertest.Start(t, files, cloud.Kind("stub")), t, cloud}
}

func (f fleet) join(one mastertest.Minion) (stop func()) {
	stop = testenv.Must(f.Join(f.t.Context(), one, f.t.TempDir()))
	f.t.Cleanup(stop)
	return stop
}

// knock runs a minion whose key nobody has accepted.
func (f fleet) knock(id string) {
	f.t.Cleanup(testenv.Must(f.Run(mastertest.NewMinion(id), f.t.TempDir())))
	testenv.Eventually(f.t, id+" is pending", func() bool { return len(testenv.Must(f.Client.AllKeys(f.t.Context(), id)).GetKeys()) > 0 })
}

func (f fleet) create(names ...string) {
	testenv.Must(f.Client.Create(f.t.Context(), "bare", nil, names...))
}

// exec runs a job until its returns are stored.
func (f fleet) exec(target, function string, words ...string) (jid string) {
	call := client.Call{Target: target, Function: function}
	call.Args, call.Kwargs = value.ParseArguments(words, nil)
	cursor := testenv.Must(f.Client.Cursor(f.t.Context()))
	job := testenv.Must(f.Client.Start(f.t.Context(), call))
	defer job.Close()
	awaited := len(job.Minions)
	for event, err := range f.Client.Events(f.t.Context(), client.EventQuery{Cursor: cursor, Pattern: "salt/job/" + job.JID + "/ret/*"}) {
		testenv.Must(event, err)
		if awaited--; awaited == 0 {
			break
		}
	}
	return job.JID
}

func (f fleet) issue(name string, role pb.Role, pattern bus.Pattern) *client.Client {
	holder := testenv.Must(client.Connect(testenv.Must(f.Client.Issue(f.t.Context(), client.Access{Name: name, Role: role, Pattern: pattern}))))
	f.t.Cleanup(holder.Close)
	return holder
}

func linkFor(t *testing.T, holder *client.Client) string {
	return testenv.Must(holder.DashboardLink(t.Context())).GetUrl()
}

// browse opens a holder's link, and waits for the whole page.
func browse(t *testing.T, holder *client.Client) *dashboardtest.Browser {
	b := dashboardtest.NewBrowser(t)
	b.Open(linkFor(t, holder))
	b.Await(`document.querySelector("#totals dd") && !document.body.innerText.includes("Loading")`)
	return b
}

// visitor asks as the page would.
type visitor struct {
	t *testing.T
	// page is the dashboard's URL.
	page, key string
	cookie    *http.Cookie
}

func signIn(t *testing.T, link string) (v visitor, status int) {
	page, secret, _ := strings.Cut(link, "#")
	v = visitor{t: t, page: page}
	answer := v.send(http.MethodPost, "session", secret)
	defer answer.Body.Close()
	if answer.StatusCode == http.StatusOK {
		v.cookie, v.key = answer.Cookies()[0], string(testenv.Must(io.ReadAll(answer.Body)))
	}
	return v, answer.StatusCode
}

func visit(t *testing.T, holder *client.Client) visitor {
	v, status := signIn(t, linkFor(t, holder))
	equal(t, "signing in", status, http.StatusOK)
	return v
}

func (v visitor) send(method, path, body string) *http.Response {
	request := testenv.Must(http.NewRequestWithContext(v.t.Context(), method, v.page+path, strings.NewReader(body)))
	request.Header.Set("Natron-Page", v.key)
	if v.cookie != nil {
		request.AddCookie(v.cookie)
	}
	return testenv.Must(http.DefaultClient.Do(request))
}

func (v visitor) status(path string) int {
	answer := v.send(http.MethodGet, path, "")
	defer answer.Body.Close()
	return answer.StatusCode
}

func (v visitor) read(path string) string {
	answer := v.send(http.MethodGet, path, "")
	defer answer.Body.Close()
	return string(testenv.Must(io.ReadAll(answer.Body)))
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}
