package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/testhost"
)

// ambush holds up one request of each kind of write before it takes effect, and another after, until
// the master has been killed. With many machines in flight, one kill meets many steps.
type ambush struct {
	mu      sync.Mutex
	met     map[string]bool
	holding int
	latest  time.Time
	killed  chan struct{}
}

var pathDetail = regexp.MustCompile(`/v[12]|/zones/[^/]+|/[0-9a-f-]{4,}\b`)

// hold reports whether the request was the one to be held.
func (a *ambush) hold(side string, request fakecloud.Request) bool {
	step := fmt.Sprint(request.Method, " ", pathDetail.ReplaceAllString(request.Path, ""), " ", side)
	a.mu.Lock()
	if request.Method == http.MethodGet || a.met[step] {
		a.mu.Unlock()
		return false
	}
	a.met[step], a.holding, a.latest = true, a.holding+1, time.Now()
	killed := a.killed
	a.mu.Unlock()
	<-killed
	return true
}

func (a *ambush) hooks() fakecloud.Hooks {
	return fakecloud.Hooks{
		Before: func(request fakecloud.Request) fakecloud.Fault {
			if a.hold("before", request) {
				return fakecloud.ServerError
			}
			return fakecloud.NoFault
		},
		After: func(request fakecloud.Request) {
			if request.Status < http.StatusBadRequest || request.Fault == fakecloud.LateError {
				a.hold("after", request)
			}
		},
	}
}

// ripe reports whether requests are held, and no more have come for a while.
func (a *ambush) ripe() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.holding > 0 && time.Since(a.latest) > time.Second
}

func (a *ambush) release() {
	a.mu.Lock()
	defer a.mu.Unlock()
	close(a.killed)
	a.killed, a.holding = make(chan struct{}), 0
}

// pause is a point of a deploy at which a machine stays until it is let go.
type pause struct {
	reached func() bool
	letGo   func()
}

// survive runs a command, kills the master at each kind of write and at each pause, and returns the
// kinds of write that it was killed both before and after.
func survive(t *testing.T, m *Master, cloud *fakecloud.Cloud, pauses []pause, args ...string) string {
	a := &ambush{met: map[string]bool{}, killed: make(chan struct{})}
	cloud.SetHooks(a.hooks())
	defer a.release()
	defer cloud.SetHooks(fakecloud.Hooks{})
	done := inBackground(m, args...)
	for kills := 0; ; {
		select {
		case result := <-done:
			// A kill may come while the master is still recording the request.
			if strings.Contains(result.Err, "run the command again") {
				done = inBackground(m, args...)
				continue
			}
			if result.Code != 0 || len(pauses) > 0 {
				t.Fatalf("exit code %d, with %d pauses not reached\n%s", result.Code, len(pauses), result.Err[max(0, len(result.Err)-3000):])
			}
			t.Logf("natron %s: %d kills", strings.Join(args, " "), kills)
			return a.metOnBothSides()
		case <-time.After(200 * time.Millisecond):
		}
		if !a.ripe() && (len(pauses) == 0 || slices.ContainsFunc(pauses, func(p pause) bool { return !p.reached() })) {
			continue
		}
		m.Signal(syscall.SIGKILL)
		kills++
		a.release()
		pauses = slices.DeleteFunc(pauses, func(p pause) bool {
			reached := p.reached()
			if reached {
				p.letGo()
			}
			return reached
		})
		m.Restart()
	}
}

func (a *ambush) metOnBothSides() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	var steps []string
	for _, step := range slices.Sorted(maps.Keys(a.met)) {
		if write, after := strings.CutSuffix(step, " after"); after && a.met[write+" before"] {
			steps = append(steps, write)
		}
	}
	return strings.Join(steps, ", ")
}

func TestFiftyMachinesSurviveFaultsAndKillsAtEveryStepAndLeaveNothingBehind(t *testing.T) {
	options := realHosts(testhost.OpenSSH)
	options.PageSize = 20
	onEachCloud(t, options, func(t *testing.T, v vendor) {
		want := map[string]struct{ made, creating, destroying string }{
			"scaleway": {
				"50 address, 50 firewall, 50 server, 100 volume",
				"PATCH /block/volumes, PATCH /instance/servers/user_data/cloud-init, POST /block/volumes, POST /instance/ips, " +
					"POST /instance/security_groups, POST /instance/servers, POST /instance/servers/action, PUT /instance/security_groups/rules",
				"DELETE /block/volumes, DELETE /instance/ips, DELETE /instance/security_groups, POST /instance/servers/action",
			},
			"digitalocean": {
				"50 firewall, 1 key, 50 server, 50 volume",
				"POST /account/keys, POST /droplets, POST /firewalls, POST /firewalls/droplets, POST /volumes",
				"DELETE /account/keys, DELETE /droplets, DELETE /firewalls, DELETE /volumes",
			},
		}[v.driver]
		m := Start(t, v.files(map[string]string{
			"cloud": "volumes: [10GB]\nfirewall: {inbound: [22]}\nipv6: True\nuserdata: '#cloud-config'\n",
			"fleet.map": `bare:
{% for n in range(48) %}
- web{{ n }}
{% endfor %}
live:
- real-booting
- real-deploying: {preflight_cmds: ["touch /paused; until [ -e /go ]; do sleep 0.1; done"]}
`}))
		v.SetFate("real-booting", fakecloud.NeverAnswers)
		pauses := []pause{{
			func() bool {
				return strings.Contains(m.Log(), "waiting_for_ssh") && hostNamed(v.Cloud, "real-booting") != nil
			},
			func() { equal(t, "booting", hostNamed(v.Cloud, "real-booting").Boot(), nil) },
		}, {
			func() bool { return hasFile(hostNamed(v.Cloud, "real-deploying"), "/paused") },
			func() { hostNamed(v.Cloud, "real-deploying").Run(t, "touch /go") },
		}}
		v.SetFaults(fakecloud.Faults{Seed: 1, Throttled: 0.01, ServerError: 0.02, LateError: 0.02, LostReply: 0.02})

		equal(t, "killed while creating at", survive(t, m, v.Cloud, pauses, "cloud", "-m", "fleet.map", "-P", "-y"), want.creating)
		equal(t, "what exists", stock(v.Cloud), want.made)
		equal(t, "machines listed as created", strings.Count(m.Run("cloud", "-Q", "--out=json").Out, `"natron": "created"`), 50)
		equal(t, "events", m.Phases("real-deploying"), wholeCreate)
		equal(t, "keys", m.Keys(), "real-booting real-deploying")

		equal(t, "killed while destroying at", survive(t, m, v.Cloud, nil, "cloud", "-m", "fleet.map", "-d", "-y"), want.destroying)
		equal(t, "what is left", stock(v.Cloud), "")
		equal(t, "keys", m.Keys(), "")
	})
}
