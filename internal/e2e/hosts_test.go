package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
	"github.com/natron-fleet/natron/value"
)

func TestOneCommandTurnsEachKindOfHostIntoALiveMinionWithNoInternet(t *testing.T) {
	for name, c := range map[string]struct {
		options         testhost.Options
		goarch, cpuarch string
	}{
		"openssh": {testhost.Options{}, "amd64", "x86_64"},
		"busybox": {testhost.Options{Kind: testhost.Busybox}, "amd64", "x86_64"},
		"systemd": {testhost.Options{Kind: testhost.Systemd}, "amd64", "x86_64"},
		"openrc":  {testhost.Options{Kind: testhost.OpenRC}, "amd64", "x86_64"},
		"arm64":   {testhost.Options{Kind: testhost.Busybox, Arch: "arm64"}, "arm64", "aarch64"},
		"armv7":   {testhost.Options{Kind: testhost.Busybox, Arch: "armv7"}, "arm", "armv7l"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := testhost.Start(t, c.options)
			if c.options.Kind != testhost.Busybox {
				host.HoldDpkgLock(t)
			}
			m := Start(t, Saltify(nil))
			created := m.Run(deployTo(name, host, "--out=json", "grains={role: web}")...)
			equal(t, "deployed", created.Field(name, "deployed"), value.Value(value.Bool(true)))
			equal(t, "events", m.Phases(name), wholeCreate)
			equal(t, "the host that ran the command", shell(m, name, "cat /proc/sys/kernel/hostname"), host.Name)
			equal(t, "GOARCH", value.Text(grain(m, name, "natron", "goarch")), c.goarch)
			equal(t, "cpuarch", value.Text(grain(m, name, "cpuarch")), c.cpuarch)
			equal(t, "the profile's grain", value.Text(grain(m, name, "role")), "web")
			equal(t, "the id", value.Text(grain(m, name, "id")), name)

			if kind := c.options.Kind; kind == testhost.Systemd || kind == testhost.OpenRC {
				equal(t, "init", value.Text(grain(m, name, "init")), string(kind))
				before := grain(m, name, "pid")
				host.Run(t, "touch /run/before-reboot")
				host.Reboot(t)
				testenv.Eventually(t, fmt.Sprint("a minion other than ", before, " answers"), func() bool {
					return m.Try("exec", name, "cmd.run", "test ! -e /run/before-reboot").Code == 0
				})
			}

			m.Run("cloud", "-d", "-y", name)
			equal(t, "events", m.Phases(name), wholeCreate+" destroying destroyed")
			equal(t, "keys", m.Keys(), "")
			testenv.Eventually(t, "no trace of the minion is left", func() bool {
				return host.Run(t, `ls -d /usr/local/bin/natron* /etc/natron /var/lib/natron/minion 2>/dev/null || true; grep -sl '^natron-minion' /proc/[0-9]*/comm || true`) == ""
			})
			m.Run(deployTo(name, host)...)
			equal(t, "after a second deploy", m.Exec(name, "test.ping"), value.Value(value.Bool(true)))
		})
	}
}

func startAgent(t *testing.T, hosts map[string]*testhost.Host) (socket string) {
	keyring := agent.NewKeyring()
	for name, host := range hosts {
		key := testenv.Must(ssh.ParseRawPrivateKey(testenv.Must(os.ReadFile(host.KeyFile))))
		if name == "root-agent" || name == "sudo-requiretty" {
			testenv.Must(key, keyring.Add(agent.AddedKey{PrivateKey: key}))
		}
	}
	listener := testenv.Must(net.Listen("unix", filepath.Join(t.TempDir(), "a")))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _ = agent.ServeAgent(keyring, conn) }()
		}
	}()
	return listener.Addr().String()
}

