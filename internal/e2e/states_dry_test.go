package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/modules"
	"github.com/natron-fleet/natron/internal/testhost"
	"github.com/natron-fleet/natron/value"
)

const authorizedKey = "AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"

// untidyHost gives every state something to change.
const untidyHost = `mkdir /w; cd /w
printf 'a=1\n#b=2\n' >f; tar cf f.tar f; printf -- '--- f\n+++ f\n@@ -1,2 +1,2 @@\n-a=1\n+a=2\n #b=2\n' >f.patch
git init -q up; git -C up config user.name a; git -C up -c user.email=a@example.com commit -q --allow-empty -m one
printf '# Lines below here are managed by Salt, do not edit\nOLD=1\n# SALT_CRON_IDENTIFIER:old\n0 0 1 1 * old\n' | crontab -
echo 'ssh-ed25519 ` + authorizedKey + `' >keys; echo 'old ssh-ed25519 ` + authorizedKey + `' >known
echo '192.0.2.9 old' >>/etc/hosts; echo 'deb http://127.0.0.1/old ./' >/etc/apt/sources.list.d/old.list
update-alternatives --quiet --install /w/tool tool /bin/true 2; update-alternatives --quiet --install /w/tool tool /bin/false 1
printf '[Service]\nExecStart=/bin/sleep 999\n[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/idle.service
ln -s /dev/null /etc/systemd/system/hidden.service; systemctl daemon-reload; systemctl enable --now cron
apt-mark hold sudo; groupadd old; python3 -m venv --without-pip venv
python3 -m zipfile -e /usr/share/python-wheels/pip-*.whl venv/lib/python3*/site-packages
(cd venv/lib/python3*/site-packages; echo 'import sys; sys.dont_write_bytecode = True' >no-cache.pth)
`

// wouldChange holds the states that would change untidyHost, each with its arguments.
const wouldChange = `alternatives.install name: tool, link: /w/tool, path: /bin/ls, priority: 9
alternatives.remove name: tool, path: /bin/false
alternatives.set name: tool, path: /bin/false
archive.extracted name: /w/out, source: /w/f.tar, enforce_toplevel: False
cmd.run name: touch /w/ran
cmd.script source: salt://touch.sh
cmd.wait name: touch /w/ran, watch: [cmd.run]
cmd.wait_script source: salt://touch.sh, watch: [cmd.run]
cmd.watch name: touch /w/ran, watch: [cmd.run]
cron.absent name: old
cron.env_absent name: OLD
cron.env_present name: NEW, value: 1
cron.present name: date
event.send name: dry/sent
event.wait name: dry/waited, watch: [cmd.run]
file.absent name: /w/up
file.append name: /w/f, text: c
file.blockreplace name: /w/f, content: c, append_if_not_found: True
file.comment name: /w/f, regex: ^a
file.copy name: /w/copy, source: /w/f
file.directory name: /w, mode: 700, clean: True
file.keyvalue name: /w/f, key: a, value: 2
file.line name: /w/f, match: a=1, mode: delete
file.managed name: /w/new/f, contents: x, makedirs: True
file.mknod name: /w/pipe, ntype: p
file.prepend name: /w/f, text: c
file.recurse name: /w/tree, source: salt://cache
file.rename name: /w/moved, source: /w/f
file.replace name: /w/f, pattern: a, repl: c
file.serialize name: /w/data, dataset: {a: 1}
file.symlink name: /w/link, target: f
file.touch name: /w/f
file.uncomment name: /w/f, regex: b
git.cloned name: /w/up, target: /w/clone
git.config name: a.b, value: c, repo: /w/up
git.config_set name: a.b, value: c, global: True
git.config_unset name: user.name, repo: /w/up
git.latest name: /w/up, target: /w/clone
grains.absent name: site
grains.append name: roles, value: db
grains.list_absent name: roles, value: web
grains.list_present name: roles, value: db
grains.present name: rack, value: 1
group.absent name: old
group.present name: new
host.absent name: old, ip: 192.0.2.9
host.present name: new, ip: 192.0.2.10
module.run file.touch: [/w/ran]
module.wait file.touch: [/w/ran], watch: [cmd.run]
module.watch file.touch: [/w/ran], watch: [cmd.run]
pip.installed name: new, bin_env: /w/venv, no_index: True
pip.removed name: pip, bin_env: /w/venv
pkg.held name: cron
pkg.installed name: new, refresh: True
pkg.purged name: git
pkg.removed name: git
pkg.unheld name: sudo
pkgrepo.absent name: deb http://127.0.0.1/old ./
pkgrepo.managed name: deb http://127.0.0.1/new ./, file: /etc/apt/sources.list.d/new.list
schedule.absent name: old
schedule.disabled name: old
schedule.enabled name: paused
schedule.present name: new, function: test.ping, days: 1
service.dead name: cron
service.disabled name: cron
service.enabled name: idle
service.masked name: cron
service.running name: cron, watch: [cmd.run]
service.unmasked name: hidden
ssh_auth.absent name: ` + authorizedKey + `, user: root, config: /w/keys
ssh_auth.present name: ` + authorizedKey + `, user: plain
ssh_known_hosts.absent name: old, config: /w/known
ssh_known_hosts.present name: new, user: plain, key: ` + authorizedKey + `
sysctl.present name: net.ipv4.ip_default_ttl, value: 63
timezone.system name: Europe/Paris
user.absent name: ops, purge: True
user.present name: new
virtualenv.managed name: /w/new-venv`

