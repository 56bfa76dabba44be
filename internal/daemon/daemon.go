// Package daemon is the command line that the master and the minion share: flags, log and signals.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/internal/version"
)

const exitUsage = 64

// Daemon is what the command line asked for.
type Daemon struct {
	ConfigDir string
	logLevel  string
}

// Main runs serve until SIGTERM or SIGINT, and returns the exit code.
func Main(name, usage string, args []string, serve func(context.Context, Daemon) error) int {
	var d Daemon
	flags := pflag.NewFlagSet(name, pflag.ContinueOnError)
	flags.StringVarP(&d.ConfigDir, "config-dir", "c", "", settings.DirHelp)
	flags.StringVarP(&d.logLevel, "log-level", "l", "", "the log `level`: debug, info, warning, error or quiet")
	showVersion := flags.Bool("version", false, "print the version")
	flags.Usage = func() { fmt.Printf("%s\nFlags:\n%s", usage, flags.FlagUsages()) }
	switch err := flags.Parse(args); {
	case errors.Is(err, pflag.ErrHelp):
		return 0
	case err != nil || flags.NArg() > 0:
		fmt.Fprintf(os.Stderr, "%s: %v; see --help\n", name, cmp.Or(err, fmt.Errorf("unknown command %q", flags.Arg(0))))
		return exitUsage
	case *showVersion:
		fmt.Println(name, version.String())
		return 0
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	var err error
	if d.ConfigDir, err = settings.Dir(d.ConfigDir); err == nil {
		err = serve(ctx, d)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		return 1
	}
	return 0
}

// Logger writes a line to standard error for each entry, at the flag's level or else the configured one.
func (d Daemon) Logger(configured string) (*zap.Logger, error) {
	return NewLogger(os.Stderr, cmp.Or(d.logLevel, configured))
}

// NewLogger writes a line for each entry at or above one of Salt's log levels.
func NewLogger(to io.Writer, saltLevel string) (*zap.Logger, error) {
	name, err := settings.LogLevel(saltLevel)
	if err != nil {
		return nil, err
	}
	level, err := zapcore.ParseLevel(name)
	encoder := zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(to)), level)), err
}