func TestEveryWayOfLoggingInWorksWithOneLoginAndLeaksNoSecret(t *testing.T) {
	t.Parallel()
	const password = "password: " + testhost.Password
	logins := []struct{ name, setup, settings, runsAs string }{
		{"root-password", "", password, "root"},
		{"root-agent", "", "ssh_agent: True", "root"},
		{"sudo-key", "mount -t tmpfs -o noexec t /tmp", "ssh_username: admin, key_filename: KEY", "root"},
		{"sudo-password", "", "ssh_username: ops, " + password, "root"},
		{"sudo-requiretty", "echo 'Defaults requiretty' >/etc/sudoers.d/tty", "ssh_username: ops, ssh_agent: True, sudo_" + password, "root"},
		{"no-sudo", "", "ssh_username: plain, key_filename: KEY", "plain"},
	}
	text, hosts := "metal:\n", map[string]*testhost.Host{}
	for _, login := range logins {
		host := testhost.Start(t, testhost.Options{Setup: login.setup})
		text += fmt.Sprintf("- %s: {ssh_host: %s, %s}\n", login.name, host.Addr, strings.ReplaceAll(login.settings, "KEY", host.KeyFile))
		hosts[login.name] = host
	}
	m := Start(t, Saltify(map[string]string{"fleet.map": text}), "SSH_AUTH_SOCK="+startAgent(t, hosts))
	plan, created := m.Run("cloud", "-m", "fleet.map", "--plan"), m.Run("cloud", "-m", "fleet.map", "-P", "-y")
	for _, login := range logins {
		equal(t, login.name+" runs as", shell(m, login.name, "id -un"), login.runsAs)
		equal(t, login.name+" logins", strings.Count(hosts[login.name].Console(), "Accepted "), 1)
	}
	seed := strings.TrimSpace(hosts["root-agent"].Run(t, "cat /var/lib/natron/minion/minion.key"))
	shown := fmt.Sprint(plan, created, m.Run("cloud", "-F"), m.Run("events", "--since=1h", "--no-follow"), m.Log())
	err := filepath.WalkDir(m.Dir+"/var", func(path string, _ os.DirEntry, err error) error {
		stored, _ := os.ReadFile(path)
		shown += string(stored)
		return err
	})
	if err != nil || strings.Contains(shown, testhost.Password) || strings.Contains(shown, seed) {
		t.Errorf("the password or a minion's private key shows in the output, the log or the data folder (%v)", err)
	}
}

func TestUsersFilesAndScriptsRunRoundTheInstallInSaltsOrder(t *testing.T) {
	t.Parallel()
	host := testhost.Start(t, testhost.Options{})
	m := Start(t, Saltify(map[string]string{
		"files/a b.txt":          "uploaded\n",
		"cloud.deploy.d/mine.sh": "#!/bin/sh\r\necho \"script {{ vm['name'] }} $1|$2|$WHO $(ls /usr/local/bin)\" >>/order\r\n",
		"cloud.profiles": `metal:
  provider: hosts
  ssh_username: admin
  file_map: {$DIR/files: /srv/files}
  preflight_cmds: ["cat '/srv/files/a b.txt' >>/order"]
  script: mine
  script_args: -x '$(id) y'
  script_env: {WHO: it's me}
  inline_script: ["false", "echo inline $(ls /usr/local/bin) >>/order"]
  start_action: test.ping
`}))
	created := m.Run(deployTo("web1", host, "--out=json")...)
	equal(t, "the order", host.Run(t, "cat /order"), "uploaded\nscript web1 -x|$(id) y|it's me \ninline natron-minion salt-call\n")
	testenv.WantText(t, created.Err, "command 1 of inline_script failed")
	equal(t, "start_action", created.Field("web1", "ret", "web1"), value.Value(value.Bool(true)))
}

func TestFailedStartActionIsAnOutcomeOfItsOwn(t *testing.T) {
	t.Parallel()
	m := Start(t, nil)
	result := m.Expect(1, "cloud", "-p", "local", "box", "start_action=no.such")
	testenv.WantText(t, result.Out+result.Err, "created, but its start_action failed", "'no.such' is not available")
	equal(t, "events", m.Phases("box"), wholeCreate)
}

func TestHostBecomesAMinionWithNoProfileAndAKeyInTheHomeFolder(t *testing.T) {
	t.Parallel()
	host := testhost.Start(t, testhost.Options{})
	m := Start(t, map[string]string{"cloud.providers": "hosts: {driver: saltify}\n", ".ssh/id_ed25519": string(testenv.Must(os.ReadFile(host.KeyFile)))})
	m.Run("cloud", "--provider", "hosts", "web1", "ssh_host="+host.Addr, "ssh_username=admin", "key_filename=~/.ssh/id_ed25519")
	equal(t, "the user", shell(m, "web1", "id -un"), "root")
}
