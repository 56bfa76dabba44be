package state

import (
	"context"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// Orchestration is what a run on the master has beyond a minion's. The zero value adds nothing.
type Orchestration struct {
	// Around, if set, returns each state's result in Salt's shape: that of apply, or one that it has
	// kept under the key. An error fails the state.
	Around func(ctx context.Context, key string, apply func(context.Context) *value.Map) (*value.Map, error)
	// Parallel names a module whose states use nothing of the Host that is shared. Those obey `parallel: True`.
	Parallel string
	// Confinement, if set, is the reason for refusing a run in which a state is not in the Host's
	// table, or has an argument through which the engine itself would touch the host.
	Confinement string
}

func (o Orchestration) confine(host *execution.Host, lows []*Low) error {
	if o.Confinement == "" {
		return nil
	}
	var refusals Errors
	for _, low := range lows {
		if _, err := host.Table.State(low.Module + "." + low.Function); err != nil {
			refusals.add(low.pos, "%v: %s", err, o.Confinement)
		} else if name := low.localArgument(); name != "" {
			refusals.add(low.pos, "'%s' has %s, which acts on the master's host: %s", low.ID, name, o.Confinement)
		}
	}
	return refusals.orNil()
}

// localArgument names an argument for which the engine runs a command, looks at a file or sets the umask.
func (l *Low) localArgument() string {
	for _, name := range []string{"check_cmd", "creates", "umask"} {
		if len(l.arg(name).Items()) > 0 {
			return name
		}
	}
	for _, name := range []string{"unless", "onlyif"} {
		for _, condition := range l.arg(name).Items() {
			if _, isCommand := condition.Value.(value.String); isCommand {
				return name
			}
		}
	}
	return ""
}
