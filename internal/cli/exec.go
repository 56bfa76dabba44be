package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/output"
	"github.com/natron-fleet/natron/internal/settings"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

type execFlags struct {
	seconds                    float64
	static, async, hideTimeout bool
	showJID                    bool
	progress                   bool
	delimiter                  string
	noParse                    []string
}

func (a *app) execCommand() *cobra.Command {
	var f execFlags
	command := &cobra.Command{
		Use:   "exec TARGET FUNCTION [ARGUMENT...] [NAME=VALUE...]",
		Short: "Run a function on the minions that a target means (salt)",
		Example: `  natron exec '*' test.ping
  natron exec 'web*' cmd.run 'uptime -p' timeout=10
  natron exec -G role:web state.apply nginx test=True`,
		RunE: func(command *cobra.Command, words []string) error {
			if len(words) < 2 {
				return exit(exitIncomplete, "natron: give a target and a function, as in: natron exec '*' test.ping")
			}
			call := client.Call{Target: words[0], Function: words[1], Delimiter: f.delimiter}
			for _, kind := range targetFlags() {
				if set, _ := command.Flags().GetBool(kind.flag); set && call.TargetType != "" {
					return usageError("give only one type of target")
				} else if set {
					call.TargetType = kind.name
				}
			}
			if err := a.chooseLayout(call.Function); err != nil {
				return err
			}
			call.Args, call.Kwargs = value.ParseArguments(words[2:], f.noParse)
			return a.withMaster(func(master *client.Client) error { return a.exec(command.Context(), master, call, f) })
		},
	}
	flags := command.Flags()
	flags.Float64VarP(&f.seconds, "timeout", "t", client.DefaultPatience.Seconds(), "after this many `seconds` of silence, ask whether the job still runs")
	flags.BoolVarP(&f.static, "static", "s", false, "print one document when all have answered")
	flags.BoolVar(&f.async, "async", false, "print the job's id and do not wait")
	flags.BoolVar(&f.hideTimeout, "hide-timeout", false, "leave out minions that did not answer")
	flags.BoolVarP(&f.showJID, "verbose", "v", false, "show the job's id")
	flags.BoolVar(&f.showJID, "show-jid", false, "show the job's id")
	flags.StringSliceVar(&f.noParse, "no-parse", nil, "keep the values of these `names` as text")
	flags.BoolVarP(&f.progress, "progress", "p", false, "show how far minions have got, even without a terminal")
	for _, kind := range targetFlags() {
		flags.BoolP(kind.flag, kind.letter, false, "the target is "+kind.help)
	}
	flags.StringVar(&f.delimiter, "delimiter", "", "the `text` between the steps of a path in grains or pillar (default :)")
	acceptLogFlags(flags)
	return command
}

type targetFlag struct{ name, flag, letter, help string }

func targetFlags() []targetFlag {
	return []targetFlag{
		{"pcre", "pcre", "E", "a regular expression on ids"},
		{"list", "list", "L", "a list of ids, with commas"},
		{"grain", "grain", "G", "GRAIN:GLOB"},
		{"grain_pcre", "grain-pcre", "P", "GRAIN:REGEX"},
		{"pillar", "pillar", "I", "PILLAR:GLOB"},
		{"pillar_pcre", "pillar-pcre", "J", "PILLAR:REGEX"},
		{"ipcidr", "ipcidr", "S", "an address or a network"},
		{"nodegroup", "nodegroup", "N", "one of the master's nodegroups"},
		{"compound", "compound", "C", "several of these, joined by and, or and not"},
	}
}

// chooseLayout has state results printed as the master's settings say.
func (a *app) chooseLayout(function string) error {
	if a.printing.usual = output.FormatFor(function); a.printing.usual != "highstate" {
		return nil
	}
	dir, err := settings.Dir(a.configDir)
	if err != nil {
		return err
	}
	master, err := settings.LoadMaster(dir)
	if err != nil {
		return err
	}
	return value.Decode(master.Options, &a.printing.states)
}

func (a *app) exec(ctx context.Context, master *client.Client, call client.Call, f execFlags) error {
	job, err := master.Start(ctx, call)
	if err != nil {
		return err
	}
	defer job.Close()
	if f.async {
		_, err := fmt.Fprintf(a.printing.to, "Executed command with job ID: %s\n", job.JID)
		return err
	}
	if f.showJID {
		a.say("jid: %s", job.JID)
	}
	progress := a.showProgress(job, f.progress)
	all, failed := value.NewMap(), false
	for outcome, err := range job.Outcomes(ctx, time.Duration(max(f.seconds, 0.1)*float64(time.Second))) {
		progress.clear()
		if ctx.Err() != nil {
			return exit(exitInterrupted, "Interrupted. Job %[1]s goes on; see its results with:\n  natron events 'salt/job/%[1]s/ret/*' --since 24h", job.JID)
		}
		if err != nil {
			return err
		}
		if failed = failed || !outcome.Succeeded(); f.hideTimeout && outcome.Status != pb.OutcomeStatus_OUTCOME_STATUS_RETURNED {
			continue
		}
		if all.Set(outcome.ID, outcome.Result()); !f.static {
			if err := a.printing.print(all); err != nil {
				return err
			}
			all = value.NewMap()
		}
	}
	if f.static {
		if err := a.printing.print(all); err != nil {
			return err
		}
	}
	if failed {
		return exit(exitFailed, "ERROR: Minions returned with non-zero exit code")
	}
	return nil
}
