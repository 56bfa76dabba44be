package user

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/value"
)

// plan is the commands that bring an account or a group into line, and what they change.
type plan struct {
	commands []process.Command
	changes  *value.Map
}

func newPlan() *plan { return &plan{changes: value.NewMap()} }

// add adds a command, unless it has no flags and so nothing to do.
func (p *plan) add(program string, flags []string, name string) {
	if len(flags) > 0 {
		p.commands = append(p.commands, process.Command{Argv: slices.Concat([]string{program}, flags, []string{name})})
	}
}

func (p *plan) run(ctx context.Context) error {
	for _, command := range p.commands {
		if _, err := command.Output(ctx); errors.Is(err, exec.ErrNotFound) {
			return fmt.Errorf("%w; install the package shadow, also called passwd or shadow-utils", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// carryOut runs the plan, unless this is a dry run.
func (p *plan) carryOut(ctx context.Context, host *execution.Host, would, did string) (execution.Outcome, error) {
	if host.Test {
		return execution.Outcome{Changes: p.changes, Comment: would}, nil
	}
	if err := p.run(ctx); err != nil {
		return execution.Outcome{}, err
	}
	return execution.Outcome{Changes: p.changes, Comment: did}, nil
}

// flags is a tool's options.
type flags []string

func (f *flags) when(wanted bool, words ...string) {
	if wanted {
		*f = append(*f, words...)
	}
}
