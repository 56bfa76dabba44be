package bench

import (
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/natron-fleet/natron/internal/e2e"
	"github.com/natron-fleet/natron/internal/testenv"
)

// startSalt starts a master with these settings and the minion m1, and returns Salt's `salt` command for them.
// That is nil where salt-master is not on PATH. They listen on loopback, and keep their files in m's folder.
func startSalt(b *testing.B, m *e2e.Master, settings string) (salt func(args ...string) error) {
	program, err := exec.LookPath("salt-master")
	if err != nil {
		return nil
	}
	const common = "root_dir: $DIR/salt\nenable_fqdns_grains: False\n"
	m.Write(map[string]string{
		"salt/master": common + "interface: 127.0.0.1\nauto_accept: True\n" + settings,
		"salt/minion": common + "id: m1\nmaster: 127.0.0.1\n",
	})
	command := func(name string, args ...string) *exec.Cmd {
		return exec.Command(filepath.Join(filepath.Dir(program), name), append([]string{"-c", filepath.Join(m.Dir, "salt")}, args...)...)
	}
	for _, name := range []string{"salt-master", "salt-minion"} {
		daemon := command(name)
		daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		startDaemon(b, daemon)
	}
	salt = func(args ...string) error { return command("salt", args...).Run() }
	testenv.Eventually(b, "Salt's minion answers", func() bool { return salt("m1", "test.ping") == nil })
	return salt
}
