// Package jobhost builds the execution.Host of one job, for the minion's daemon and for `call`.
package jobhost

import (
	"cmp"
	"context"
	"net"
	"sync"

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
}

// New returns the Host of one job. It reads nothing until the job asks. Jobs may share a table, which
// then keeps their parsed templates.
func New(configured settings.Minion, table *execution.Table, log *zap.Logger, from Sources) *execution.Host {
	host := &execution.Host{
		ID: configured.ID, ConfigDir: configured.Dir, DataDir: configured.DataDir(), Options: configured.Options,
		Grains: sync.OnceValue(func() *value.Map { return Grains(configured) }),
		Files:  from.Files, PillarOf: from.Pillar, Master: from.Master,
		Table: table, Render: render.Template, Log: log, Env: cmp.Or(configured.SaltEnv, "base"), Memo: &execution.Memo{},
	}
	if host.Files == nil {
		host.Files = fileserver.NewRoots(configured.FileRoots).Snapshot()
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
	host.Pillar = func(ctx context.Context) (*value.Map, error) {
		if loaded != nil {
			return loaded, nil
		}
		fresh, err := host.PillarOf(ctx, "")
		if err == nil {
			loaded = fresh
		}
		return fresh, err
	}
	return host
}

// Grains lays the configured grains over the core ones. Only the id cannot be replaced.
func Grains(configured settings.Minion) *value.Map {
	all := grains.Core()
	if len(configured.Masters) > 0 {
		host, _, _ := net.SplitHostPort(configured.Masters[0])
		all.Set("master", value.String(host))
	}
	all = value.Merge(all, configured.Grains)
	all.Set("id", value.String(configured.ID))
	return all
}
