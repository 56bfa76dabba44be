// Package grains reads a minion's grains.
package grains

import (
	"context"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions.
func Module() execution.Module {
	return execution.Module{Functions: []execution.Function{
		execution.Define("grains.items", "Returns every grain.", items),
	}}
}

func items(_ context.Context, host *execution.Host, _ struct{}) (value.Value, error) {
	return host.Grains(), nil
}
