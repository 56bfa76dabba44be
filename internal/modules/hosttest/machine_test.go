package hosttest

import (
	"archive/tar"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"al.essio.dev/pkg/shellescape"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testhost"
)

func TestMain(m *testing.M) { os.Exit(testhost.Main(m)) }

const callLocal = "natron-minion call --file-root /srv/states --out json "

// machine is a host with a minion, and a web server on the gateway for it.
type machine struct {
	*testhost.Host
	t   *testing.T
	url string

	mu       sync.Mutex
	served   map[string][]byte
	requests map[string]int
}

func boot(t *testing.T, kind testhost.Kind) *machine {
	t.Helper()
	t.Parallel()
	minion, err := os.ReadFile(testbin.Minion(t, arch.AMD64))
	if err != nil {
		t.Fatal(err)
	}
	m := &machine{Host: testhost.Start(t, testhost.Options{Kind: kind}), t: t, served: map[string][]byte{"/minion": minion}, requests: map[string]int{}}
	listener, err := net.Listen("tcp", testhost.Gateway+":0")
	if err != nil {
		t.Fatal(err)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: m}}
	server.Start()
	t.Cleanup(server.Close)
	m.url = server.URL
	m.sh(`mkdir -p /srv/states /etc/natron; echo 'id: tested' >/etc/natron/minion; rm -f /usr/sbin/policy-rc.d
/usr/lib/apt/apt-helper download-file $URL/minion /usr/local/bin/natron-minion; chmod +x /usr/local/bin/natron-minion`)
	return m
}

func (m *machine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	content, ok := m.served[path.Clean(r.URL.Path)]
	m.requests[path.Base(r.URL.Path)]++
	m.mu.Unlock()
	if !ok {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Length", fmt.Sprint(len(content)))
	_, _ = w.Write(content) // a client that hangs up fails by itself
}

// asked returns how often files of a name were requested since the last call.
func (m *machine) asked(name string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer delete(m.requests, name)
	return m.requests[name]
}

// publish moves what a script builds in its folder to the web server.
func (m *machine) publish(script string) {
	m.t.Helper()
	archive := tar.NewReader(strings.NewReader(m.sh("mkdir /tmp/site; cd /tmp/site; {\n" + script + "\n} >&2; tar c .; rm -r /tmp/site")))
	m.mu.Lock()
	defer m.mu.Unlock()
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		if m.served[path.Join("/", header.Name)], err = io.ReadAll(archive); err != nil {
			m.t.Fatal(err)
		}
	}
}

// sh runs a script in which $URL is the web server, and returns its output less the final newline.
func (m *machine) sh(script string) string {
	m.t.Helper()
	return strings.TrimSuffix(m.Run(m.t, "URL="+m.url+"\n"+script), "\n")
}

func (m *machine) expect(script, want string) {
	m.t.Helper()
	if got := m.sh(script); got != want {
		m.t.Errorf("%s\ngave %q, want %q", script, got, want)
	}
}

func (m *machine) write(path, text string) {
	m.t.Helper()
	m.sh("printf %s " + shellescape.Quote(strings.ReplaceAll(text, "$URL", m.url)) + " >" + path)
}

// returns checks a function's result, as compact JSON.
func (m *machine) returns(call, want string) {
	m.t.Helper()
	var answer struct{ Local any }
	if err := json.Unmarshal([]byte(m.sh(callLocal+call)), &answer); err != nil {
		m.t.Fatal(err)
	}
	if got, _ := json.Marshal(answer.Local); string(got) != want {
		m.t.Errorf("%s returned %s, want %s", call, got, want)
	}
}

type result struct {
	ID      string `json:"__id__"`
	Result  *bool
	Changes map[string]any
	Comment string
}

// apply returns the results by id.
func (m *machine) apply(sls, arguments string) map[string]result {
	m.t.Helper()
	m.write("/srv/states/tested.sls", sls)
	output := m.sh(callLocal + "state.apply tested " + arguments + " 2>/tmp/log || true")
	var answer struct{ Local map[string]result }
	if err := json.Unmarshal([]byte(output), &answer); err != nil || len(answer.Local) == 0 {
		m.t.Fatalf("%v\n%s\n%s", err, output, m.sh("cat /tmp/log"))
	}
	byID := map[string]result{}
	for _, r := range answer.Local {
		byID[r.ID] = r
	}
	return byID
}

// snapshot lists everything that a state could change.
func (m *machine) snapshot() []string {
	m.t.Helper()
	return strings.Split(m.sh(`find /etc /home /opt /usr/bin /usr/local /var/lib/dpkg /var/lib/apt /var/cache/apt /run/openrc/started \
	/root/.rpmdb/rpmdb.sqlite -printf '%p %s %T@ %m %U %l\n' 2>/dev/null || true
cat /proc/sys/net/ipv4/ip_default_ttl
ps -o pid,args -C sleep || true`), "\n")
}

func (m *machine) unchangedSince(before []string, run string) {
	m.t.Helper()
	if after := m.snapshot(); !slices.Equal(before, after) {
		m.t.Errorf("the %s run changed the host: %q", run, slices.DeleteFunc(after, func(line string) bool { return slices.Contains(before, line) }))
	}
}

// converge checks that a dry run predicts every state and changes nothing, that the first run changes
// every state, and that a second changes nothing. It returns the first run's results.
func (m *machine) converge(sls string) map[string]result {
	m.t.Helper()
	before := m.snapshot()
	for id, r := range m.apply(sls, "test=True") {
		if r.Result != nil {
			m.t.Errorf("dry run of %s: %v, %s", id, *r.Result, r.Comment)
		}
	}
	m.unchangedSince(before, "dry")
	first := m.apply(sls, "")
	for id, r := range first {
		if !*r.Result || len(r.Changes) == 0 {
			m.t.Fatalf("first run of %s: %v, %v, %s", id, *r.Result, r.Changes, r.Comment)
		}
	}
	m.settled(sls)
	return first
}

func (m *machine) settled(sls string) {
	m.t.Helper()
	for id, r := range m.apply(sls, "") {
		if !*r.Result || len(r.Changes) > 0 {
			m.t.Errorf("second run of %s: %v, %v, %s", id, *r.Result, r.Changes, r.Comment)
		}
	}
}

// fails checks that the one state of an SLS fails, and that its comment has each of the parts.
func (m *machine) fails(sls string, parts ...string) {
	m.t.Helper()
	for id, r := range m.apply(sls, "") {
		for _, part := range parts {
			if *r.Result || !strings.Contains(r.Comment, part) {
				m.t.Errorf("%s: want a failure with %q, got %v: %s", id, part, *r.Result, r.Comment)
			}
		}
	}
}
