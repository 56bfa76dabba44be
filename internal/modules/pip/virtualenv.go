package pip

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/value"
)

type environment struct {
	installation
	Maker          string `salt:"venv_bin"`
	Python         string `salt:"python"`
	SystemPackages bool   `salt:"system_site_packages"`
	Clear          bool   `salt:"clear"`
	Prompt         string `salt:"prompt"`
}

// command uses virtualenv where there is one, and otherwise Python's own venv.
func (e environment) command() process.Command {
	argv := []string{cmp.Or(e.Python, "python3"), "-m", "venv"}
	if _, found := process.Find("virtualenv"); found || e.Maker != "" {
		if argv = []string{cmp.Or(e.Maker, "virtualenv")}; e.Python != "" {
			argv = append(argv, "--python="+e.Python)
		}
	}
	if e.SystemPackages {
		argv = append(argv, "--system-site-packages")
	}
	if e.Clear {
		argv = append(argv, "--clear")
	}
	if e.Prompt != "" {
		argv = append(argv, "--prompt="+e.Prompt)
	}
	return process.Command{Argv: append(argv, e.Name), User: e.User}
}

func managed(ctx context.Context, host *execution.Host, e environment) (execution.Outcome, error) {
	if !filepath.IsAbs(e.Name) {
		return execution.Outcome{}, errors.New("name must be the absolute path of the environment")
	}
	e.Environment = e.Name
	outcome := execution.Outcome{Changes: value.NewMap(), Comment: "Virtualenv " + e.Name + " is already created"}
	// The script that activates it is written last, so an environment without one was left half made.
	if _, err := os.Stat(filepath.Join(e.Name, "bin/activate")); err != nil || e.Clear {
		outcome.Changes.Set("new", value.String(e.Name))
		if host.Test {
			outcome.Comment = "Virtualenv " + e.Name + " is set to be created"
			return outcome, nil
		}
		if _, err := e.command().Output(ctx); err != nil {
			return execution.Outcome{}, err
		}
		outcome.Comment = "Created new virtualenv"
	}
	if len(e.Packages)+len(e.Requirements)+len(e.Editable) == 0 {
		return outcome, nil
	}
	packages, err := e.ensure(ctx, host)
	if err != nil {
		packages = execution.Outcome{Comment: err.Error(), Failed: true}
	}
	if packages.Changes.Len() > 0 {
		outcome.Changes.Set("packages", packages.Changes)
	}
	outcome.Comment, outcome.Failed = outcome.Comment+"\n"+packages.Comment, packages.Failed
	return outcome, nil
}
