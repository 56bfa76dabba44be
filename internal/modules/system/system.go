// Package system restarts the host and turns it off.
//
// Each function returns at once and leaves the deed to a process of its own, a little later, so that
// the answer gets out first.
package system

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/modules/service"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/value"
)

// graceSeconds is the time that the answer has to leave.
const graceSeconds = 3

// Module lists the package's functions.
func Module() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.Define("system.reboot", "Restarts the host in three seconds, or in at_time minutes.", goDown("reboot")),
		execution.Define("system.poweroff", "Turns the host off in three seconds, or in at_time minutes.", goDown("poweroff")),
		execution.Define("system.shutdown", "Is system.poweroff.", goDown("poweroff")),
	}}
}

type parameters struct {
	Minutes uint16 `salt:"at_time"`
}

func goDown(how string) func(context.Context, *execution.Host, parameters) (value.Value, error) {
	return func(ctx context.Context, host *execution.Host, p parameters) (value.Value, error) {
		if os.Geteuid() != 0 {
			return nil, errors.New("needs a minion that runs as root")
		}
		program, ok := process.Find(how)
		if !ok {
			return nil, fmt.Errorf("this host has no program %s; use cmd.run_bg with its own command", how)
		}
		seconds := max(int(p.Minutes)*60, graceSeconds)
		if host.Test {
			return value.String(fmt.Sprintf("Would %s in %d seconds", how, seconds)), nil
		}
		var err error
		if service.SystemdRuns() {
			// A timer outlives the minion's own service, and can be listed and stopped.
			_, err = process.Output(ctx, "systemd-run", fmt.Sprintf("--on-active=%ds", seconds), "--timer-property=AccuracySec=100ms", program)
		} else {
			later := []string{"/bin/sh", "-c", `sleep "$1" && exec "$0"`, program, strconv.Itoa(seconds)}
			_, err = process.Run(context.WithoutCancel(ctx), process.Command{Argv: later, Background: true})
		}
		return value.String(fmt.Sprintf("Will %s in %d seconds", how, seconds)), err
	}
}
