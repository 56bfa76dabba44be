package testhost_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

func TestMain(m *testing.M) { os.Exit(testhost.Main(m)) }

func login(host *testhost.Host, user string, auth ssh.AuthMethod, command string) (string, error) {
	client, err := ssh.Dial("tcp", net.JoinHostPort(host.Addr, "22"), &ssh.ClientConfig{
		User: user, Auth: []ssh.AuthMethod{auth}, HostKeyCallback: ssh.FixedHostKey(host.HostKey), Timeout: 5 * time.Second,
	})
	if err != nil {
		return "", err
	}
	defer client.Close()
	session, err := client.NewSession()
	if err != nil {
		return "", err
	}
	output, err := session.CombinedOutput(command)
	return strings.TrimSpace(string(output)), err
}

func expectOverSSH(t *testing.T, host *testhost.Host, user, command, want string) {
	t.Helper()
	if got, err := login(host, user, ssh.PublicKeys(host.Signer), command); err != nil || got != want {
		t.Fatalf("%s as %s: got %q, %v; want %q\n%s", command, user, got, err, want, host.Console())
	}
}

func TestEveryKindBootsAndKeepsItsDiskOverReboots(t *testing.T) {
	for _, c := range []struct {
		kind              testhost.Kind
		arch, probe, want string
	}{
		{testhost.OpenSSH, "", "test ! -e /run/systemd/system -a ! -e /run/openrc && uname -m", "x86_64"},
		{testhost.Busybox, "", "which bash || uname -m", "x86_64"},
		{testhost.Busybox, "arm64", "uname -m", "aarch64"},
		{testhost.Busybox, "armv7", "uname -m", "armv7l"},
		{testhost.Systemd, "", "systemctl is-system-running --wait", "running"},
		{testhost.OpenRC, "", "cat /proc/1/comm /run/openrc/softlevel", "openrc-init\ndefault"},
		{testhost.CloudInit, "", "cloud-init status --wait | tail -n 1", "status: done"},
	} {
		t.Run(string(c.kind)+c.arch, func(t *testing.T) {
			t.Parallel()
			host := testhost.Start(t, testhost.Options{
				Kind: c.kind, Arch: c.arch, Setup: "echo setup >>/history", OnBoot: "echo boot >>/history",
			})
			expectOverSSH(t, host, "root", c.probe, c.want)
			if _, err := login(host, "root", ssh.Password(testhost.Password), "true"); err != nil {
				t.Errorf("password login: %v", err)
			}

			host.Run(t, "touch /run/volatile")
			host.Reboot(t)
			expectOverSSH(t, host, "root", "test ! -e /run/volatile && cat /history", "setup\nboot\nboot")

			expectOverSSH(t, host, "root", c.probe, c.want)
			_, _ = host.Try("reboot") // may be cut off by its own success
			testenv.Eventually(t, "the host is back", func() bool {
				got, _ := login(host, "root", ssh.PublicKeys(host.Signer), "grep -c boot /history")
				return got == "3"
			})
		})
	}
}

func TestAccountsHaveTheirSudoRights(t *testing.T) {
	t.Parallel()
	host := testhost.Start(t, testhost.Options{})
	withPassword := "echo " + testhost.Password + " | sudo -S -p '' id -u 2>/dev/null || echo refused"
	expectOverSSH(t, host, "admin", "sudo -n id -u", "0")
	expectOverSSH(t, host, "ops", "sudo -n id -u 2>/dev/null || echo refused", "refused")
	expectOverSSH(t, host, "ops", withPassword, "0")
	expectOverSSH(t, host, "plain", withPassword, "refused")
}

func TestRunWorksWhenLoginsDoNot(t *testing.T) {
	t.Parallel()
	host := testhost.Start(t, testhost.Options{Setup: "echo PermitRootLogin no >>/etc/ssh/sshd_config"})
	if _, err := login(host, "root", ssh.PublicKeys(host.Signer), "true"); err == nil {
		t.Error("root logged in although Setup forbade it")
	}
	if got := host.Run(t, "kill $(cat /run/sshd.pid); id -un; hostname"); got != "root\n"+host.Name+"\n" {
		t.Errorf("got %q", got)
	}
	_, err := host.Try("printf 'bro%s' ken >&2; exit 7")
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 7 || !strings.Contains(err.Error(), "broken") {
		t.Errorf("got %v, want exit status 7 and the script's complaint", err)
	}
}

