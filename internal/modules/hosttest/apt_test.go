package hosttest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

// buildDebs makes a signed repository. The package daemon has a configuration file and a unit.
const buildDebs = `
deb() {
	root=/tmp/build/$1-$2; mkdir -p $root/DEBIAN $root/etc $root/lib/systemd/system; touch $root/etc/$1.mark
	printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: Test <test@example.com>\nDescription: test\n%b' $1 $2 "$3" >$root/DEBIAN/control
	if [ $1 = daemon ]; then
		echo "shipped $2" >$root/etc/daemon.conf; echo /etc/daemon.conf >$root/DEBIAN/conffiles
		printf '[Service]\nUser=keeper\nExecStart=/bin/sleep 1000\n[Install]\nWantedBy=multi-user.target\n' >$root/lib/systemd/system/daemon.service
	fi
	file=$(echo $1_$2.deb | tr : _); dpkg-deb -Znone --build $root $file
	{ cat $root/DEBIAN/control; printf 'Filename: %s\nSize: %s\nSHA256: %s\n\n' $file $(stat -c %s $file) $(sha256sum <$file | cut -c-64); } >>Packages
}
deb daemon 1.0-1 'Recommends: extra\n'; deb daemon 1.5-1 'Recommends: extra\n'; deb daemon 1:2.0-1
deb extra 1; deb tool 1; deb tool 2; deb mailer 1 'Provides: mail-agent\n'
cp Packages /tmp/listed; deb loose 3; mv /tmp/listed Packages
printf 'Date: %s\nSHA256:\n %s %s Packages\n' "$(date -Ru)" $(sha256sum <Packages | cut -c-64) $(stat -c %s Packages) >Release
export GNUPGHOME=/tmp/gpg; mkdir -m 700 $GNUPGHOME
for name in signer stranger; do gpg --batch --passphrase '' --quick-gen-key $name ed25519 sign; done
gpg -u signer --clearsign -o InRelease Release; gpg --armor --export signer >key.asc
mkdir pks; gpg --armor --export >pks/lookup; gpgconf --kill all
`

const repository = `
repo:
  pkgrepo.managed:
    - name: deb [signed-by=/etc/apt/keyrings/test.gpg] $URL ./
    - file: /etc/apt/sources.list.d/test.list
    - key_url: $URL/key.asc
    - aptkey: False
`

func TestAServiceComesUpFromItsRepositoryAndGoesAgain(t *testing.T) {
	m := boot(t, testhost.Systemd)
	m.publish(buildDebs)
	first := m.converge(repository + `
keepers: {group.present: [system: True]}
keeper: {user.present: [gid: keepers, system: True, groups: [adm]]}
packages: {pkg.installed: [install_recommends: False, pkgs: [daemon: '<2', tool: 1]]}
mail-agent: pkg.installed
files: {pkg.installed: [sources: [loose: $URL/loose_3.deb]]}
service: {service.running: [name: daemon, enable: True, watch: [pkg: packages]]}
`)
	if got := fmt.Sprint(first["packages"].Changes); got != "map[daemon:map[new:1.5-1 old:] tool:map[new:1 old:]]" {
		t.Errorf("changes: %s", got)
	}
	if n := m.asked("InRelease"); n != 1 {
		t.Errorf("three runs refreshed the lists %d times, want once", n)
	}
	m.expect(`systemctl is-enabled daemon; ps -o user=,group= -p $(systemctl show -P MainPID daemon) | xargs`, "enabled\nkeeper keepers")
	m.returns("pkg.version daemon mailer loose extra", `{"daemon":"1.5-1","extra":"","loose":"3","mailer":"1"}`)
	m.returns("pkg.list_upgrades refresh=False", `{"daemon":"1:2.0-1","tool":"2"}`)
	m.returns("pkg.upgrade_available tool refresh=False", "true")
	m.returns("pkg.upgrade_available mailer refresh=False", "false")
	m.sh("apt-mark manual $(apt-mark showauto) mailer; apt-mark auto mailer")
	m.returns("pkg.autoremove", `{"mailer":{"new":"","old":"1"}}`)

	m.sh("echo mine >/etc/daemon.conf")
	m.converge("daemon: pkg.latest\nheld: {pkg.held: [name: tool]}")
	m.expect("cat /etc/daemon.conf; apt-mark showhold", "mine\ntool")

	m.converge(`
service: {service.dead: [name: daemon, enable: False]}
daemon: pkg.purged
loose: pkg.removed
keeper: user.absent
keepers: group.absent
repo: {pkgrepo.absent: [name: deb $URL ./]}
`)
	m.expect("ls /etc/apt/sources.list.d; ls /etc/daemon.conf 2>/dev/null || getent group keepers || echo gone", "gone")
}

