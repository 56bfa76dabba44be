package install

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	// keepFile is in the data folder for as long as a minion that crashes is to be started again.
	keepFile = "minion.keep"
	// keepScript stands in for an init system. It starts the minion again after a panic, which is
	// status 2, or after any signal but SIGINT and SIGTERM.
	keepScript = `true >"$2"; while "$0" -c "$1"; s=$?; [ $s = 2 -o $s -gt 128 -a $s != 130 -a $s != 143 ] && sleep 2 && [ -e "$2" ]; do :; done; exit $s`
)

func keptCommand(layout Layout, binary string) []string {
	return []string{"/bin/sh", "-c", keepScript, binary, layout.ConfigDir(), filepath.Join(layout.DataDir(), keepFile)}
}

// detached runs the minion in a session of its own, under a shell that restarts it.
type detached struct{}

func (detached) stop() error { return nil }

func (detached) disable() (string, error) { return "", nil }

func (detached) start(layout Layout, binary string) ([]string, error) {
	return []string{rebootNotice("no init system or cron is open to it", layout, binary)}, launch(layout, binary)
}

func rebootNotice(reason string, layout Layout, binary string) string {
	return fmt.Sprintf("the minion will not come back after a reboot, as %s; start it then with `%s`", reason, commandLine(layout, binary))
}

func launch(layout Layout, binary string) error {
	log, err := os.OpenFile(layout.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	before, err := log.Stat()
	if err != nil {
		return err
	}
	argv := keptCommand(layout, binary)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "SSH_") || strings.HasPrefix(variable, "SUDO_")
	})
	cmd.Dir = "/"
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()

	// Until the minion holds its lock, the next install could not find it.
	running := false
	waitUntil(commandTimeout, func() bool {
		_, running = holder(layout.DataDir())
		return running || len(exited) > 0
	})
	if running {
		return nil
	}
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	said, _ := os.ReadFile(layout.logPath()) // The failure is worth reporting without it.
	said = said[min(before.Size(), int64(len(said))):]
	return fmt.Errorf("the minion did not start (%v): %s", <-exited, strings.TrimSpace(string(said))) //nolint:errorlint // It may be nil.
}
