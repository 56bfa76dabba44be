package install

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

// detached runs the minion in a session of its own, with nothing to watch over it.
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
	log, err := os.OpenFile(layout.logPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(binary, "-c", layout.ConfigDir())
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
	_ = cmd.Process.Kill()
	said, _ := os.ReadFile(layout.logPath())                                                          // The failure is worth reporting without it.
	return fmt.Errorf("the minion did not start (%v): %s", <-exited, strings.TrimSpace(string(said))) //nolint:errorlint // It may be nil.
}
