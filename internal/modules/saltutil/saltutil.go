// Package saltutil answers Salt's housekeeping calls. Every job reads its pillar and files afresh, so
// only grains, the schedule and the mine need a refresh; and there is no Python, so there is nothing to sync.
package saltutil

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/execution/bell"
	"github.com/natron-fleet/natron/value"
)

func kinds() []string {
	return strings.Fields(`beacons clouds engines executors grains log_handlers matchers modules output proxymodules
		renderers returners sdb serializers states thorium utils`)
}

// Module lists the package's functions and states.
func Module() execution.Module {
	module := execution.Module{Functions: []*execution.Function{
		execution.Define("saltutil.refresh_grains", "Reads the custom grains again, tells the master, and refreshes the pillar.", refreshGrains),
		execution.Define("saltutil.refresh_pillar", "Reads the pillar again, takes up its schedule, and updates the mine.", refreshPillar),
		execution.Define("saltutil.pillar_refresh", "Is saltutil.refresh_pillar.", refreshPillar),
		execution.Define("saltutil.clear_cache", "Removes the files that the minion has fetched.", clearCache),
		execution.Define("saltutil.runner", "Calls mine.get, and refuses other runners.", runner),
	}}
	module.Functions = append(module.Functions, jobFunctions()...)
	for _, kind := range []string{"modules", "matchers"} {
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

func refreshGrains(ctx context.Context, host *execution.Host, p struct{ execution.Rest }) (value.Value, error) {
	if err := host.RefreshGrains(ctx); err != nil {
		return nil, err
	}
	if wanted, ok := p.Kwargs.Get("refresh_pillar"); !ok || value.Truthy(wanted) {
		// The grains are refreshed, whatever is wrong with the pillar.
		if _, err := refreshPillar(ctx, host, p); err != nil {
			host.Log.Warn("the pillar was not refreshed", zap.Error(err))
		}
	}
	return value.Bool(true), nil
}

func refreshPillar(ctx context.Context, host *execution.Host, _ struct{ execution.Rest }) (value.Value, error) {
	if err := host.RefreshPillar(ctx); err != nil || host.Test {
		return value.Bool(true), err
	}
	if host.Routines != nil {
		return value.Bool(true), host.Routines.UpdateMine(ctx)
	} else if host.Master != nil {
		bell.Ring(host.DataDir)
	}
	return value.Bool(true), nil
}

func clearCache(_ context.Context, host *execution.Host, _ struct{}) (value.Value, error) {
	if host.DataDir == "" {
		return nil, errors.New("only a minion has a cache")
	}
	return value.Bool(true), os.RemoveAll(filepath.Join(host.DataDir, "cache"))
}

// runner serves pillar templates, in which Salt's mine.get needs the runner of that name.
func runner(ctx context.Context, host *execution.Host, p struct {
	Name   string      `salt:"name"`
	Arg    value.Entry `salt:"arg"`
	Kwarg  *value.Map  `salt:"kwarg"`
	Unused string      `salt:"saltenv"`
	execution.Rest
}) (value.Value, error) {
	if p.Name != "mine.get" {
		return nil, fmt.Errorf("the runner %q cannot be called from here, only mine.get; use `natron run`", p.Name)
	}
	args := value.NewList()
	for _, arg := range p.Arg.Items() {
		args.AppendEntry(arg)
	}
	result, err := host.Call(ctx, p.Name, args, value.Merge(p.Kwarg, p.Kwargs))
	return result.Value, err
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
		if _, err := refreshGrains(ctx, host, struct{ execution.Rest }{}); err != nil {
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
