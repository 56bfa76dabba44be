package hosttest

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

func TestUsersAndGroups(t *testing.T) {
	m := boot(t, testhost.OpenSSH)
	const password = "plain: text"
	m.write("/usr/local/bin/chpasswd", "#!/bin/sh\necho \"$@\" >>/tmp/arguments\nexec /usr/sbin/chpasswd \"$@\"\n")
	m.sh("chmod +x /usr/local/bin/chpasswd")
	first := m.converge(`
crew: {group.present: [gid: 3000, addusers: [plain]]}
ann:
  user.present:
    - uid: 3001
    - fullname: Ann Other
    - shell: /bin/bash
    - home: /opt/ann
    - groups: [crew, adm]
    - optional_groups: [video, missing]
    - password: '` + password + `'
    - hash_password: True
    - date: 20000
    - expire: 40000
`)
	m.expect("getent passwd ann; id -Gn ann; stat -c %U /opt/ann; getent shadow ann | cut -d: -f3,8; cat /tmp/arguments",
		"ann:x:3001:3001:Ann Other:/opt/ann:/bin/bash\nann adm video crew\nann\n20000:40000\n--encrypted")
	if shown := fmt.Sprint(first); strings.Contains(shown, "$6$") || strings.Contains(shown, password) {
		t.Errorf("the results show the password: %s", shown)
	}
	if err := m.overSSH("ann", ssh.Password(password), "true"); err != nil {
		t.Error(err)
	}

	m.converge(`
ann: {user.present: [groups: [audio], remove_groups: False, home: /opt/new/ann, roomnumber: 007, password_lock: True]}
plain: {user.present: [groups: [], gid: crew, allow_gid_change: True, empty_password: True]}
adm: {group.present: [members: [ops]]}
`)
	m.expect("getent passwd ann; id -Gn ann; id -Gn plain; stat -c %U /opt/new /opt/new/ann; passwd -S ann | cut -d' ' -f2; getent group adm",
		"ann:x:3001:3001:Ann Other,007:/opt/new/ann:/bin/bash\nann audio video crew\ncrew\nroot\nann\nL\nadm:x:4:ops")
	m.returns("user.list_groups ann", `["ann","audio","crew","video"]`)
	m.returns("group.info crew", `{"gid":3000,"members":["ann"],"name":"crew","passwd":"x"}`)
	m.returns("user.info nobody-here", `{}`)
	m.fails("ann: {user.present: [uid: 5]}", "allow_uid_change")
	m.fails("bob: {user.present: [groups: [missing]]}", "not present: missing")
	m.fails(`ann: {user.present: [password: "x\nroot:"]}`, "no colon or line break")
	m.converge("plain: {user.absent: [purge: True]}")
	m.expect("ls /home", "admin\nops")
}

func TestCommandsRunAsAnotherUserWithThatUsersEnvironment(t *testing.T) {
	m := boot(t, testhost.OpenSSH)
	m.sh(`echo 'echo welcome; export FROM_PROFILE=yes' >>/home/plain/.profile; usermod -aG adm plain`)
	m.write("/srv/states/who.sh", "#!/bin/sh\necho $(id -un) {{ grains.id }} $1\n")
	m.returns(`cmd.run 'echo $(id -Gn) $PWD $FROM_PROFILE $USER' runas=plain`, `"plain adm /home/plain yes plain"`)
	m.expect(`ROOT_SECRET=1 `+callLocal+`cmd.run env runas=plain | grep -c ROOT_SECRET || true`, "0")
	if r := m.apply("salt://who.sh one: {cmd.script: [runas: plain, template: jinja]}", "")["salt://who.sh one"]; r.Changes["stdout"] != "plain tested one" {
		t.Errorf("%+v", r)
	}
}

