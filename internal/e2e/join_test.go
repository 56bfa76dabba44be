package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/testbin"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
	"github.com/natron-fleet/natron/value"
)

// hostWithBinary starts a host that has the minion's binary as /root/natron-minion, and no minion.
func hostWithBinary(t *testing.T, options testhost.Options, cpu arch.Arch) *testhost.Host {
	binary := testenv.Must(os.Open(testbin.Minion(t, cpu)))
	defer binary.Close()
	host := testhost.Start(t, options)
	login := testenv.Must(ssh.Dial("tcp", net.JoinHostPort(host.Addr, "22"), &ssh.ClientConfig{
		User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(host.Signer)}, HostKeyCallback: ssh.InsecureIgnoreHostKey(), Timeout: commandTimeout,
	}))
	defer login.Close()
	session := testenv.Must(login.NewSession())
	session.Stdin = binary
	testenv.Must(session.Output("cat >/root/natron-minion && chmod +x /root/natron-minion"))
	return host
}

// addressForHosts is where test hosts reach a master.
func addressForHosts(m *Master) string {
	credential := testenv.Must(bus.ReadCredential(filepath.Join(m.Dir, "var/lib/natron", bus.LocalCredentialFile)))
	return fmt.Sprint(testhost.Gateway, credential.Address[strings.LastIndexByte(credential.Address, ':'):])
}

// joinFrom returns all that `natron-minion join` prints, and its exit code.
func joinFrom(t *testing.T, host *testhost.Host, m *Master, token, flags string) string {
	return host.Run(t, fmt.Sprintf("set +e; /root/natron-minion join --master %s %s 2>&1 <<'END'\n%sEND\necho exit $?", addressForHosts(m), flags, token))
}

func TestARMv7HostJoinsByTokenUnderItsSaltName(t *testing.T) {
	t.Parallel()
	host := hostWithBinary(t, testhost.Options{
		Kind: testhost.Busybox, Arch: "armv7", Setup: "mkdir -p /etc/salt; echo pi-7.example.com >/etc/salt/minion_id",
	}, "armv7")
	m := Start(t, nil)
	token := m.Run("key", "--token", "--id", "pi-*", "role=sensor").Out
	testenv.WantText(t, joinFrom(t, host, m, token, ""), "pi-7.example.com has joined", "exit 0")
	equal(t, "GOARCH", value.Text(grain(m, "pi-7.example.com", "natron", "goarch")), "arm")
	equal(t, "the token's grain", value.Text(m.Exec("pi-7.example.com", "grains.get", "role")), "sensor")
	equal(t, "Salt's folder", host.Run(t, "ls -A /etc/salt"), "minion_id\n")
	shown := fmt.Sprint(m.Run("events", "--since=1h", "--no-follow"), m.Log(), host.Run(t, "cat /etc/natron/* /var/lib/natron/minion/*.log"))
	if strings.Contains(shown, strings.TrimSpace(token)) {
		t.Error("the token shows in an event, a log or a setting")
	}
}

func TestJoinSaysWhyItIsRefusedIsSafeToRepeatAndReplacesOnlyWhenTold(t *testing.T) {
	t.Parallel()
	host := hostWithBinary(t, testhost.Options{Kind: testhost.Systemd}, "amd64")
	m, other := Start(t, nil), Start(t, nil)
	token, othersToken := m.Run("key", "--token", "--id", "web*").Out, other.Run("key", "--token").Out
	testenv.WantText(t, joinFrom(t, host, other, token, "--id web1"), "not the one that made the token", "exit 1")
	testenv.WantText(t, joinFrom(t, host, m, token, "--id db1"), "names that match web*", "exit 1")
	testenv.WantText(t, joinFrom(t, host, m, m.Run("key", "--token", "--expires", "1ms").Out, ""), "expired at", "exit 1")
	equal(t, "what refusals leave", host.Run(t, "ls -d /etc/natron /var/lib/natron /usr/local/bin/natron* 2>/dev/null || true"), "")

	// The token is spent, and then the install fails.
	host.Run(t, "mount -t tmpfs -o ro none /usr/local/bin")
	testenv.WantText(t, joinFrom(t, host, m, token, "--id web1"), "was not installed", "exit 1")
	host.Run(t, "umount /usr/local/bin")
	testenv.WantText(t, joinFrom(t, host, m, token, "--id web1"), "exit 0")
	pid := grain(m, "web1", "pid")
	testenv.WantText(t, joinFrom(t, host, m, token, ""), "web1 has joined", "exit 0")
	equal(t, "the service", host.Run(t, "systemctl is-enabled natron-minion"), "enabled\n")

	host.Run(t, `sed -i 's/"host":"[^"]*"/"host":"the-image"/' /etc/natron/minion.installed`)
	testenv.WantText(t, joinFrom(t, host, m, token, ""), "already has the minion web1", "--replace", "exit 1")
	testenv.WantText(t, joinFrom(t, host, m, token, "--id web2 --replace"), "used up", "exit 1")
	testenv.WantText(t, joinFrom(t, host, other, othersToken, "--id web1"), "of another master", "exit 1")
	equal(t, "the minion's process", grain(m, "web1", "pid"), pid)

	testenv.WantText(t, joinFrom(t, host, other, othersToken, "--id db1 --replace"), "exit 0")
	equal(t, "the id", value.Text(grain(other, "db1", "id")), "db1")
	testenv.WantText(t, m.Expect(1, "exec", "web1", "test.ping").Out, "Not connected")
	if strings.Contains(other.Run("key", "-P").Out, value.Text(m.Run("key", "-P", "--out=json").Field("minions", "web1"))) {
		t.Error("the new minion has the old one's key")
	}
}
