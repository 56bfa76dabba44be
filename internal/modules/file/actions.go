package file

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/value"
)

// succeeded turns a state's outcome into True.
func succeeded(_ execution.Outcome, err error) (value.Value, error) { return value.Bool(true), err }

// shownChanges turns an edit's outcome into its diff, or into whether it changed anything.
func shownChanges(show *bool, outcome execution.Outcome) value.Value {
	if !execution.UnlessOff(show) {
		return value.Bool(outcome.Changes.Len() > 0)
	}
	if shown, ok := outcome.Changes.Get("diff"); ok {
		return shown
	}
	return value.String("")
}

type linesParameters struct {
	pathParameter
	execution.Rest
}

// writeLines makes a function that combines a file's text with lines given as arguments.
func writeLines(verb string, combine func(text, lines string) string) func(context.Context, *execution.Host, linesParameters) (value.Value, error) {
	return func(_ context.Context, host *execution.Host, p linesParameters) (value.Value, error) {
		if listed, ok := p.Kwargs.Entry("args"); ok && p.Kwargs.Len() == 1 {
			for _, item := range listed.Items() {
				p.Args = append(p.Args, item.Value)
			}
		} else if p.Kwargs.Len() > 0 {
			return nil, errors.New("write a line that looks like NAME=VALUE as args='NAME=VALUE'")
		}
		var lines strings.Builder
		for _, item := range p.Args {
			lines.WriteString(value.Text(item) + "\n")
		}
		_, err := edit{name: p.Path, missing: create, hide: true}.apply(host, func(text string) (string, error) { return combine(text, lines.String()), nil })
		return value.String(fmt.Sprintf(`%s %d lines to "%s"`, verb, len(p.Args), p.Path)), err
	}
}

func replaceFunction(ctx context.Context, host *execution.Host, p struct {
	pathParameter
	replacement
	DryRun     bool `salt:"dry_run"`
	SearchOnly bool `salt:"search_only"`
}) (value.Value, error) {
	if p.SearchOnly {
		return search(ctx, host, searchParameters{pathParameter: p.pathParameter, Pattern: p.Pattern, Flags: p.Flags, IgnoreMissing: p.IgnoreMissing})
	}
	trial := *host
	trial.Test = host.Test || p.DryRun
	outcome, err := replace(ctx, &trial, replaceParameters{named{p.Path}, p.replacement})
	return shownChanges(p.ShowChanges, outcome), err
}

func lineFunction(ctx context.Context, host *execution.Host, p struct {
	pathParameter
	lineEdit
}) (value.Value, error) {
	outcome, err := line(ctx, host, lineParameters{named: named{p.Path}, lineEdit: p.lineEdit})
	return shownChanges(p.ShowChanges, outcome), err
}

type commentArguments struct {
	pathParameter
	Regex  string      `salt:"regex"`
	Char   string      `salt:"char"`
	Backup value.Entry `salt:"backup"`
}

func toggleFunction(state func(context.Context, *execution.Host, commentParameters) (execution.Outcome, error)) func(context.Context, *execution.Host, commentArguments) (value.Value, error) {
	return func(ctx context.Context, host *execution.Host, p commentArguments) (value.Value, error) {
		outcome, err := state(ctx, host, commentParameters{named{p.Path}, p.Regex, p.Char, p.Backup, true})
		return shownChanges(nil, outcome), err
	}
}

func setMode(_ context.Context, _ *execution.Host, p struct {
	pathParameter
	Mode string `salt:"mode"`
}) (value.Value, error) {
	mode, err := safefile.ParseMode(p.Mode)
	if err != nil {
		return nil, err
	}
	return value.String(mode.String()), wanted{Attributes: safefile.Attributes{Mode: &mode}}.set(p.expanded(), true)
}

type chownParameters struct {
	pathParameter
	owner
}

func chown(follow bool) func(context.Context, *execution.Host, chownParameters) (value.Value, error) {
	return func(_ context.Context, host *execution.Host, p chownParameters) (value.Value, error) {
		want, err := p.with(host, "")
		if err != nil {
			return nil, err
		}
		return value.None{}, want.set(p.expanded(), follow)
	}
}

