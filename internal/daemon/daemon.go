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
	"strings"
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
	// Words are the arguments that are not flags.
	Words    []string
	logLevel string
}

// ErrUsage marks an error in the command line.
var ErrUsage = errors.New("see --help")

// Expect fails unless the words after the first are one for each name.
func (d Daemon) Expect(names ...string) error {
	if len(d.Words) != len(names)+1 {
		return fmt.Errorf("give the command as: %s; %w", strings.Join(append(d.Words[:1:1], names...), " "), ErrUsage)
	}
	return nil
}

// Unknown returns the error for a first word that is no command.
func (d Daemon) Unknown() error { return fmt.Errorf("unknown command %q; %w", d.Words[0], ErrUsage) }

// Main runs serve until SIGTERM or SIGINT, and returns the exit code. Each of more adds flags.
func Main(name, usage string, args []string, serve func(context.Context, Daemon) error, more ...func(*pflag.FlagSet)) int {
	var d Daemon
	flags := pflag.NewFlagSet(name, pflag.ContinueOnError)
	flags.StringVarP(&d.ConfigDir, "config-dir", "c", "", settings.DirHelp)
	flags.StringVarP(&d.logLevel, "log-level", "l", "", "the log `level`: debug, info, warning, error or quiet")
	showVersion := flags.Bool("version", false, "print the version")
	for _, define := range more {
		define(flags)
	}
	flags.Usage = func() { fmt.Printf("%s\nFlags:\n%s", usage, flags.FlagUsages()) }
	switch err := flags.Parse(args); {
	case errors.Is(err, pflag.ErrHelp):
		return 0
	case err != nil:
		fmt.Fprintf(os.Stderr, "%s: %v; %v\n", name, err, ErrUsage)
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
	d.Words = flags.Args()
	if d.ConfigDir, err = settings.Dir(d.ConfigDir); err == nil {
		err = serve(ctx, d)
	}
	if err == nil {
		return 0
	}
	if fmt.Fprintf(os.Stderr, "%s: %v\n", name, err); errors.Is(err, ErrUsage) {
		return exitUsage
	}
	return 1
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
