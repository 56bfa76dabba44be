// Package modules lists every execution function and state function of the minion.
package modules

import (
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/modules/cmd"
	"github.com/natron-fleet/natron/internal/modules/config"
	"github.com/natron-fleet/natron/internal/modules/defaults"
	"github.com/natron-fleet/natron/internal/modules/grains"
	"github.com/natron-fleet/natron/internal/modules/module"
	"github.com/natron-fleet/natron/internal/modules/pillar"
	"github.com/natron-fleet/natron/internal/modules/state"
	"github.com/natron-fleet/natron/internal/modules/test"
)

// All returns the table of every module.
func All() *execution.Table {
	return execution.NewTable(
		cmd.Module,
		config.Module,
		defaults.Module,
		grains.Module,
		pillar.Module,
		module.Module,
		state.Module,
		test.Module,
	)
}
