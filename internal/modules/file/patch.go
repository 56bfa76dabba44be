package file

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/internal/source"
)

type patchParameters struct {
	Name string `salt:"name"`
	source.Spec
	source.Template
	Options string `salt:"options"`
	Strip   *uint  `salt:"strip"`
}

func patch(ctx context.Context, host *execution.Host, p patchParameters) (execution.Outcome, error) {
	path, has, err := inspect(p.Name, true)
	switch {
	case err != nil:
		return execution.Outcome{}, err
	case !has.Exists() && isPromised(host, path):
		return pendingEdit(path)
	case !has.Exists():
		return execution.Outcome{}, fmt.Errorf("%s does not exist", path)
	}
	found, err := p.Find(ctx, host)
	if err != nil {
		return execution.Outcome{}, err
	}
	text, err := p.Render(ctx, found, nil)
	if err != nil {
		return execution.Outcome{}, err
	}
	arguments := append(strings.Fields(p.Options), "--force", "--no-backup-if-mismatch", "--reject-file=-")
	if p.Strip != nil {
		arguments = append(arguments, "-p"+strconv.FormatUint(uint64(*p.Strip), 10))
	}
	if has.IsDir() {
		arguments = append(arguments, "--directory")
	}
	run := func(more ...string) (string, error) {
		return process.Command{Argv: slices.Concat([]string{"patch"}, more, arguments, []string{path}), Stdin: text}.Output(ctx)
	}
	// Without fuzz, or a patch that only removes lines would seem to be applied from the start.
	if _, err := run("--dry-run", "--reverse", "--fuzz=0"); err == nil {
		return unchanged("Patch was already applied")
	} else if _, refused := errors.AsType[*process.ExitError](err); !refused {
		return execution.Outcome{}, err
	}
	said, err := run("--dry-run")
	if err != nil {
		if _, reverseErr := run("--dry-run", "--reverse"); reverseErr == nil {
			return unchanged("Patch was already applied")
		}
		return execution.Outcome{}, fmt.Errorf("patch would not apply cleanly, no changes made: %w", err)
	}
	return change(host, oneChange("stdout", strings.ReplaceAll(strings.TrimSpace(said), "checking file", "patching file")), "The patch would be applied", "Patch successfully applied", func() error {
		_, err := run()
		return err
	})
}
