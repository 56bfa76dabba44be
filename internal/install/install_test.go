package install_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/natron-fleet/natron/arch"
	"github.com/natron-fleet/natron/deploy"
	"github.com/natron-fleet/natron/internal/install"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/internal/testenv"
	"github.com/natron-fleet/natron/internal/testhost"
)

// The test binary is also a small minion, since only the bus can tell the real one to retire.
func TestMain(m *testing.M) {
	switch {
	case !strings.Contains(filepath.Base(os.Args[0]), install.Name):
		os.Exit(testhost.Main(m))
	case os.Args[1] != "-c":
		os.Exit(install.Command(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	if err := actAsMinion(os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// actAsMinion starts a daemon, as a job might. It retires on SIGUSR1, and then stops on SIGUSR2.
func actAsMinion(configDir string) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2)
	configured, err := settings.LoadMinion(configDir)
	if err != nil {
		return err
	}
	if _, err := install.Lock(configured.DataDir()); err != nil {
		return err
	}
	daemon := exec.Command("sleep", "6000")
	daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := daemon.Start(); err != nil || <-signals != syscall.SIGUSR1 {
		return err
	}
	stop, err := install.Retire(configDir)
	if err := errors.Join(err, os.WriteFile("/tmp/retired", nil, 0o600)); err != nil {
		return err
	}
	<-signals
	stop()
	return nil
}

var packSelf = sync.OnceValues(func() (arch.Binary, error) {
	self, err := os.ReadFile("/proc/self/exe")
	return arch.Pack(arch.Current(), self), err
})

func deploySelf(t *testing.T, machine *testhost.Host, user string) {
	t.Helper()
	binary, err := packSelf()
	if err != nil {
		t.Fatal(err)
	}
	host, err := deploy.Connect(t.Context(), deploy.Target{
		Host: machine.Addr, Users: []string{user}, Signers: []ssh.Signer{machine.Signer}, HostKeys: []ssh.PublicKey{machine.HostKey},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer host.Close()
	if _, err := host.Install(t.Context(), deploy.Minion{Binary: binary, ID: "web1", Config: []byte("master: m"), Key: []byte("key"), CA: []byte("ca")}); err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, machine *testhost.Host, condition string) {
	t.Helper()
	testenv.Eventually(t, condition, func() bool {
		_, err := machine.Try(condition)
		return err == nil
	})
}

func daemons(n int) string { return fmt.Sprintf(`[ $(pgrep -cfx "sleep 6000") = %d ]`, n) }

func TestRetiredMinionLivesUntilStopAndNeverReturns(t *testing.T) {
	const unknownToSystemd = `[ $(systemctl show -P LoadState natron-minion) = not-found ] && [ $(systemctl show -P ActiveState natron-minion) = inactive ]`
	for name, c := range map[string]struct {
		kind               testhost.Kind
		user, end, settled string
	}{
		"systemd":              {testhost.Systemd, "root", "USR2", unknownToSystemd},
		"systemd, dying first": {testhost.Systemd, "root", "KILL", unknownToSystemd},
		"OpenRC":               {testhost.OpenRC, "root", "USR2", "! pgrep supervise-daemo"},
		"cron":                 {testhost.OpenSSH, "plain", "USR2", "! grep -r natron /var/spool/cron"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			machine := testhost.Start(t, testhost.Options{Kind: c.kind})
			deploySelf(t, machine, c.user)
			await(t, machine, daemons(1))
			deploySelf(t, machine, c.user)
			await(t, machine, daemons(2))

			pid := strings.TrimSpace(machine.Run(t, "pgrep -x natron-minion"))
			machine.Run(t, "kill -USR1 "+pid)
			await(t, machine, "test -e /tmp/retired")
			if left := machine.Run(t, "find /etc /usr/local /var/lib /home -type f '(' -name minion -o -name 'minion.*' -o -path '*/bin/natron-minion' ')'"); left != "" {
				t.Errorf("left behind:\n%s", left)
			}
			machine.Run(t, "kill -"+c.end+" "+pid)
			await(t, machine, `[ -z "$(find /etc /usr/local /var/lib /home -name '*natron*')" ] && ! pgrep -x natron-minion && `+c.settled)
			// Neither the second deploy nor the retirement took the jobs' daemons along.
			machine.Run(t, daemons(2))

			deploySelf(t, machine, c.user)
			await(t, machine, daemons(3))
		})
	}
}

func TestOnlyTheLocksHolderIsStopped(t *testing.T) {
	t.Parallel()
	machine := testhost.Start(t, testhost.Options{})
	deploySelf(t, machine, "root")
	// A minion with other folders has the same name, and a stale pid in the lock file names it too.
	other := machine.Run(t, `mkdir /srv/other; echo 'root_dir: /srv/other' >/srv/other/minion
		/usr/local/bin/natron-minion -c /srv/other >/dev/null 2>&1 &
		echo $! | tee /var/lib/natron/minion/minion.lock`)
	await(t, machine, daemons(2))
	if _, err := machine.Try("/usr/local/bin/natron-minion -c /etc/natron"); err == nil || !strings.Contains(err.Error(), "another minion is running") {
		t.Errorf("a second minion on the same data: %v", err)
	}
	machine.Run(t, "/usr/local/bin/natron-minion uninstall")
	await(t, machine, `[ "$(pgrep -x natron-minion)" = `+strings.TrimSpace(other)+" ]")
}

func TestBinaryRunFromElsewhereIsCopiedIntoPlace(t *testing.T) {
	t.Parallel()
	machine := testhost.Start(t, testhost.Options{})
	deploySelf(t, machine, "root")
	sum := machine.Run(t, "cp /usr/local/bin/natron-minion /srv; /srv/natron-minion uninstall >&2; sha256sum </srv/natron-minion")
	request := install.Request{ID: "web2", Config: []byte("master: m"), Key: []byte("key"), CA: []byte("ca"), SHA256: strings.Fields(sum)[0]}
	machine.Run(t, "echo "+request.Encode()+" | /srv/natron-minion install")
	machine.Run(t, "cmp /srv/natron-minion /usr/local/bin/natron-minion; pgrep -fx '/usr/local/bin/natron-minion -c /etc/natron'")
}

func TestLockAdmitsOneAtATime(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	release, err := install.Lock(dir)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := install.Lock(dir); err == nil || !strings.Contains(err.Error(), dir) {
		t.Errorf("the second lock: %v", err)
	}
	release()
	if release, err = install.Lock(dir); err != nil {
		t.Fatal(err)
	}
	release()
}

func TestRetireLeavesAFolderThatNoInstallMade(t *testing.T) {
	dir := t.TempDir()
	config := filepath.Join(dir, "minion")
	if err := os.WriteFile(config, []byte("master: salt"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := install.Retire(dir); err == nil || !strings.Contains(err.Error(), "by hand") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(config); err != nil {
		t.Error(err)
	}
}

func TestCommandRefusesBadUse(t *testing.T) {
	for _, c := range []struct {
		args []string
		code int
		says string
	}{
		{nil, 64, "usage"},
		{[]string{"uninstall", "web1"}, 64, `"web1"`},
		{[]string{"uninstall", "-hmoe"}, 64, "-home"},
		{[]string{"install"}, 1, "no install request"},
	} {
		var output bytes.Buffer
		if code := install.Command(c.args, strings.NewReader("not a request"), &output, &output); code != c.code || !strings.Contains(output.String(), c.says) {
			t.Errorf("%q: status %d, %q", c.args, code, output.String())
		}
	}
}

func TestRecordOfAnotherFormatIsRefused(t *testing.T) {
	if _, err := install.ParseRecord([]byte(`{"version": 2, "id": "web1"}`)); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}
