// Package jobhost builds the execution.Host of one job, for the minion's daemon and for `call`.
package jobhost

import (
	"cmp"
	"context"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/fileserver"
	"github.com/natron-fleet/natron/internal/grains"
	"github.com/natron-fleet/natron/internal/pillar"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
)

// Sources is where one job's files and pillar come from. The zero value means the minion's own
// file_roots and pillar_roots, and no master.
type Sources struct {
	Files execution.Files
	// Pillar returns the pillar of a pillarenv, where empty means the configured one. The job may change
	// the result. If Pillar is nil, Master's is used.
	Pillar func(ctx context.Context, env string) (*value.Map, error)
	Master execution.Master
	// Grains, if set, reads the custom grains afresh.
	Grains func(ctx context.Context) (*value.Map, error)
	// Options are the master's settings for states, which go over the minion's.
	Options *value.Map
}

// GrainsInFiles returns the custom grains that a configuration folder holds now.
func GrainsInFiles(dir string) (*value.Map, error) {
	configured, err := settings.LoadMinion(dir)
	return configured.Grains, err
}

// New returns the Host of one job. It reads little until the job asks. Jobs may share a table, which
// then keeps their parsed templates.
func New(configured settings.Minion, table *execution.Table, log *zap.Logger, from Sources) (*execution.Host, error) {
	loadGrains, err := grains.Load(configured)
	if err != nil {
		return nil, err
	}
	host := &execution.Host{
		ID: configured.ID, ConfigDir: configured.Dir, DataDir: configured.DataDir(), Options: value.Merge(configured.Options, from.Options),
		Grains: func() *value.Map { return loadGrains() },
		Files:  from.Files, PillarOf: from.Pillar, Master: from.Master,
		Table: table, Render: render.Template, Log: log, Env: cmp.Or(configured.SaltEnv, "base"), Memo: &execution.Memo{},
	}
	if from.Grains != nil {
		host.ReloadGrains = func(ctx context.Context) error {
			custom, err := from.Grains(ctx)
			if err != nil {
				return err
			}
			fresh := configured
			fresh.Grains = custom
			loadGrains, err = grains.Load(fresh)
			return err
		}
	}
	if host.Files == nil {
		roots := fileserver.NewRoots(configured.FileRoots)
		if err := roots.Ignore(configured.Options); err != nil {
			return nil, err
		}
		host.Files = roots.Snapshot()
	}
	if host.PillarOf == nil && from.Master != nil {
		host.PillarOf = from.Master.Pillar
	} else if host.PillarOf == nil {
		host.PillarOf = func(ctx context.Context, env string) (*value.Map, error) {
			files := fileserver.NewRoots(configured.PillarRoots).Snapshot()
			source := pillar.Source{Files: files, Table: table, Options: configured.Options, Local: true}
			return pillar.Compile(ctx, source, pillar.Minion{ID: host.ID, Env: env, Reported: host.Grains()})
		}
	}
	var loaded *value.Map
	host.ReloadPillar = func(ctx context.Context) error {
		fresh, err := host.PillarOf(ctx, "")
		if err == nil {
			loaded = fresh
		}
		return err
	}
	host.Pillar = func(ctx context.Context) (*value.Map, error) {
		var err error
		if loaded == nil {
			err = host.ReloadPillar(ctx)
		}
		return loaded, err
	}
	return host, nil
}