func TestAptVersionsHoldsAndMistakes(t *testing.T) {
	m := boot(t, testhost.OpenSSH)
	m.publish(buildDebs)
	id := m.sh("GNUPGHOME=/tmp/gpg gpg --with-colons -k signer | awk -F: '/^pub/ {print $5}'")
	keyed := "repo: {pkgrepo.managed: [name: deb $URL ./, keyserver: $URL, keyid: '%s']}\n"
	m.fails(fmt.Sprintf(keyed, "0123456789ABCDEF"), "has 0 keys")
	m.converge(fmt.Sprintf(keyed, id) + "tool: {pkg.installed: [version: '1*', hold: True]}")
	m.expect("GNUPGHOME=/tmp/gpg gpg --with-colons --show-keys /etc/apt/trusted.gpg.d/natron-* | grep -c ^pub", "1")

	m.fails("tool: pkg.latest", "held", "update_holds")
	m.fails("daemon: {pkg.installed: [version: 7]}", "no version fits daemon=7", "1:2.0-1, 1.5-1, 1.0-1")
	m.fails("too.: pkg.installed", "Unable to locate package")
	m.fails("tool-: pkg.installed", "no package name")
	m.returns("pkg.latest_version tool refresh=False", `"2"`)
	m.returns("pkg.install tool update_holds=True", `{"tool":{"new":"2","old":"1"}}`)
	m.expect("apt-mark showhold", "tool")
	m.converge("tool: {pkg.installed: [version: 1, hold: False]}")
	m.converge("all: pkg.uptodate")

	// What a command does between two states is seen by the second.
	results := m.apply("tool: pkg.installed\ndpkg -r tool: cmd.run\nagain: {pkg.installed: [name: tool, refresh: False]}", "")
	if len(results["tool"].Changes) != 0 || len(results["again"].Changes) != 1 {
		t.Errorf("%+v", results)
	}
	m.write("/etc/natron/grains", "os_family: Alpine")
	m.fails("tool: pkg.installed", "apk", "not supported")
}

func TestSourceLinesAreEditedInPlace(t *testing.T) {
	m := boot(t, testhost.OpenSSH)
	m.publish(buildDebs)
	m.write("/etc/apt/sources.list", "# mine\ndeb $URL/ one main contrib\n# deb $URL two main\ndeb $URL three main\n")
	m.write("/etc/apt/sources.list.d/old.list", "deb $URL stale main\n")
	m.converge(`
deb $URL one contrib: pkgrepo.absent
deb $URL two main: {pkgrepo.managed: [architectures: amd64]}
deb $URL three main: {pkgrepo.managed: [disabled: True]}
deb $URL ./: {pkgrepo.managed: [file: /etc/apt/sources.list.d/old.list, clean_file: True, signedby: /etc/apt/keyrings/k.asc, key_url: $URL/key.asc]}
`)
	m.expect("cat /etc/apt/sources.list /etc/apt/sources.list.d/* | sed s,$URL,U,",
		"# mine\ndeb U/ one main\ndeb [arch=amd64] U two main\n# deb U three main\ndeb [signed-by=/etc/apt/keyrings/k.asc] U ./")
	m.sh("rm /etc/apt/sources.list")
	m.returns("pkg.latest_version tool", `"2"`)
	m.fails("deb $URL four main: {pkgrepo.managed: [key_url: $URL/Packages]}", "not an OpenPGP public key")
}

// holdLock takes a lock as a process called upgrader, and returns its pid.
func (m *machine) holdLock(path string) string {
	m.t.Helper()
	m.write("/tmp/upgrader", `#!/usr/bin/python3
import fcntl, os, sys, time
lock = open(sys.argv[1], "w")
fcntl.lockf(lock, fcntl.LOCK_EX)
print(os.getpid(), end="", file=lock, flush=True)
time.sleep(1000)
`)
	m.sh("chmod +x /tmp/upgrader; : >" + path + "; /tmp/upgrader " + path + " &")
	var pid string
	testenv.Eventually(m.t, "the lock is taken", func() bool {
		pid = m.sh("cat " + path)
		return pid != ""
	})
	return pid
}

// outwaits starts to install a package, and ends the lock's holder once the minion says that it waits.
func (m *machine) outwaits(pid, name string) {
	m.t.Helper()
	m.sh("rm -f /tmp/status; { " + callLocal + "state.single pkg.installed " + name + " >/tmp/out 2>&1 && echo ok || echo failed; } >/tmp/status &")
	testenv.Eventually(m.t, "the minion waits", func() bool { return strings.Contains(m.sh("cat /tmp/out || true"), "held by upgrader") })
	m.expect("cat /tmp/status; kill "+pid, "")
	testenv.Eventually(m.t, "the install ends", func() bool { return m.sh("cat /tmp/status") != "" })
	m.expect("grep ok /tmp/status || cat /tmp/out; rm /tmp/out", "ok")
}

func TestAHeldLockIsWaitedOutAndPastTheLimitItsHolderIsNamed(t *testing.T) {
	m := boot(t, testhost.Systemd)
	m.publish(buildDebs)
	m.apply(repository, "")
	for lock, name := range map[string]string{"/var/lib/dpkg/lock-frontend": "tool", "/var/lib/apt/lists/lock": "extra"} {
		pid := m.holdLock(lock)
		m.fails(name+": {pkg.installed: [lock_timeout: 0.3]}", lock+" is held by upgrader (pid "+pid+")", "lock_timeout")
		m.outwaits(pid, name)
	}
	m.returns("pkg.version tool extra", `{"extra":"1","tool":"2"}`)

	defer m.HoldDpkgLock(t)()
	m.sh("echo 'pkg_lock_timeout: 0.3' >>/etc/natron/minion")
	m.settled("tool: pkg.installed")
	m.fails("tool: pkg.removed", "after 300ms", "cannot be seen from here")
}
