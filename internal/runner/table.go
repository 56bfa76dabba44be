package runner

import (
	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/wheel"
)

// Reference returns the runners, the wheel functions and what only orchestrations have, to be described and not run.
func Reference() (runners, wheels, orchestration *execution.Table) {
	return (&run{kind: bus.OpRunner}).table(), (&run{kind: bus.OpWheel}).table(), execution.NewTable(new(run).orchestrationModule)
}

// table has the functions of the run's kind, which act for its user.
func (r *run) table() *execution.Table {
	if r.kind == bus.OpWheel {
		return execution.NewTable(func() execution.Module { return wheel.Module(r.master) })
	}
	return execution.NewTable(r.cloudRunners, r.jobRunners, r.manageRunners, r.mineRunners, r.cacheRunners, r.reactorRunners, r.stateRunners, r.eventRunners, smallRunners)
}