func TestOrphansAreReapedWithoutAnInitSystem(t *testing.T) {
	t.Parallel()
	for _, kind := range []testhost.Kind{testhost.OpenSSH, testhost.Busybox} {
		host := testhost.Start(t, testhost.Options{Kind: kind})
		pid := strings.TrimSpace(host.Run(t, "sleep 1000 & echo $!"))
		host.Run(t, "kill "+pid)
		testenv.Eventually(t, "the orphan is gone", func() bool { return host.Run(t, "test -e /proc/"+pid+" || echo gone") != "" })
	}
}

func TestGivenKeysReplaceTheDefaults(t *testing.T) {
	t.Parallel()
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	der, _ := x509.MarshalPKCS8PrivateKey(key)
	signer, _ := ssh.NewSignerFromKey(key)
	public := string(ssh.MarshalAuthorizedKey(signer.PublicKey()))
	for _, kind := range []testhost.Kind{testhost.OpenSSH, testhost.Busybox} {
		host := testhost.Start(t, testhost.Options{
			Kind: kind, AuthorizedKeys: []string{public}, HostKey: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}),
		})
		if got := string(ssh.MarshalAuthorizedKey(host.HostKey)); got != public {
			t.Errorf("%s: host key is %s", kind, got)
		}
		if _, err := login(host, "root", ssh.PublicKeys(signer), "true"); err != nil {
			t.Errorf("%s: the given key: %v", kind, err)
		}
		for _, auth := range []ssh.AuthMethod{ssh.PublicKeys(host.Signer), ssh.Password(testhost.Password)} {
			if _, err := login(host, "root", auth, "true"); err == nil {
				t.Errorf("%s: a default credential still works", kind)
			}
		}
	}
}

func TestCloudInitAppliesUserData(t *testing.T) {
	t.Parallel()
	host := testhost.Start(t, testhost.Options{
		Kind: testhost.CloudInit, UserData: []byte("#cloud-config\nruncmd: ['echo ran >/marker']\n"),
	})
	expectOverSSH(t, host, "admin", "sudo cloud-init status --wait >/dev/null && cat /marker && cloud-id", "ran\nnocloud")
}

func TestHeldDpkgLockStopsDpkg(t *testing.T) {
	t.Parallel()
	host := testhost.Start(t, testhost.Options{})
	release := host.HoldDpkgLock(t)
	for _, command := range []string{"dpkg --configure -a", "DPKG_FRONTEND_LOCKED=1 dpkg --configure -a", "apt-get install -y cron"} {
		if _, err := host.Try(command); err == nil || !strings.Contains(err.Error(), "lock") {
			t.Errorf("%s: got %v, want a complaint about the lock", command, err)
		}
	}
	release()
	host.Run(t, "dpkg --configure -a")
}

func TestFailedSetupIsReportedWithItsOutput(t *testing.T) {
	t.Parallel()
	testhost.Need(t)
	if _, err := testhost.Launch(testhost.Options{Setup: "cat /no/such/file; true"}); err == nil || !strings.Contains(err.Error(), "/no/such/file") {
		t.Fatalf("got %v", err)
	}
}

func BenchmarkLaunch(b *testing.B) {
	for _, o := range []testhost.Options{
		{Kind: testhost.OpenSSH}, {Kind: testhost.Busybox}, {Kind: testhost.Busybox, Arch: "arm64"},
		{Kind: testhost.Systemd}, {Kind: testhost.OpenRC}, {Kind: testhost.CloudInit},
	} {
		b.Run(string(o.Kind)+o.Arch, func(b *testing.B) {
			for b.Loop() {
				testhost.Start(b, o).Close()
			}
		})
	}
}

func TestStoppedHostComesBackWithBoot(t *testing.T) {
	t.Parallel()
	host := testhost.Start(t, testhost.Options{Kind: testhost.Busybox})
	host.Run(t, "echo kept >/file")
	host.Stop()
	if _, err := host.Try("true"); err == nil {
		t.Error("a stopped host ran a script")
	}
	if err := host.Boot(); err != nil {
		t.Fatal(err)
	}
	expectOverSSH(t, host, "root", "cat /file", "kept")
}
