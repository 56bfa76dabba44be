package e2e

import (
	"encoding/pem"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
	"github.com/natron-fleet/natron/value"
)

func TestMissingOrUnusableCredentialIsRefusedBeforeAnyConnection(t *testing.T) {
	t.Parallel()
	host := testhost.Start(t, testhost.Options{})
	private := testenv.Must(ssh.ParseRawPrivateKey(testenv.Must(os.ReadFile(host.KeyFile))))
	m := Start(t, Saltify(map[string]string{
		"id.pub":    string(ssh.MarshalAuthorizedKey(host.Signer.PublicKey())),
		"id.locked": string(pem.EncodeToMemory(testenv.Must(ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte("x"))))),
	}))
	before := host.Console()
	for setting, want := range map[string]string{
		"ssh_port=22":            "set key_filename, password or ssh_agent",
		"ssh_agent=True":         "SSH_AUTH_SOCK",
		"key_filename=id.pub":    "public key",
		"key_filename=id.locked": "encrypted",
		"key_filename=id.none":   "id.none",
	} {
		testenv.WantText(t, m.Expect(1, "cloud", "-p", "metal", "web1", "ssh_host="+host.Addr, setting).Err, "web1: failed while creating", want)
	}
	equal(t, "sshd's log", host.Console(), before)
	equal(t, "keys", m.Keys(), "")
}

func TestRefusedLoginIsRetriedThenReportedAndToldFromAnUnreachableHost(t *testing.T) {
	t.Parallel()
	host := testhost.Start(t, testhost.Options{Setup: "mv /root/.ssh /root/later"})
	m := Start(t, Saltify(nil))
	refused := m.Expect(1, deployTo("web1", host, "wait_for_passwd_timeout=1")...)
	testenv.WantText(t, refused.Err, "web1: failed while waiting for ssh", "root", "publickey", ssh.FingerprintSHA256(host.Signer.PublicKey()))
	unreachable := m.Expect(1, deployTo("web2", host, "ssh_port=2", "ssh_connect_timeout=1")...)
	testenv.WantText(t, unreachable.Err, "ssh_port", "refused")

	done := make(chan Result)
	go func() { done <- m.Try(deployTo("web1", host, "wait_for_passwd_timeout=60")...) }()
	testenv.Eventually(t, "the wait is announced", func() bool { return m.Try("events", "natron/waiting/web1", "--since=1h", "--no-follow").Out != "" })
	host.Run(t, "mv /root/later /root/.ssh")
	late := <-done
	equal(t, late.Err, late.Code, 0)
	testenv.WantText(t, late.Err, "web1: waiting: ")
}

func TestFailedInstallLeadsWithTheHostsCauseLosesItsKeyAndCanBeRerun(t *testing.T) {
	t.Parallel()
	host := testhost.Start(t, testhost.Options{Setup: "mkdir /etc/natron; mount -t tmpfs -o ro t /etc/natron"})
	m := Start(t, Saltify(nil))
	failed := m.Expect(1, deployTo("web1", host)...)
	testenv.WantText(t, failed.Err, "web1: failed while deploying", "read-only file system")
	equal(t, "events", m.Phases("web1"), "creating requesting waiting_for_ssh deploying failed")
	equal(t, "keys", m.Keys(), "")
	equal(t, "listed as", value.Text(m.Run("cloud", "-Q", "--out=json").Field("hosts", "saltify", "web1", "natron")), "failed")
	if told := failed.Err + m.Log() + m.Run("events", "--since=1h", "--no-follow").Out; strings.Contains(told, "goroutine ") || strings.Contains(told, "umask") {
		t.Errorf("a stack trace or a script shows:\n%s", told)
	}
	host.Run(t, "umount /etc/natron")
	m.Run(deployTo("web1", host)...)
	equal(t, "keys", m.Keys(), "web1")
}

func TestMinionThatCannotReachTheMasterFailsTheCreateWithItsLog(t *testing.T) {
	t.Parallel()
	host := testhost.Start(t, testhost.Options{})
	m := Start(t, Saltify(nil))
	failed := m.Expect(1, deployTo("web1", host, "minion={master: '"+testhost.Gateway+":2'}", "wait_for_minion_timeout=2")...)
	testenv.WantText(t, failed.Err, "did not reach the master at "+testhost.Gateway+":2", "connection refused", "advertise")
	equal(t, "keys", m.Keys(), "")
	// The minion cannot be told over the bus, so this goes through SSH.
	m.Run("cloud", "-d", "-y", "web1")
	equal(t, "files", host.Run(t, "ls /usr/local/bin"), "")
}

