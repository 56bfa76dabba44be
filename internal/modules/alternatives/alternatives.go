// Package alternatives chooses among programs that share a name, with update-alternatives.
package alternatives

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions and states.
func Module() execution.Module {
	return execution.Module{
		Functions: []*execution.Function{
			execution.Define("alternatives.show_current", "Returns the path that a name leads to, or False.", showCurrent),
		},
		States: []*execution.State{
			execution.DefineState("alternatives.install", "Keeps a path among the alternatives for a name.", install),
			execution.DefineState("alternatives.set", "Keeps a name leading to one of its alternatives.", set),
			execution.DefineState("alternatives.remove", "Keeps a path out of the alternatives for a name.", remove),
		},
	}
}

type alternative struct {
	Name string `salt:"name"`
	Path string `salt:"path"`
}

func (a alternative) current() string {
	path, _ := os.Readlink("/etc/alternatives/" + a.Name) // an unknown name leads nowhere
	return path
}

// priority is empty if the path is not registered. Debian and Red Hat both print "PATH - ... priority N".
func (a alternative) priority(ctx context.Context) (string, error) {
	if !filepath.IsAbs(a.Path) {
		return "", errors.New("path must be absolute")
	}
	output, err := process.Output(ctx, "update-alternatives", "--display", a.Name)
	if _, unknown := errors.AsType[*process.ExitError](err); unknown {
		return "", nil
	}
	for line := range strings.Lines(output) {
		if words := strings.Fields(line); strings.HasPrefix(line, a.Path+" - ") {
			return words[len(words)-1], nil
		}
	}
	return "", err
}

// change takes what the comment says of the alternative, such as "set to path /usr/bin/vim".
func (a alternative) change(ctx context.Context, host *execution.Host, done string, args ...string) (execution.Outcome, error) {
	changes := value.NewMap()
	changes.Set("name", value.String(a.Name))
	changes.Set("path", value.String(a.Path))
	if host.Test {
		return execution.Outcome{Changes: changes, Comment: "Alternative for " + a.Name + " will be " + done}, nil
	}
	if _, err := process.Output(ctx, append([]string{"update-alternatives"}, args...)...); err != nil {
		return execution.Outcome{}, err
	}
	return execution.Outcome{Changes: changes, Comment: "Alternative for " + a.Name + " " + done}, nil
}

type installParameters struct {
	alternative
	Link     string `salt:"link"`
	Priority string `salt:"priority"`
}

func install(ctx context.Context, host *execution.Host, p installParameters) (execution.Outcome, error) {
	if p.Link == "" || p.Priority == "" {
		return execution.Outcome{}, errors.New("needs link, path and priority")
	}
	priority, err := p.priority(ctx)
	if _, linkErr := os.Lstat(p.Link); err != nil || priority == p.Priority && linkErr == nil {
		return execution.Outcome{Comment: fmt.Sprintf("Alternative %s for %s is already registered", p.Path, p.Name)}, err
	}
	return p.change(ctx, host, "registered with priority "+p.Priority, "--install", p.Link, p.Name, p.Path, p.Priority)
}

func set(ctx context.Context, host *execution.Host, a alternative) (execution.Outcome, error) {
	if a.Path == "" {
		return execution.Outcome{}, errors.New("needs path")
	}
	if a.current() == a.Path {
		return execution.Outcome{Comment: fmt.Sprintf("Alternative for %s already set to %s", a.Name, a.Path)}, nil
	}
	return a.change(ctx, host, "set to path "+a.Path, "--set", a.Name, a.Path)
}

func remove(ctx context.Context, host *execution.Host, a alternative) (execution.Outcome, error) {
	if priority, err := a.priority(ctx); err != nil || priority == "" {
		return execution.Outcome{Comment: fmt.Sprintf("Alternative %s for %s doesn't exist", a.Path, a.Name)}, err
	}
	return a.change(ctx, host, "removed", "--remove", a.Name, a.Path)
}

func showCurrent(_ context.Context, _ *execution.Host, a alternative) (value.Value, error) {
	if path := a.current(); path != "" {
		return value.String(path), nil
	}
	return value.Bool(false), nil
}
