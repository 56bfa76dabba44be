// Package logging makes the daemons' loggers.
package logging

import (
	"io"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/natron-fleet/natron/internal/settings"
)

// New returns a logger that writes a line for each entry. It takes Salt's level names.
func New(w io.Writer, level string) (*zap.Logger, error) {
	name, err := settings.LogLevel(level)
	if err != nil {
		return nil, err
	}
	threshold, err := zapcore.ParseLevel(name)
	if err != nil {
		return nil, err
	}
	encoder := zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(w)), threshold)), nil
}
