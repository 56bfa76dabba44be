package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap/zapcore"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/output"
	"github.com/natron-fleet/natron/internal/settings"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// outputDelay is the longest that a result waits to be written.
const outputDelay = 20 * time.Millisecond

func (a *app) execCommand() *cobra.Command {
	var e Exec
	command := &cobra.Command{
		Use:   "exec TARGET FUNCTION [ARGUMENT...] [NAME=VALUE...]",
		Short: "Run a function on the minions that a target means (salt)",
		Example: `  natron exec '*' test.ping
  natron exec 'web*' cmd.run 'uptime -p' timeout=10
  natron exec -G role:web -b 25% --failhard state.apply nginx`,
		RunE: func(command *cobra.Command, words []string) error {
			if err := e.read(command.Flags(), words); err != nil {
				return err
			}
			run := a.exec
			if e.preview {
				run = a.previewTarget
			} else if e.Async {
				run = a.execAsync
			} else if err := a.chooseLayout(e.Call.Function); err != nil {
				return err
			}
			return withQuotingAdvice(a.withMaster(func(master *client.Client) error { return run(command.Context(), master, &e) }), e.Call.Target)
		},
	}
	e.define(command.Flags())
	return command
}

// chooseLayout has state results printed as the master's settings say.
func (a *app) chooseLayout(function string) error {
	if a.printing.usual = output.FormatFor(function); a.printing.usual != "highstate" || a.credential != "" {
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

func (a *app) previewTarget(ctx context.Context, master *client.Client, e *Exec) error {
	ids, err := master.Match(ctx, e.Call)
	if err != nil {
		return err
	}
	return a.printing.print(value.Strings(ids))
}

func (a *app) execAsync(ctx context.Context, master *client.Client, e *Exec) error {
	call := e.Call
	if e.Rollout.Subset > 0 {
		ids, err := connectedSubset(ctx, master, e)
		if err != nil {
			return err
		}
		call.Target, call.TargetType = strings.Join(ids, ","), "list"
	}
	job, err := master.Start(ctx, call)
	if err != nil {
		return err
	}
	defer job.Close()
	return a.printStarted(job.JID)
}

// printStarted has Salt's wording, which scripts read.
func (a *app) printStarted(jid string) error {
	_, err := fmt.Fprintf(a.printing.to, "Executed command with job ID: %s\n", jid)
	return err
}

func connectedSubset(ctx context.Context, master *client.Client, e *Exec) (ids []string, err error) {
	ping := client.Call{Target: e.Call.Target, TargetType: e.Call.TargetType, Delimiter: e.Call.Delimiter, Function: "test.ping"}
	for outcome, err := range master.Run(ctx, ping, e.Rollout) {
		if err != nil {
			return nil, err
		}
		if outcome.Status == pb.OutcomeStatus_OUTCOME_STATUS_RETURNED {
			ids = append(ids, outcome.ID)
		}
	}
	if len(ids) == 0 {
		return nil, errors.New("none of the minions that match is connected, so --subset has none to choose from")
	}
	return ids, nil
}

func (a *app) exec(ctx context.Context, master *client.Client, e *Exec) error {
	var (
		jids     []string
		tally    tally
		progress = a.showProgress(e.progress)
		all      = value.NewMap()
		// A large fleet's results share their writes. The wrapper hides a file's Sync.
		out = &zapcore.BufferedWriteSyncer{WS: zapcore.AddSync(struct{ io.Writer }{a.printing.to}), FlushInterval: outputDelay}
	)
	defer func() { _ = out.Stop() }()
	e.Rollout.OnStart = func(job *client.Job) {
		progress.clear()
		_ = out.Sync() // An error stays for the next write.
		job.OnProgress = func(news *pb.Progress) {
			_ = out.Sync()
			progress.show(news)
		}
		if jids = append(jids, job.JID); e.showJID || e.verbose {
			a.say("jid: %s", job.JID)
		}
		if e.Rollout.Batch != "" {
			a.say("Executing run on %s", value.Repr(value.Strings(job.Minions)))
		}
	}
	for outcome, err := range master.Run(ctx, e.Call, e.Rollout) {
		progress.clear()
		if ctx.Err() != nil && len(jids) > 0 {
			return interrupted(jids[len(jids)-1], e.Rollout.Batch != "")
		}
		if err != nil {
			return err
		}
		if tally.add(outcome); e.hideTimeout && outcome.Status != pb.OutcomeStatus_OUTCOME_STATUS_RETURNED {
			continue
		}
		if all.Set(outcome.ID, outcome.Result()); !e.Static {
			if err := a.printing.printer.Print(out, all); err != nil {
				return err
			}
			all = value.NewMap()
		}
	}
	if err := out.Sync(); err != nil {
		return err
	}
	if e.Static {
		if err := a.printing.print(all); err != nil {
			return err
		}
	}
	return a.conclude(tally, e)
}

func interrupted(jid string, rolling bool) error {
	rest := ""
	if rolling {
		rest = ", and no further batch starts"
	}
	return exit(exitInterrupted, "Interrupted. Job %[1]s goes on%[2]s. To see its results or end it:\n  natron run jobs.lookup_jid %[1]s\n  natron run jobs.kill %[1]s", jid, rest)
}
