package install

import (
	"errors"
	"fmt"
	"strings"
)

const (
	unitName = Name + ".service"
	unitPath = "/etc/systemd/system/" + unitName
	// Making this link is all that `systemctl enable` would do, apart from a slow reload.
	unitLink = "/etc/systemd/system/multi-user.target.wants/" + unitName

	unitText = `[Unit]
Description=Natron minion
After=network.target
StartLimitIntervalSec=0

[Service]
ExecStart=%s -c %s
# Naming the user gives jobs HOME and LOGNAME.
User=root
Restart=always
RestartSec=2
TimeoutStopSec=%.0f
# What a job starts is not the minion's to lose, to limit or to die with.
KillMode=process
TasksMax=infinity
OOMPolicy=continue

[Install]
WantedBy=multi-user.target
`
)

var errShuttingDown = errors.New("the host is shutting down")

type systemd struct{}

func (systemd) stop() error {
	if !exists(unitPath) && !hasShippedUnit() {
		return nil
	}
	return systemctl("stop", unitName)
}

func (systemd) start(layout Layout, binary string) ([]string, error) {
	if isPackaged(binary) {
		return nil, startPackaged()
	}
	stale, err := replaceFile(unitPath, fmt.Sprintf(unitText, binary, layout.ConfigDir(), stopTimeout.Seconds()), 0o644)
	if err := errors.Join(err, ensureLink(unitPath, unitLink)); err != nil {
		return nil, err
	}
	// systemd reads a new unit when it is first named. Only one that it remembers otherwise needs a reload.
	if !stale && !hasShippedUnit() && systemctl("start", unitName) == nil {
		return nil, nil
	}
	return nil, reloadAndStart()
}

func reloadAndStart() error {
	if err := systemctl("daemon-reload"); err != nil {
		return err
	}
	return systemctl("start", unitName)
}

func (systemd) disable() (string, error) {
	// The reload comes after the stop, as it makes systemd forget KillMode. Status 5 means "not loaded".
	finish := "{ systemctl stop " + unitName + " || [ $? = 5 ]; } && { systemctl reset-failed " + unitName + " 2>/dev/null; systemctl daemon-reload; }"
	return finish, removeAll(unitLink, unitPath)
}

func systemctl(args ...string) error {
	_, err := run("", "systemctl", args...)
	if err == nil {
		return nil
	}
	if state, _ := run("", "systemctl", "is-system-running"); strings.TrimSpace(state) == "stopping" {
		return errShuttingDown
	}
	return err
}
