package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/natron-fleet/natron/internal/reactor/reaction"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
	"github.com/natron-fleet/natron/value/plaintext"
)

// checkReactor returns the reactor's files: absolute paths, or names in the state tree.
func (e *Exam) checkReactor(ctx context.Context, master settings.Master) (files map[string]bool) {
	rules, err := reaction.Check(ctx, master, e.findReaction)
	e.AddError(Error, Reactor, master.Options.Pos("reactor"), err)
	files = map[string]bool{}
	for _, rule := range rules {
		for _, name := range rule.Found {
			files[name] = true
		}
		for _, problem := range rule.Problems {
			// Each file's syntax is checked along with the trees.
			if _, rendering := errors.AsType[*render.Error](problem); !rendering {
				pos, message := splitPosition(problem.Error())
				pos.File = locate(pos.File, master.FileRoots)
				e.Add(Error, Reactor, pos, "%s", message)
			}
		}
	}
	return files
}

func (e *Exam) findReaction(client reaction.Client, function string) error {
	table := e.minion
	switch client {
	case reaction.Runner:
		table = e.runners
	case reaction.Wheel:
		table = e.wheels
	case reaction.Local, reaction.Caller:
	}
	if _, err := table.Function(function); err != nil {
		return fmt.Errorf("the %s function %w", client, err)
	}
	return nil
}

// locate returns the path of a name in a tree, looking in base first.
func locate(name string, roots map[string][]string) string {
	if name == "" || strings.HasPrefix(name, "/") {
		return name
	}
	for _, env := range environmentsOf(roots) {
		for _, root := range roots[env] {
			if _, err := os.Stat(filepath.Join(root, name)); err == nil {
				return filepath.Join(root, name)
			}
		}
	}
	return name
}

// outsideReaction reads a reactor file that has a path of its own.
func outsideReaction(ctx context.Context, options *value.Map, path string) *file {
	f := &file{name: path, path: path, rendered: true}
	text, err := plaintext.ReadFile(path)
	if f.unreadable = err; err == nil {
		f.parse(ctx, options, text, true)
	}
	return f
}
