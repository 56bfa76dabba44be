package conformance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/call"
	"github.com/natron-fleet/natron/internal/mastertest"
	"github.com/natron-fleet/natron/internal/statecases"
	"github.com/natron-fleet/natron/value"
)

// checkStateCase runs a case twice: with `call --local`, and through a master that holds its grains.
func checkStateCase(ctx context.Context, dir string) error {
	c, err := statecases.Load(dir)
	if err != nil {
		return err
	}
	defer syscall.Umask(syscall.Umask(0o022))
	if err := c.Check(ctx, statecases.Local(call.Main)); err != nil {
		return fmt.Errorf("with call --local: %w", err)
	}
	scratch, err := os.MkdirTemp("", "natron-case-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := checkThroughMaster(ctx, c, scratch); err != nil {
		return fmt.Errorf("through a master: %w", err)
	}
	return nil
}

func checkThroughMaster(ctx context.Context, c statecases.Case, scratch string) error {
	options := value.NewMap()
	options.Branch("file_roots").Set("base", value.Strings([]string{c.States}))
	options.Branch("pillar_roots").Set("base", value.Strings([]string{c.Pillar}))
	// The cases compare the causes of errors, which a master keeps from its minions by default.
	options.Set("pillar_safe_render_error", value.Bool(false))
	if err := os.WriteFile(filepath.Join(scratch, "master"), value.EncodeYAML(options), 0o600); err != nil {
		return err
	}
	master, err := mastertest.Open(scratch)
	if err != nil {
		return err
	}
	defer master.Close()
	minion := mastertest.NewMinion(c.ID)
	minion.Key.Grains = value.MapToProto(c.Grains)
	minion.Options.Set("grains", c.Grains)
	stop, err := master.Join(ctx, minion, filepath.Join(scratch, "minion-host"))
	if err != nil {
		return err
	}
	defer stop()
	return c.Check(ctx, func(ctx context.Context, c statecases.Case, function string, words []string) (value.Value, int, error) {
		run := client.Call{Target: c.ID, Function: function}
		run.Args, run.Kwargs = value.ParseArguments(words, nil)
		job, err := master.Client.Start(ctx, run)
		if err != nil {
			return nil, 0, err
		}
		defer job.Close()
		for outcome, err := range job.Outcomes(ctx, time.Minute) {
			return outcome.Value, outcome.Retcode, err
		}
		return nil, 0, errors.New("the job had no outcome")
	})
}
