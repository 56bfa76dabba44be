// Package call is `natron-minion call`, which runs one function on this host as salt-call does.
//
// It exits with 0 if the function succeeded, 1 if not (or with the function's own code, under
// --retcode-passthrough), 64 for a mistake on the command line and 255 for an unknown function.
package call

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/jobhost"
	"github.com/natron-fleet/natron/internal/minion"
	"github.com/natron-fleet/natron/internal/modules"
	"github.com/natron-fleet/natron/internal/output"
	"github.com/natron-fleet/natron/internal/version"
	"github.com/natron-fleet/natron/value"
)

const (
	exitFailed  = 1
	exitUsage   = 64
	exitUnknown = 255
)

// Main runs the command, whose arguments do not include "call", and returns its exit code.
func Main(args []string, stdout, stderr io.Writer) int {
	c := command{stdout: stdout, stderr: stderr}
	code, err := c.main(args)
	if err != nil {
		fmt.Fprintln(stderr, "natron-minion call:", output.Safe(err.Error()))
	}
	return code
}

func (c *command) main(args []string) (int, error) {
	words, err := c.parse(args)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return 0, nil
	case err != nil:
		return exitUsage, fmt.Errorf("%w; see --help", err)
	case c.showVersion:
		fmt.Fprintln(c.stdout, "natron-minion", version.String())
		return 0, nil
	case c.showGrains:
		words, c.local = []string{"grains.items"}, true
	case len(words) == 0:
		return exitUsage, errors.New("give a function, as in: natron-minion call --local state.apply")
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	return c.run(ctx, words[0], words[1:])
}

func (c *command) run(ctx context.Context, function string, words []string) (int, error) {
	configured, log, err := c.configure()
	if err != nil {
		return exitFailed, err
	}
	var layout output.StateLayout
	if err := value.Decode(configured.Options, &layout); err != nil {
		return exitFailed, err
	}
	printer, err := c.output.Printer(output.FormatFor(function), layout, c.stdout)
	if err != nil {
		return exitUsage, err
	}
	table := modules.All()
	if _, err := table.Function(function); err != nil {
		return exitUnknown, err
	}
	var host *execution.Host
	if c.local {
		reread := func(context.Context) (*value.Map, error) { return jobhost.GrainsInFiles(configured.Dir) }
		if host, err = jobhost.New(configured, table, log, jobhost.Sources{Grains: reread}); err != nil {
			return exitFailed, err
		}
	} else {
		var hangUp func()
		if host, hangUp, err = minion.Dial(ctx, configured, table, log); err != nil {
			return exitFailed, fmt.Errorf("%w; or add --local to use this host's own files", err)
		}
		defer hangUp()
	}
	// Opened first, so that a file that cannot be written does not lose a run's results.
	out, err := c.output.Open(c.stdout)
	if err != nil {
		return exitFailed, err
	}
	defer out.Close()
	args, kwargs := value.ParseArguments(words, strings.Split(strings.Join(c.noParse, ","), ","))
	result, err := host.Call(ctx, function, args, kwargs)
	if err != nil {
		return exitFailed, err
	}
	document := value.NewMap()
	document.Set("local", result.Value)
	if err := cmp.Or(printer.Print(out, document), out.Close()); err != nil {
		return exitFailed, err
	}
	return c.exitCode(result), nil
}

func (c *command) exitCode(result execution.Result) int {
	if c.passthrough && result.Retcode != 0 {
		// An exit status has eight bits, and a failure must not wrap round to success.
		return cmp.Or(result.Retcode&0xff, exitFailed)
	}
	fields, _ := result.Value.(*value.Map)
	for _, name := range []string{"result", "success"} {
		if verdict, ok := fields.Get(name); ok && !value.Truthy(verdict) {
			return exitFailed
		}
	}
	if result.Retcode != 0 {
		return exitFailed
	}
	return 0
}
