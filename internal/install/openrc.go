package install

import (
	"errors"
	"fmt"
)

const (
	initScriptPath = "/etc/init.d/" + Name
	runlevelLink   = "/etc/runlevels/default/" + Name

	initScriptText = `#!/sbin/openrc-run
description="Natron minion"
command=%[1]s
command_args="-c %[2]s"
output_log=%[3]s
error_log=%[3]s
supervisor=supervise-daemon
respawn_delay=2
respawn_max=0
retry=TERM/%.0[4]f/KILL/5
# Daemons that jobs started stay when the minion stops.
rc_cgroup_cleanup=no

depend() {
	after localmount net firewall
}
`
)

type openRC struct{}

func (openRC) stop() error {
	if !exists(initScriptPath) {
		return nil
	}
	_, err := run("", "rc-service", Name, "stop")
	return err
}

func (openRC) start(layout Layout, binary string) ([]string, error) {
	script := fmt.Sprintf(initScriptText, binary, layout.ConfigDir(), layout.logPath(), stopTimeout.Seconds())
	_, err := replaceFile(initScriptPath, script, 0o755)
	if err := errors.Join(err, ensureLink(initScriptPath, runlevelLink)); err != nil {
		return nil, err
	}
	_, err = run("", "rc-service", Name, "start")
	return nil, err
}

func (openRC) disable() (string, error) {
	// OpenRC needs the script in order to stop the service.
	return "rc-service --ifexists " + Name + " stop && rm -f " + initScriptPath, removeAll(runlevelLink)
}
