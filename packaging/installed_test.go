//go:build install

package packaging

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"al.essio.dev/pkg/shellescape"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

const dist = "../bin/test-dist"

// built returns the files in dist that match a glob.
func built(t *testing.T, glob string) []string {
	t.Helper()
	files, _ := filepath.Glob(dist + "/" + glob)
	if len(files) == 0 {
		t.Fatalf("dist has no %s: run `make test-install`", glob)
	}
	return files
}

func builtVersion(t *testing.T) string {
	return shellIn(".").run(t, `../bin/natron --version | cut -d' ' -f2`)
}

// host is a systemd test host.
type host struct {
	*testhost.Host
	shell
}

func startHost(t *testing.T) host {
	started := testhost.Start(t, testhost.Options{Kind: testhost.Systemd})
	return host{started, started.Try}
}

func (h host) upload(t *testing.T, dir string, files ...string) {
	for _, path := range files {
		h.Put(t, dir+"/"+filepath.Base(path), 0o644, bytes.NewReader(testenv.Must(os.ReadFile(path))))
	}
}

func (s shell) await(t *testing.T, script string) {
	t.Helper()
	testenv.Eventually(t, script, func() bool {
		_, err := s(script)
		return err == nil
	})
}

const configDir = `${NATRON_CONFIG_DIR:-/etc/natron}`

// deploy has the master that a shell reaches turn a host into a minion.
func (s shell) deploy(t *testing.T, name string, target *testhost.Host) {
	t.Helper()
	s.run(t, "mkdir -p "+configDir+"; cd "+configDir+`; echo 'hosts: {driver: saltify}' >cloud.providers
		(umask 077; printf %s `+shellescape.Quote(string(testenv.Must(os.ReadFile(target.KeyFile))))+` >login.key)
		natron cloud --provider hosts `+name+" ssh_host="+target.Addr+" key_filename=$PWD/login.key 2>&1")
}

// mainJob creates a minion, runs a job and a state from the folder states on it, and destroys it.
func (s shell) mainJob(t *testing.T, version, states string) {
	t.Helper()
	s.want(t, "natron --version; natron-master --version", "natron "+version+"\nnatron-master "+version)
	target := testhost.Start(t, testhost.Options{})
	s.deploy(t, "web1", target)
	s.want(t, "natron exec --out txt web1 cmd.run 'natron-minion --version'", "web1: natron-minion "+version)
	s.run(t, "mkdir -p "+states+`; echo '/etc/greeting: {file.managed: [contents: "hello {{ grains.id }}"]}' >`+states+"/greet.sls")
	s.run(t, "natron exec web1 state.apply greet")
	shell(target.Try).want(t, "cat /etc/greeting", "hello web1")
	s.run(t, "natron cloud -y -d web1")
	shell(target.Try).await(t, "! pgrep natron-minion && ! test -e /usr/local/bin/natron-minion")
}

// userShell has a home of its own in dir, with a master's settings, and the programs in dir/bin. See startMaster.
func userShell(t *testing.T, dir string, env ...string) shell {
	testhost.Need(t)
	sh := shellIn(dir, append(env, "NATRON_CONFIG_DIR="+dir+"/config", "PATH="+dir+"/bin:"+os.Getenv("PATH"))...)
	sh.run(t, `mkdir config; printf '%s\n' 'root_dir: .' "file_roots: {base: [$PWD/states]}" >config/master`)
	t.Cleanup(func() {
		if log, _ := sh(stopMaster + "; cat master.log"); t.Failed() {
			t.Log(log)
		}
	})
	return sh
}

const stopMaster = `kill $(cat master.pid); while kill -0 $(cat master.pid) 2>/dev/null; do sleep 0.1; done; rm master.pid`

func (s shell) startMaster(t *testing.T, before string) {
	t.Helper()
	s.run(t, before+` bin/natron-master >>master.log 2>&1 & echo $! >master.pid`)
	s.await(t, "natron key -L")
}

// commitCheckout makes a repository in the folder origin of the checkout's files as they are now.
const commitCheckout = `mkdir origin
(cd "$REPOSITORY" && git ls-files -z -co --exclude-standard | tar -c --null --ignore-failed-read -T -) | tar -xC origin
(cd origin; git init -q; git add .; git commit -qm all; git tag v1.5.0)
`

