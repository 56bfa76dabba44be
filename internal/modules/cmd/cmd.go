// Package cmd runs commands.
package cmd

import (
	"github.com/natron-fleet/natron/internal/execution"
)

// Module lists the package's functions.
func Module() execution.Module {
	return execution.Module{Functions: []execution.Function{
		execution.DefineWithCode("cmd.run", "Runs a shell command and returns its output.", run),
	}}
}
