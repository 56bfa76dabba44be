// Package log lets templates write to the log.
package log

import (
	"context"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/lookup"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions.
func Module() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		writer("debug", zap.DebugLevel), writer("info", zap.InfoLevel), writer("warning", zap.WarnLevel),
		writer("error", zap.ErrorLevel), writer("critical", zap.ErrorLevel), writer("exception", zap.ErrorLevel),
	}}
}

func writer(name string, level zapcore.Level) *execution.Function {
	return execution.Define("log."+name, "Logs a message at the level "+level.String()+".", func(_ context.Context, host *execution.Host, p struct {
		Message value.Entry `salt:"message"`
	}) (value.Value, error) {
		if host.Log.Core().Enabled(level) {
			host.Log.Log(level, value.Text(lookup.Default(p.Message)))
		}
		return value.Bool(true), nil
	})
}
