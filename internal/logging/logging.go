// Package logging makes the daemons' loggers.
package logging

import (
	"fmt"
	"io"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// New returns a logger that writes a line for each entry. It takes Salt's level names.
func New(w io.Writer, level string) (*zap.Logger, error) {
	var threshold zapcore.Level
	switch level {
	case "all", "garbage", "trace", "debug":
		threshold = zapcore.DebugLevel
	case "", "profile", "info":
		threshold = zapcore.InfoLevel
	case "warn", "warning":
		threshold = zapcore.WarnLevel
	case "error":
		threshold = zapcore.ErrorLevel
	case "critical", "quiet":
		threshold = zapcore.FatalLevel
	default:
		return nil, fmt.Errorf("unknown log level %q: use debug, info, warning, error or quiet", level)
	}
	encoder := zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(w)), threshold)), nil
}