func TestChangedHostKeyStopsARerunBeforeThePasswordIsSent(t *testing.T) {
	t.Parallel()
	host := testhost.Start(t, testhost.Options{})
	m := Start(t, Saltify(nil))
	create := []string{"cloud", "-p", "metal", "web1", "ssh_host=" + host.Addr, "password=" + testhost.Password}
	first := m.Expect(1, append(create, "preflight_cmds=false")...)
	testenv.WantText(t, first.Err, "pinned the host key", ssh.FingerprintSHA256(host.HostKey))
	host.Run(t, `for type in ed25519 ecdsa; do rm -f /etc/ssh/ssh_host_${type}_key*; ssh-keygen -q -N '' -t $type -f /etc/ssh/ssh_host_${type}_key; done`)
	host.Reboot(t)
	before := strings.Count(host.Console(), "password for")
	testenv.WantText(t, m.Expect(1, create...).Err, ssh.FingerprintSHA256(host.HostKey), "natron cloud -d web1")
	equal(t, "passwords received", strings.Count(host.Console(), "password for"), before)
	m.Run("cloud", "-d", "-y", "web1")
	m.Run(create...)
}

func TestForcedCommandIsShownAndNotTakenForALogin(t *testing.T) {
	t.Parallel()
	host := testhost.Start(t, testhost.Options{Setup: `sed -i 's/^/command="echo Please login as the user debian" /' /root/.ssh/authorized_keys`})
	testenv.WantText(t, Start(t, Saltify(nil)).Expect(1, deployTo("web1", host)...).Err, "Please login as the user debian", "ssh_username")
}

func TestLiveMinionsKeyAndHostAreNeverTakenUnasked(t *testing.T) {
	t.Parallel()
	host, other := testhost.Start(t, testhost.Options{}), testhost.Start(t, testhost.Options{})
	m := Start(t, Saltify(nil))
	m.Run(deployTo("web1", host)...)
	pid := grain(m, "web1", "pid")
	testenv.WantText(t, m.Expect(1, deployTo("web1", other)...).Err, "web1 already exists")
	testenv.WantText(t, m.Expect(1, deployTo("web2", other, "minion={id: web1}")...).Err, "natron key -d web1")
	testenv.WantText(t, m.Expect(1, deployTo("web3", host)...).Err, "already this master's minion web1")
	m.Run("cloud", "-d", "-y", "web2", "web3")
	equal(t, "the minion's process", grain(m, "web1", "pid"), pid)
	equal(t, "keys", m.Keys(), "web1")
}

func TestAnotherMastersMinionIsReplacedWithIDKeyAndMasterTogether(t *testing.T) {
	t.Parallel()
	host := testhost.Start(t, testhost.Options{})
	old, m := Start(t, Saltify(nil)), Start(t, Saltify(nil))
	old.Run(deployTo("old", host)...)
	testenv.WantText(t, m.Run(deployTo("web1", host, "minion={append_domain: example.com}")...).Err, "replaced the minion old")
	equal(t, "the id", value.Text(grain(m, "web1.example.com", "id")), "web1.example.com")
	testenv.WantText(t, old.Expect(1, "exec", "old", "test.ping").Out, "[Not connected]")
	old.Run("cloud", "-d", "-y", "old")
	equal(t, "after the old master's destroy", m.Exec("web1.example.com", "test.ping"), value.Value(value.Bool(true)))
}

func TestMasterKilledDuringADeployEndsItInCreatedAfterARestart(t *testing.T) {
	const pause = "touch /paused; until [ -e /go ]; do sleep 0.05; done"
	for _, hook := range []string{"preflight_cmds", "inline_script"} {
		t.Run(hook, func(t *testing.T) {
			t.Parallel()
			host := testhost.Start(t, testhost.Options{})
			// The password is in the map alone, so the resume has to unseal it.
			m := Start(t, Saltify(map[string]string{
				"fleet.map": fmt.Sprintf("metal:\n- web1: {ssh_host: %s, password: %s, %s: [%q]}\n", host.Addr, testhost.Password, hook, pause),
			}))
			done := make(chan Result)
			go func() { done <- m.Try("cloud", "-m", "fleet.map", "-y") }()
			testenv.Eventually(t, "the deploy is under way", func() bool { _, err := host.Try("test -e /paused"); return err == nil })
			m.Signal(syscall.SIGKILL)
			host.Run(t, "touch /go")
			m.Restart()
			result := <-done
			equal(t, result.Err, result.Code, 0)
			equal(t, "events", m.Phases("web1"), wholeCreate)
			equal(t, "minions on the host", shell(m, "web1", "pgrep -cx natron-minion"), "1")
		})
	}
}