func TestInstalledFromTheArchive(t *testing.T) {
	t.Parallel()
	shellIn(dist).want(t, "sha256sum --quiet -c SHA256SUMS; ls | grep -cv SHA256SUMS", shellIn(dist).run(t, "wc -l <SHA256SUMS"))
	master := startHost(t)
	master.upload(t, "/root", built(t, "*-linux-amd64.tar.gz")...)
	master.run(t, "chmod 2775 /usr/local/bin; tar -C /usr/local --strip-components=1 -xf /root/natron-*.tar.gz; systemctl enable --now natron-master")
	master.want(t, "stat -c %a /usr/local/bin; find /usr/local -type f ! -user root", "2775")
	master.mainJob(t, builtVersion(t), "/srv/salt")

	master.upload(t, "/root", "uninstall.sh")
	master.run(t, "PREFIX=/usr/local sh /root/uninstall.sh")
	master.want(t, "pgrep natron-master || true; find /usr/local/bin /etc/systemd -name 'natron*'", "")
}

func TestInstalledWithMakeFromAFreshClone(t *testing.T) {
	dir := t.TempDir()
	sh := userShell(t, dir, "GOPROXY=off")
	sh.run(t, commitCheckout+`git clone -q origin clone; make -C clone install ARCHES=amd64 PREFIX="$PWD"`)
	sh.want(t, "git -C clone status --porcelain; natron-minion --version", "natron-minion v1.5.0")
	// Neither with no Go nor under sudo is anything built.
	sh.run(t, `SUDO_USER=someone make -s -C clone install GO=false DESTDIR="$PWD/staged"`)
	sh.want(t, `make -s -C clone install GO=no-go DESTDIR="$PWD/staged"; cmp bin/natron staged/usr/local/bin/natron
		make -s -C clone uninstall GO=no-go DESTDIR="$PWD/staged"; find staged -type f; rm -rf clone`, "")
	sh.startMaster(t, "")
	sh.mainJob(t, "v1.5.0", "states")
}

func TestInstalledWithGoFromAGitURL(t *testing.T) {
	const module = "github.com/natron-fleet/natron"
	dir := t.TempDir()
	sh := userShell(t, dir,
		"GOBIN="+dir+"/bin", "GOMODCACHE="+dir+"/modules", "GOFLAGS=-trimpath -modcacherw", "GOSUMDB=off", "GOPRIVATE="+module,
		"GOPROXY=file://"+shellIn(dir).run(t, "go env GOMODCACHE")+"/cache/download",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+dir+"/origin.insteadOf", "GIT_CONFIG_VALUE_0=https://"+module, "GIT_ALLOW_PROTOCOL=file:https")
	t.Cleanup(func() { sh.run(t, "go clean -modcache") })
	sh.run(t, commitCheckout+"go install "+module+"/cmd/...@v1.5.0; cd bin; mv master natron-master; mv minion natron-minion")
	sh.want(t, "natron-minion --version", "natron-minion v1.5.0")
	sh.run(t, "make -C origin bin/minions/natron-minion-linux-amd64; mv origin/bin/minions/* made-minion; rm -rf origin")

	sh.startMaster(t, "PATH=/nowhere")
	sh.wantFailure(t, "natron cloud -p local box1", "no minion for amd64", "put `go` on the master's PATH")
	sh.want(t, "natron events --since 1h --no-follow 'salt/cloud/box1/*' | grep -Eo 'box1/[a-z]+'", "box1/creating\nbox1/failed")

	sh.run(t, stopMaster)
	sh.startMaster(t, "GOPROXY=off GOPRIVATE= GOSUMDB=")
	sh.mainJob(t, "v1.5.0", "states")
	const kept = "config/var/lib/natron/compiled-minions"
	sh.want(t, "gzip -dc "+kept+"/*/*.gz | cmp - made-minion", "")

	// Once it has its minion, the master needs no Go.
	sh.run(t, stopMaster)
	sh.startMaster(t, "PATH=/nowhere")
	sh.deploy(t, "web2", testhost.Start(t, testhost.Options{}))
	sh.want(t, "grep -c 'compiled the minion' master.log", "1")

	// An upgrade waits for the compiler too.
	sh.run(t, stopMaster+"; rm -r "+kept)
	sh.startMaster(t, "")
	sh.await(t, "natron exec web2 test.ping")
	sh.wantText(t, "natron exec web2 minion.upgrade", "Already at the master's version")
}
