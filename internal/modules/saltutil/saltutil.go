// Package saltutil answers Salt's housekeeping calls. Every job reads its pillar and files
// afresh, so only grains need a refresh; and there is no Python, so there is nothing to sync.
package saltutil

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

func kinds() []string {
	return strings.Fields(`beacons clouds engines executors grains log_handlers matchers modules output proxymodules
		renderers returners sdb serializers states thorium utils`)
}

// Module lists the package's functions and states.
func Module() execution.Module {
	module := execution.Module{Functions: []execution.Function{
		execution.Define("saltutil.refresh_grains", "Reads the custom grains again, and tells the master.", refreshGrains),
	}}
	module.Functions = append(module.Functions, jobFunctions()...)
	for _, kind := range []string{"pillar", "modules", "matchers"} {
		module.Functions = append(module.Functions, execution.Define("saltutil.refresh_"+kind, "Succeeds, since every job starts afresh.", refresh))
	}
	for _, kind := range append(kinds(), "all") {
		name, doc := "saltutil.sync_"+kind, "Succeeds, since there is nothing to sync."
		if len(needed(kind)) > 0 {
			doc = "Fails if the state tree holds Python in " + strings.Join(needed(kind), ", ") + "."
		}
		module.Functions = append(module.Functions, execution.Define(name, doc, func(ctx context.Context, host *execution.Host, p syncing) (value.Value, error) {
			return nothingSynced(kind), p.sync(ctx, host, kind)
		}))
		module.States = append(module.States, execution.DefineState(name, doc, func(ctx context.Context, host *execution.Host, p struct {
			Name string `salt:"name"`
			syncing
		}) (execution.Outcome, error) {
			return execution.Outcome{Comment: "No updates to sync"}, p.sync(ctx, host, kind)
		}))
	}
	return module
}

func refresh(context.Context, *execution.Host, struct{ execution.Rest }) (value.Value, error) {
	return value.Bool(true), nil
}

func refreshGrains(ctx context.Context, host *execution.Host, _ struct{ execution.Rest }) (value.Value, error) {
	return value.Bool(true), host.RefreshGrains(ctx)
}

func nothingSynced(kind string) value.Value {
	if kind != "all" {
		return value.NewList()
	}
	all := value.NewMap()
	for _, kind := range kinds() {
		all.Set(kind, value.NewList())
	}
	return all
}

// needed returns the folders of a sync whose code states would rely on.
func needed(kind string) []string {
	return slices.DeleteFunc([]string{"_modules", "_states", "_grains"}, func(folder string) bool { return kind != "all" && folder != "_"+kind })
}

type syncing struct {
	Envs []string `salt:"saltenv"`
	execution.Rest
}

func (s syncing) sync(ctx context.Context, host *execution.Host, kind string) error {
	if kind == "all" || kind == "grains" {
		if err := host.RefreshGrains(ctx); err != nil {
			return err
		}
	}
	return s.refusePython(ctx, host, kind)
}

func (s syncing) refusePython(ctx context.Context, host *execution.Host, kind string) error {
	envs := strings.FieldsFunc(strings.Join(s.Envs, ","), func(r rune) bool { return r == ',' })
	if len(envs) == 0 {
		var err error
		if envs, err = host.Files.Environments(ctx); err != nil {
			return err
		}
	}
	var found []string
	for _, env := range envs {
		for _, folder := range needed(kind) {
			files, err := host.Files.List(ctx, env, folder)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			for _, file := range files {
				if slices.Contains([]string{".py", ".pyx", ".zip"}, path.Ext(file.Path)) {
					found = append(found, env+":"+file.Path)
				}
			}
		}
	}
	if len(found) > 0 {
		return fmt.Errorf("the minion cannot run Python, so it cannot load %s; use built-in functions, or scripts run by cmd.script, and remove these files", strings.Join(found, ", "))
	}
	return nil
}
