// Package cli is the natron command: a thin layer over package client, with Salt's flags, output
// and exit codes. Results go to standard output; progress, prompts and errors to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/output"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/internal/version"
	pb "github.com/natron-fleet/natron/proto"
)

// Exit codes besides 0, as Salt has them.
const (
	exitFailed      = 1
	exitNoMatch     = 2
	exitIncomplete  = 42
	exitUsage       = 64
	exitInterrupted = 130
)

const credentialVariable = "NATRON_CREDENTIAL"

// errAnswered ends a command that has nothing more to do.
var errAnswered = &exitError{}

// Streams are the command's standard streams.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// exitError ends the command with a code. Its message is printed as it is.
type exitError struct {
	code    int
	message string
}

func (e *exitError) Error() string { return e.message }

func exit(code int, format string, args ...any) error {
	return &exitError{code, fmt.Sprintf(format, args...)}
}

func usageError(format string, args ...any) error {
	return exit(exitUsage, "natron: "+format+"; see --help", args...)
}

// app is what every command shares.
type app struct {
	Streams
	configDir string
	// credential is the file with which to reach a master. Empty means the one on this host.
	credential string
	printing   printing
}

// Main runs a command line, whose first word is the program's name, and returns the exit code.
func Main(ctx context.Context, argv []string, streams Streams) int {
	a := &app{Streams: streams}
	root := a.rootCommand()
	args := append([]string{}, argv[1:]...)
	switch filepath.Base(argv[0]) {
	case "salt":
		args = append([]string{"exec"}, args...)
	case "salt-cloud":
		args = append([]string{"cloud"}, args...)
	case "salt-key":
		args = append([]string{"key"}, args...)
	case "salt-run":
		args = append([]string{"run"}, args...)
	}
	root.SetArgs(args)
	return a.report(ctx, errors.Join(root.ExecuteContext(ctx), a.printing.close()))
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "natron",
		Short:         "Create machines, put a minion on each, and run jobs on them",
		SilenceErrors: true, SilenceUsage: true,
		Args: cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 {
				return unknownCommand(command, args[0])
			}
			return command.Help()
		},
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.Err)
	root.SetFlagErrorFunc(flagError)
	root.PersistentFlags().StringVarP(&a.configDir, "config-dir", "c", "", settings.DirHelp)
	root.PersistentFlags().StringVar(&a.credential, "credential", "",
		"reach a master with this `file` from natron access (default $"+credentialVariable+", unless -c is given)")
	// Cobra's own flag needs a template for this wording, and text/template keeps every unused method in the binary.
	showVersion := root.PersistentFlags().Bool("version", false, "print the version")
	root.PersistentPreRunE = func(*cobra.Command, []string) (err error) {
		if *showVersion {
			fmt.Fprintln(a.Out, "natron", version.String())
			return errAnswered
		}
		if a.credential == "" && a.configDir == "" {
			a.credential = os.Getenv(credentialVariable)
		}
		if a.credential != "" {
			a.credential, err = settings.Path("", a.credential)
		}
		return err
	}
	a.printing.AddTo(root.PersistentFlags())
	root.AddCommand(a.cloudCommand(), a.execCommand(), a.keyCommand(), a.runCommand(), a.eventsCommand(), a.accessCommand(), a.doctorCommand(), a.dashboardCommand())
	root.SetGlobalNormalizationFunc(saltSpellings)
	return root
}

// withMaster checks the output flags, connects, and runs a command.
func (a *app) withMaster(run func(*client.Client) error) error {
	if err := a.printing.open(a.Out); err != nil {
		return err
	}
	master, err := a.connect()
	if err != nil {
		return err
	}
	defer master.Close()
	return run(master)
}

func (a *app) connect() (*client.Client, error) {
	if a.credential == "" {
		return client.Local(a.configDir)
	}
	return client.Remote(a.credential)
}

func (a *app) report(ctx context.Context, err error) int {
	code := ExitCode(err)
	switch _, worded := errors.AsType[*exitError](err); {
	case code == 0:
	case worded || code == exitNoMatch:
		a.say("%v", err)
	case ctx.Err() != nil:
		a.say("Interrupted.")
		return exitInterrupted
	default:
		a.say("natron: %v", err)
	}
	return code
}

// ExitCode returns the code with which an error ends the command.
func ExitCode(err error) int {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.code
	}
	switch code := rpc.CodeOf(err); {
	case err == nil:
		return 0
	case code == pb.ErrorCode_ERROR_CODE_NO_MATCH, code == pb.ErrorCode_ERROR_CODE_BAD_TARGET:
		return exitNoMatch
	case code == pb.ErrorCode_ERROR_CODE_USAGE:
		return exitUsage
	}
	return exitFailed
}

// say writes a line for the user. The text may come from a machine or a provider.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.Err, output.Safe(fmt.Sprintf(format, args...)))
}

// acceptLogFlags takes Salt's flags for a command's own log. Here the master keeps the log.
func acceptLogFlags(flags *pflag.FlagSet) {
	ignoreFlags(flags, "log-file", "log-file-level")
	flags.StringP("log-level", "l", "", "")
	flags.Lookup("log-level").Hidden = true
}

// ignoreFlags takes flags of Salt's that have a value and mean nothing here.
func ignoreFlags(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flags.String(name, "", "")
		flags.Lookup(name).Hidden = true
	}
}
