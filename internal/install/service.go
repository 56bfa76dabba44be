package install

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// What starts a minion at boot.
const (
	InitSystemd = "systemd"
	InitOpenRC  = "openrc"
	InitCron    = "cron"
	InitNone    = "none"
)

const commandTimeout = time.Minute

// A service is one way to keep the minion running.
type service interface {
	// stop ends a minion that this service runs, if there is one, and keeps it from being restarted.
	stop() error
	// start registers the minion for every boot and starts it now.
	start(layout Layout, binary string) (notices []string, err error)
	// disable undoes the registration and leaves the process alone. The shell script that it returns,
	// which may be empty, stops the service and removes the rest of it.
	disable() (finish string, err error)
}

func detectInit(layout Layout, homeOnly bool) string {
	switch system := layout.Home == ""; {
	case homeOnly:
		return InitNone
	// Programs such as systemctl are often installed where their init does not run.
	case system && exists("/run/systemd/system"):
		return InitSystemd
	case system && exists("/run/openrc/softlevel"):
		return InitOpenRC
	}
	if _, err := exec.LookPath("crontab"); err == nil {
		return InitCron
	}
	return InitNone
}

func serviceFor(init string) service {
	switch init {
	case InitSystemd:
		return systemd{}
	case InitOpenRC:
		return openRC{}
	case InitCron:
		return cron{}
	}
	return detached{}
}

func removeService(s service) error {
	finish, err := s.disable()
	if err != nil || finish == "" {
		return err
	}
	_, err = run("", "/bin/sh", "-c", finish)
	return err
}

// run runs one of the host's programs and returns what it printed on standard output.
func run(input, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = append(cmd.Environ(), "LC_ALL=C")
	cmd.Stdin = strings.NewReader(input)
	return output(cmd)
}

func output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil && (cmd.ProcessState == nil || !cmd.ProcessState.Success()) {
		return stdout.String(), fmt.Errorf("`%s` failed (%w): %s", strings.Join(cmd.Args, " "), err, strings.TrimSpace(stdout.String()+stderr.String()))
	}
	return stdout.String(), nil
}
