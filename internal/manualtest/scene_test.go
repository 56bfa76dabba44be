package manualtest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/internal/fakecloud"
	"github.com/natron-fleet/natron/internal/fakecloud/fakescaleway"
	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testhost"
)

// walk is one reader's way through one page.
type walk struct {
	tb   testing.TB
	page *page
	// standIns are pairs of what a page shows and what the scene has in its place.
	standIns []string
	commands int
}

// sitDown boots the host that runs the master. It has nothing of Natron's yet.
func sitDown(tb testing.TB, p *page) terminal {
	return terminal{&walk{tb: tb, page: p}, testhost.Start(tb, testhost.Options{Hostname: "desk"}), "root"}
}

// next returns the page's first unused example with a fragment in it.
func (w *walk) next(fragment string) *example {
	w.tb.Helper()
	i := slices.IndexFunc(w.page.examples, func(e *example) bool { return !e.used && strings.Contains(e.text, fragment) })
	if i < 0 {
		w.tb.Fatalf("%s has no further example with %q", w.page.path, fragment)
	}
	return w.page.examples[i]
}

// take hands the next example with a fragment in it to a walk that uses it in a way of its own.
func (w *walk) take(fragment string) snippet {
	w.tb.Helper()
	e := w.next(fragment)
	e.used = true
	return e.snippet
}

// standIn replaces what no reader would type as it is shown, such as a token or a job's id.
func (w *walk) standIn(shown, actual string) { w.standIns = append(w.standIns, shown, actual) }

func (w *walk) replacer() *strings.Replacer { return strings.NewReplacer(w.standIns...) }

func (t terminal) as(user string) terminal { return terminal{t.walk, t.host, user} }

// install copies the programs into a folder.
func (t terminal) install(folder string) {
	t.copyIn(testbin.Master(t.tb), folder+"/natron-master", 0o755)
	t.copyIn(testbin.CLI(t.tb), folder+"/natron", 0o755)
	t.copyIn(testbin.Minion(t.tb, arch.AMD64), folder+"/natron-minion", 0o755)
}

// startMaster returns the master's log.
func (t terminal) startMaster() outcome {
	t.tb.Helper()
	log := t.sh("natron-master & echo $! >~/master.pid").comesToSay("master is ready")
	t.tb.Cleanup(func() {
		if text := log.text(); t.tb.Failed() {
			t.tb.Logf("the master's log ends:\n%s", text[max(0, len(text)-2000):])
		}
	})
	return log
}

func (t terminal) stopMaster() {
	t.sh("kill $(cat ~/master.pid)")
	t.await("! kill -0 $(cat ~/master.pid)")
}

// keyFile gives the user an SSH key, and returns its public half.
func (t terminal) keyFile() string {
	t.copyIn(t.host.KeyFile, t.home()+"/.ssh/id_ed25519", 0o600)
	t.host.Run(t.tb, "chown "+t.user+" "+t.home()+"/.ssh/id_ed25519")
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(t.host.Signer.PublicKey())))
}

// neighbour boots another host. It admits the user's key, and knows this one as natron.example.net.
func (t terminal) neighbour(name string, kind testhost.Kind) terminal {
	return terminal{t.walk, testhost.Start(t.tb, testhost.Options{
		Hostname: name, Kind: kind, AuthorizedKeys: []string{t.keyFile()},
		Setup: "echo " + t.host.Addr + " natron.example.net >>/etc/hosts",
	}), "root"}
}

// route gives a neighbour a second address, one that pages show, for this host alone to reach.
func (t terminal) route(address string, to terminal) {
	to.host.Run(t.tb, "ip address add "+address+"/32 dev eth0")
	t.host.Run(t.tb, "ip route add "+address+" via "+to.host.Addr)
}

// minion boots a neighbour and deploys to it, with more settings.
func (t terminal) minion(name string, kind testhost.Kind, settings ...string) terminal {
	t.tb.Helper()
	host := t.neighbour(name, kind)
	t.write("cloud.providers.d/hosts.conf", "hosts: {driver: saltify, key_filename: ~/.ssh/id_ed25519}\n")
	t.sh(fmt.Sprintf("natron cloud --provider hosts %s ssh_host=%s %s", name, host.host.Addr, strings.Join(settings, " ")))
	return host
}

// offerNginx gives a host an apt repository with a package nginx, whose service only sleeps.
const offerNginx = `cd "$(mktemp -d)"; mkdir -p nginx/DEBIAN nginx/lib/systemd/system nginx/etc/nginx /srv/apt
	printf 'Package: nginx\nVersion: 1\nArchitecture: all\nMaintainer: Test <test@example.com>\nDescription: test\n' >nginx/DEBIAN/control
	printf '[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n' >nginx/lib/systemd/system/nginx.service
	dpkg-deb -Znone --build nginx /srv/apt/nginx.deb
	{ cat nginx/DEBIAN/control; echo "Filename: ./nginx.deb"; stat -c 'Size: %s' /srv/apt/nginx.deb; echo "SHA256: $(sha256sum </srv/apt/nginx.deb | cut -c-64)"; } >/srv/apt/Packages
	echo 'deb [trusted=yes] file:/srv/apt ./' >/etc/apt/sources.list`

// offer serves a fake API at this host, and names it in a variable for the master.
func (t terminal) offer(variable string, api http.Handler) {
	server := &httptest.Server{Listener: t.host.Listen(t.tb, 0), Config: &http.Server{Handler: api}}
	server.Start()
	t.tb.Cleanup(server.Close)
	t.sh("export " + variable + "=" + server.URL)
	t.write("cloud.conf.d/pace.conf", "wait_for_ip_interval: 0.1\nlisting_lag: 1\n")
}

// scaleway offers a fake Scaleway, whose servers are real hosts.
func (t terminal) scaleway(boot fakecloud.BootFunc) *fakescaleway.Fake {
	fake := fakescaleway.Start(t.tb, fakecloud.Options{Boot: boot, PageSize: 100})
	t.offer("SCW_API_URL", fake)
	t.standIn("11111111-2222-3333-4444-555555555555", fakescaleway.Token)
	return fake
}

// scalewayProfile adds the provider scw and a profile for it.
func (t terminal) scalewayProfile(name string) {
	t.write("cloud.providers", "scw: {driver: scaleway, api_rate_limit: 10000, token: "+fakescaleway.Token+"}\n")
	t.write("cloud.profiles", name+": {provider: scw, size: DEV1-S, image: ubuntu_noble}\n")
}
