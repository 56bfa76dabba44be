package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/output"
	"github.com/natron-fleet/natron/value"
)

type runFlags struct {
	seconds               float64
	async, docs, progress bool
	noParse               []string
}

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "run RUNNER [ARGUMENT...] [NAME=VALUE...]",
		Short: "Run a function on the master (salt-run)",
		Example: `  natron run manage.status
  natron run jobs.lookup_jid 20240301101500000000
  natron run state.orchestrate orch.deploy pillar='{version: 2}'
  natron run -d jobs`,
		RunE: func(command *cobra.Command, words []string) error {
			ctx := command.Context()
			if f.docs {
				return a.withMaster(func(master *client.Client) error { return a.describeRunners(ctx, master, words) })
			}
			if len(words) == 0 {
				return exit(exitIncomplete, "natron: give a runner, as in: natron run manage.status; `natron run -d` lists them")
			}
			call := client.MasterCall{Function: words[0]}
			call.Args, call.Kwargs = value.ParseArguments(words[1:], f.noParse)
			if _, given := call.Kwargs.Get("timeout"); !given && f.seconds > 0 && slices.Contains([]string{"manage.up", "manage.down", "manage.status"}, call.Function) {
				call.Kwargs.Set("timeout", value.Float(f.seconds))
			}
			if f.progress || isTerminal(a.Err) {
				call.OnProgress = func(note string) { a.say("%s", note) }
			}
			return a.withMaster(func(master *client.Client) error {
				switch {
				case f.async:
					return a.startRunner(ctx, master, call)
				case call.Function == "state.event":
					return a.streamEvents(ctx, master, call)
				}
				return a.runRunner(ctx, master, call)
			})
		},
	}
	flags := command.Flags()
	flags.Float64VarP(&f.seconds, "timeout", "t", 0, "give minions this many `seconds` to answer manage.up, .down and .status")
	flags.BoolVar(&f.async, "async", false, "print the run's id and do not wait")
	flags.BoolVarP(&f.docs, "doc", "d", false, "describe the runners, or those whose names start with a word")
	flags.BoolVar(&f.docs, "documentation", false, "")
	flags.Lookup("documentation").Hidden = true
	flags.BoolVarP(&f.progress, "progress", "p", false, "show what the run is doing, even without a terminal")
	flags.StringSliceVar(&f.noParse, "no-parse", nil, "keep the values of these `names` as text")
	acceptLogFlags(flags)
	return command
}

func (a *app) describeRunners(ctx context.Context, master *client.Client, words []string) error {
	result, err := master.Runner(ctx, client.MasterCall{Function: "doc.runner"})
	if err != nil {
		return err
	}
	docs, _ := result.Value.(*value.Map)
	for _, doc := range docs.Entries() {
		if len(words) > 0 && !strings.HasPrefix(doc.KeyText(), words[0]) {
			docs.Delete(doc.KeyText())
		}
	}
	if docs.Len() == 0 {
		return fmt.Errorf("no runner's name starts with %q; `natron run -d` lists them", strings.Join(words, " "))
	}
	return a.printing.print(docs)
}

func (a *app) startRunner(ctx context.Context, master *client.Client, call client.MasterCall) error {
	jid, err := master.StartRunner(ctx, call)
	if err != nil {
		return err
	}
	return a.printStarted(jid)
}

func (a *app) runRunner(ctx context.Context, master *client.Client, call client.MasterCall) error {
	result, err := master.Runner(ctx, call)
	switch {
	case err != nil && result.JID == "":
		return err
	case err != nil && ctx.Err() != nil:
		return exit(exitInterrupted, "Interrupted. Run %[1]s goes on; see its result, or end it, with:\n  natron run jobs.lookup_jid %[1]s\n  natron run jobs.kill %[1]s", result.JID)
	case err != nil:
		return fmt.Errorf("%w. See what became of the run with `natron run jobs.lookup_jid %s`", err, result.JID)
	}
	if why, isText := result.Value.(value.String); isText && result.Retcode != 0 && a.printing.forPeople() {
		return exit(exitFailed, "%s", why)
	}
	if err := a.printRunnerResult(result.Value); err != nil || result.Retcode == 0 {
		return err
	}
	return exit(exitFailed, "ERROR: %s failed, as run %s", call.Function, result.JID)
}

// printRunnerResult uses the format that a result names. As in Salt, any other gets the whole result, with that name.
func (a *app) printRunnerResult(result value.Value) error {
	named, data := output.Unwrap(result)
	format := cmp.Or(a.printing.format, named)
	if named == "" || format != named {
		return a.printing.print(result)
	}
	if format == "highstate" {
		if err := a.chooseLayout("state.apply"); err != nil {
			return err
		}
	}
	printer, err := a.printing.Printer(format, a.printing.states, a.Out)
	if err != nil {
		return err
	}
	return printer.Print(a.printing.to, data)
}
