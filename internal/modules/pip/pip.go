// Package pip manages Python packages and virtual environments, with the host's own Python.
package pip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/modules/cmd"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions and states.
func Module() execution.Module {
	const (
		ignored = "use_vt use_wheel log mirrors build download_cache allow_all_external allow_external allow_unverified " +
			"process_dependency_links no_chown distribute never_download pip_download_cache"
		refused = "no_use_wheel repo download no_install no_download install_options global_options pip_download"
	)
	return execution.Module{
		Functions: []*execution.Function{
			execution.Define("pip.list", "Returns the installed Python packages and their versions.", list),
		},
		States: []*execution.State{
			execution.DefineState("pip.installed", "Keeps Python packages installed.", installed).Ignoring(ignored).Refusing(refused),
			execution.DefineState("pip.removed", "Keeps a Python package uninstalled.", removed).
				Ignoring("log proxy timeout use_vt").Refusing("requirements"),
			execution.DefineState("virtualenv.managed", "Keeps a Python virtual environment, with packages in it.", managed).
				Ignoring(ignored).Refusing(refused + " extra_search_dir"),
		},
	}
}

// python says which pip to run, and how.
type python struct {
	// Environment is a virtual environment's folder, or a pip or python program.
	Environment string      `salt:"bin_env,pip_bin"`
	User        string      `salt:"user,runas"`
	Dir         string      `salt:"cwd"`
	Variables   value.Value `salt:"env_vars"`
}

var errNoPip = errors.New("there is no pip")

func (p python) program() ([]string, error) {
	names := []string{"pip3", "pip"}
	if p.Environment != "" {
		names = []string{p.Environment, filepath.Join(p.Environment, "bin/python")}
	}
	for _, name := range names {
		if path, ok := process.Find(name); ok && strings.HasPrefix(filepath.Base(path), "python") {
			return []string{path, "-m", "pip"}, nil
		} else if ok {
			return []string{path}, nil
		}
	}
	return nil, fmt.Errorf("%w in %s; install python3-pip, or set bin_env to a virtual environment", errNoPip, cmp.Or(p.Environment, "the PATH"))
}

// run takes settings as NAME=VALUE entries, which unlike arguments can hold an index's password.
func (p python) run(ctx context.Context, settings []string, args ...string) (string, error) {
	argv, err := p.program()
	if err != nil {
		return "", err
	}
	own, err := cmd.Variables(p.Variables)
	if err != nil {
		return "", err
	}
	env := slices.Concat([]string{"PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_NO_INPUT=1", "LC_ALL=C.UTF-8"}, settings, own)
	return process.Command{Argv: append(argv, args...), Env: env, User: p.User, Dir: p.Dir}.Output(ctx)
}

// canonical spells a name as PEP 503 does.
func canonical(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '-' || r == '_' || r == '.' }), "-")
}

type distribution struct{ name, version string }

func (d distribution) String() string { return d.name + "==" + d.version }

// distributions returns what is installed, by canonical name.
func (p python) distributions(ctx context.Context, args ...string) (map[string]distribution, error) {
	output, err := p.run(ctx, []string{"PYTHONDONTWRITEBYTECODE=1"}, append([]string{"list", "--format=freeze"}, args...)...)
	found := map[string]distribution{}
	for _, line := range strings.Fields(output) {
		if name, version, ok := strings.Cut(line, "=="); ok {
			found[canonical(name)] = distribution{name, version}
		}
	}
	return found, err
}

type listParameters struct {
	Prefix string `salt:"prefix"`
	python
}

func list(ctx context.Context, _ *execution.Host, p listParameters) (value.Value, error) {
	have, err := p.distributions(ctx)
	versions := value.NewMap()
	for _, name := range slices.Sorted(maps.Keys(have)) {
		if strings.HasPrefix(name, canonical(p.Prefix)) {
			versions.Set(have[name].name, value.String(have[name].version))
		}
	}
	return versions, err
}

type removeParameters struct {
	Name string `salt:"name"`
	python
}

func removed(ctx context.Context, host *execution.Host, p removeParameters) (execution.Outcome, error) {
	have, err := p.distributions(ctx)
	if errors.Is(err, errNoPip) && host.Test {
		err = nil
	}
	found, ok := have[canonical(p.Name)]
	if err != nil || !ok {
		return execution.Outcome{Comment: "Package is not installed."}, err
	}
	changes := value.NewMap()
	changes.Set(p.Name, value.String("Removed"))
	if host.Test {
		return execution.Outcome{Changes: changes, Comment: "Package " + p.Name + " is set to be removed"}, nil
	}
	if _, err := p.run(ctx, nil, "uninstall", "--yes", found.name); err != nil {
		return execution.Outcome{}, err
	}
	return execution.Outcome{Changes: changes, Comment: "Package was successfully removed."}, nil
}
