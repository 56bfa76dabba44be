// Package minion restarts and upgrades the minion that runs the job.
package minion

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

const (
	defaultWait    = 5 * time.Minute
	defaultTimeout = time.Minute
	longestTimeout = time.Hour
)

var errNoDaemon = errors.New("only the minion's daemon can do that; run this with `natron exec`")

// Module lists the package's functions.
func Module() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.Define("minion.upgrade", "Moves the minion to the master's version, and rolls back unless that reconnects within timeout seconds.", upgrade),
		execution.Define("minion.restart", "Restarts the minion once its other jobs have ended, and answers when it is back.", restart),
	}}
}

type parameters struct {
	Test bool           `salt:"test"`
	Wait *time.Duration `salt:"wait"`
}

func (p parameters) restart(host *execution.Host, timeout time.Duration) execution.Restart {
	return execution.Restart{Wait: *cmp.Or(p.Wait, new(defaultWait)), Timeout: cmp.Or(timeout, defaultTimeout), Test: p.Test || host.Test}
}

func upgrade(ctx context.Context, host *execution.Host, p struct {
	parameters
	Timeout time.Duration `salt:"timeout"`
}) (value.Value, error) {
	daemon, ok := host.Daemon()
	if !ok {
		return nil, errNoDaemon
	}
	if p.Timeout < 0 || p.Timeout > longestTimeout {
		return nil, errors.New("timeout must be from 1 to 3600 seconds")
	}
	return daemon.Upgrade(ctx, p.restart(host, p.Timeout))
}

func restart(ctx context.Context, host *execution.Host, p parameters) (value.Value, error) {
	daemon, ok := host.Daemon()
	if !ok {
		return nil, errNoDaemon
	}
	how, said := p.restart(host, 0), "Restarted"
	if how.Test {
		said = "Would restart"
	}
	return value.String(said), daemon.Restart(ctx, how)
}