func TestKernelParametersAlternativesAndTimeZone(t *testing.T) {
	m := boot(t, testhost.Systemd)
	// The parameter belongs to the host's own network namespace.
	m.converge(`
net.ipv4.ip_default_ttl: {sysctl.present: [value: 77]}
low: {alternatives.install: [name: pet, link: /usr/local/bin/pet, path: /usr/bin/cat, priority: 1]}
high: {alternatives.install: [name: pet, link: /usr/local/bin/pet, path: /usr/bin/tac, priority: 9]}
pet: {alternatives.set: [path: /usr/bin/cat]}
Asia/Tokyo: timezone.system
`)
	m.expect("cat /proc/sys/net/ipv4/ip_default_ttl /etc/sysctl.d/99-salt.conf; readlink -f /usr/local/bin/pet; date +%Z",
		"77\nnet.ipv4.ip_default_ttl = 77\n/usr/bin/cat\nJST")
	m.converge("net/ipv4/ip_default_ttl: {sysctl.present: [value: 78]}\npet: {alternatives.remove: [path: /usr/bin/cat]}")
	m.fails("net.ipv4.ip_default_ttl: {sysctl.present: [value: many]}", "invalid argument")
	m.fails("net.ipv4.no_such: {sysctl.present: [value: 1]}", "has no parameter")
	m.fails("Mars/Olympus: timezone.system", "no time zone")
	m.expect("cat /etc/sysctl.d/99-salt.conf; readlink -f /usr/local/bin/pet", "net/ipv4/ip_default_ttl = 78\n/usr/bin/tac")
	m.returns("timezone.get_zone", `"Asia/Tokyo"`)
}

// overSSH runs a command after a real login.
func (m *machine) overSSH(user string, auth ssh.AuthMethod, command string) error {
	conn, err := net.DialTimeout("tcp", m.Addr+":22", time.Second)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(20 * time.Second))
	login, channels, requests, err := ssh.NewClientConn(conn, m.Addr, &ssh.ClientConfig{User: user, Auth: []ssh.AuthMethod{auth}, HostKeyCallback: ssh.FixedHostKey(m.HostKey)})
	if err != nil {
		return err
	}
	session, err := ssh.NewClient(login, channels, requests).NewSession()
	if err != nil {
		return err
	}
	return session.Run(command)
}

func checkReboot(m *machine) {
	m.t.Helper()
	m.sh("touch /run/first-boot")
	m.returns("system.reboot", `"Will reboot in 3 seconds"`)
	// Not Host.Try: nsenter stops when systemd stops its child, and would hold up the shutdown.
	testenv.Eventually(m.t, "the host is back", func() bool {
		time.Sleep(200 * time.Millisecond)
		return m.overSSH("root", ssh.PublicKeys(m.Signer), "test ! -e /run/first-boot") == nil
	})
}

func TestRebootUnderSystemdAnswersFirst(t *testing.T) { checkReboot(boot(t, testhost.Systemd)) }
func TestRebootUnderOpenRCAnswersFirst(t *testing.T)  { checkReboot(boot(t, testhost.OpenRC)) }

const buildWheels = `
for version in 1.0 2.0; do
	info=tiny_lib-$version.dist-info; mkdir $info; : >$info/RECORD
	printf 'Metadata-Version: 2.1\nName: tiny_lib\nVersion: %s\n' $version >$info/METADATA
	printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >$info/WHEEL
	python3 -m zipfile -c tiny_lib-$version-py3-none-any.whl $info; rm -r $info
done
`

func TestPythonPackagesInAVirtualEnvironment(t *testing.T) {
	m := boot(t, testhost.OpenSSH)
	m.sh("mkdir /opt/wheels; cd /opt/wheels\n" + buildWheels + "echo 'Tiny-Lib<2' >/srv/states/needs.txt")
	const from = "user: plain, no_index: True, find_links: /opt/wheels"
	m.converge("/home/plain/env: {virtualenv.managed: [requirements: salt://needs.txt, " + from + "]}")
	first := m.converge("tiny-lib == 2.0: {pip.installed: [bin_env: /home/plain/env, " + from + "]}")
	if got := fmt.Sprint(first["tiny-lib == 2.0"].Changes); got != "map[tiny_lib==2.0:Installed]" {
		t.Errorf("changes: %s", got)
	}
	m.converge("tiny.lib: {pip.removed: [bin_env: /home/plain/env, user: plain]}")
	m.expect("find /home/plain/env ! -user plain -o -name 'tiny*'", "")
}
