// Package test checks that a minion and its states work.
package test

import (
	"context"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions.
func Module() execution.Module {
	return execution.Module{Functions: []execution.Function{
		execution.Define("test.ping", "Returns True.", ping),
	}}
}

func ping(context.Context, *execution.Host, struct{}) (value.Value, error) {
	return value.Bool(true), nil
}