func chgrp(ctx context.Context, host *execution.Host, p struct {
	pathParameter
	Group string `salt:"group"`
}) (value.Value, error) {
	return chown(true)(ctx, host, chownParameters{p.pathParameter, owner{Group: p.Group}})
}

type folderSettings struct {
	owner
	Mode string `salt:"mode"`
}

func (s folderSettings) makeFolders(host *execution.Host, name string) (value.Value, error) {
	path, pathErr := absolute(name)
	want, err := s.with(host, s.Mode)
	if err = errors.Join(pathErr, err); err != nil {
		return nil, err
	}
	return value.Bool(true), safefile.MakeFolders(path, want.Attributes)
}

func mkdir(_ context.Context, host *execution.Host, p struct {
	Path string `salt:"dir_path"`
	folderSettings
}) (value.Value, error) {
	return p.makeFolders(host, p.Path)
}

func makedirs(_ context.Context, host *execution.Host, p struct {
	pathParameter
	folderSettings
}) (value.Value, error) {
	return p.makeFolders(host, filepath.Dir(p.expanded()))
}

func remove(ctx context.Context, host *execution.Host, p pathParameter) (value.Value, error) {
	outcome, err := absent(ctx, host, named{p.Path})
	return value.Bool(outcome.Changes.Len() > 0), err
}

func touchFunction(ctx context.Context, host *execution.Host, p touchParameters) (value.Value, error) {
	return succeeded(touch(ctx, host, p))
}

func symlinkFunction(ctx context.Context, host *execution.Host, p struct {
	Target string `salt:"src"`
	pathParameter
	Force  bool `salt:"force"`
	Atomic bool `salt:"atomic"`
}) (value.Value, error) {
	if _, has, err := inspect(p.Path, false); err == nil && has.Exists() && has.Target != p.Target && (!has.IsLink() || !p.Force && !p.Atomic) {
		return nil, fmt.Errorf("%s exists; only a link can be replaced, with force=True", p.Path)
	}
	return succeeded(symlink(ctx, host, symlinkParameters{Name: p.Path, Target: p.Target}))
}

type pairParameters struct {
	From string `salt:"src"`
	To   string `salt:"dst"`
}

// resolve returns both paths, and what is at the second.
func (p pairParameters) resolve() (from, to string, has safefile.Info, err error) {
	from, original, sourceErr := inspect(p.From, false)
	to, has, err = inspect(p.To, true)
	if err = errors.Join(sourceErr, err); err == nil && !original.Exists() {
		err = fmt.Errorf("no such file or directory '%s'", from)
	}
	return from, to, has, err
}

func copyFunction(_ context.Context, _ *execution.Host, p struct {
	pairParameters
	Recurse        bool `salt:"recurse"`
	RemoveExisting bool `salt:"remove_existing"`
}) (value.Value, error) {
	from, to, has, err := p.resolve()
	if err != nil {
		return nil, err
	}
	original, err := safefile.Stat(from, true)
	switch {
	case err != nil:
	case (original.IsDir() || has.IsDir()) && !p.Recurse:
		err = errors.New("cannot copy a directory without recurse=True")
	case original.IsDir() && p.RemoveExisting:
		err = makeWay(from, to)
	}
	if err != nil {
		return nil, err
	}
	return value.Bool(true), copyPath(from, to, original.Attributes(), true)
}

// moveFunction moves into a folder that exists, as mv does.
func moveFunction(_ context.Context, _ *execution.Host, p pairParameters) (value.Value, error) {
	from, to, has, err := p.resolve()
	if err != nil {
		return nil, err
	}
	if has.IsDir() {
		to = filepath.Join(to, filepath.Base(from))
		if taken, err := safefile.Stat(to, false); err != nil || taken.Exists() {
			return nil, errors.Join(err, fmt.Errorf("%s exists already", to))
		}
	}
	moved := oneChange("comment", fmt.Sprintf("'%s' moved to '%s'", from, to))
	moved.Set("result", value.Bool(true))
	return moved, move(from, to)
}

func renameFunction(_ context.Context, _ *execution.Host, p pairParameters) (value.Value, error) {
	from, to, _, err := p.resolve()
	if err != nil {
		return nil, err
	}
	return value.Bool(true), safefile.At(from, false, func(original *safefile.Place) error { return safefile.At(to, false, original.MoveTo) })
}