// mayPass holds those that only look, or whose result depends on what the host has.
const mayPass = `file.accumulated filename: /w/new/f, text: x, require_in: [file.managed]
file.exists name: /w/f
file.missing name: /w/none
file.patch name: /w/f, source: /w/f.patch
grains.exists name: site
pkg.latest name: git, refresh: True
pkg.uptodate refresh: True`

const hostState = `find /w /etc /home /root /usr /opt /var/spool /var/lib/dpkg /var/lib/apt /var/cache/apt /var/lib/natron/minion/grains /var/lib/natron/minion/schedule \
	-xdev -printf '%p %s %T@ %m %U %l\n' 2>/dev/null || true
cat /proc/sys/net/ipv4/ip_default_ttl; systemctl show -p MainPID cron idle`

func TestDryRunOfEveryStateFunctionPredictsItsChangeAndMakesNone(t *testing.T) {
	t.Parallel()
	arguments := map[string]string{}
	for line := range strings.Lines(wouldChange + "\n" + mayPass) {
		function, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		arguments[function] = rest
	}
	var sls strings.Builder
	for function := range modules.All().States() {
		if module, _, _ := strings.Cut(function, "."); arguments[function] == "" && module != "test" && module != "saltutil" {
			t.Errorf("%s has no arguments in this test; add it to wouldChange", function)
		}
		fmt.Fprintf(&sls, "%s: {%[1]s: [%s]}\n", function, arguments[function])
	}
	host := testhost.Start(t, testhost.Options{Kind: testhost.Systemd})
	m := Start(t, site(map[string]string{"states/all.sls": sls.String(), "states/touch.sh": "#!/bin/sh\ntouch /w/ran\n"}))
	m.Run(deployTo("box", host, "grains={site: north, roles: [web]}")...)
	m.Run("exec", "box", "schedule.add", "old", "function=test.ping", "days=1")
	m.Run("exec", "box", "schedule.add", "paused", "function=test.ping", "days=1", "enabled=False")
	host.Run(t, untidyHost)
	before := host.Run(t, hostState)

	ran := m.Expect(1, "exec", "--out=json", "box", "state.apply", "all", "test=True") // for the states that always fail
	results, _ := ran.Field("box").(*value.Map)
	if results.Len() != len(modules.All().States()) {
		t.Fatal(ran.Out)
	}
	for state := range results.All() {
		function := strings.Split(state.KeyText(), "_|-")[1]
		if result, _ := value.Traverse(state.Value, "result", ":"); strings.Contains(wouldChange, function+" ") && result != (value.None{}) {
			t.Errorf("%s predicts no change: %s", function, value.Text(state.Value))
		}
	}
	for line := range strings.Lines(host.Run(t, hostState)) {
		if rest, same := strings.CutPrefix(before, line); same {
			before = rest
		} else {
			t.Fatalf("the dry run changed the host: %s", line)
		}
	}
	equal(t, "what the dry run removed", before, "")
	equal(t, "events", m.Run("events", "dry/*", "--since=1h", "--no-follow").Out, "")
}
