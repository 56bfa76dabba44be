package minion

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/nats-io/nkeys"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/grains"
	"github.com/natron-fleet/natron/internal/install"
	"github.com/natron-fleet/natron/internal/modules"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
)

// RunInstalled runs the minion whose key and CA a deploy left in its data folder.
func RunInstalled(ctx context.Context, configured settings.Minion, log *zap.Logger) error {
	for _, warning := range configured.Warnings {
		log.Warn(warning)
	}
	seed, err := os.ReadFile(filepath.Join(configured.DataDir(), install.KeyFile))
	if err != nil {
		return fmt.Errorf("this minion has no key; deploy it with `natron cloud`: %w", err)
	}
	key, err := nkeys.ParseDecoratedUserNKey(seed)
	if err != nil {
		return fmt.Errorf("%s in %s: %w", install.KeyFile, configured.DataDir(), err)
	}
	ca, err := os.ReadFile(filepath.Join(configured.DataDir(), install.CAFile))
	if err != nil {
		return err
	}
	release, err := install.Lock(configured.DataDir())
	if err != nil {
		return err
	}
	defer release()
	table := modules.All()
	return Run(ctx, Config{
		ID: configured.ID, Masters: configured.Masters, Key: key, CA: ca, Log: log,
		Host: func() *execution.Host {
			return &execution.Host{ID: configured.ID, Table: table, Grains: sync.OnceValue(func() *value.Map { return grainsOf(configured) })}
		},
		Retire: func() (func(), error) { return install.Retire(configured.Dir) },
	})
}

// grainsOf lays the configured grains over the core ones. Only the id cannot be replaced.
func grainsOf(configured settings.Minion) *value.Map {
	all := grains.Core()
	if len(configured.Masters) > 0 {
		host, _, _ := net.SplitHostPort(configured.Masters[0])
		all.Set("master", value.String(host))
	}
	all = value.Merge(all, configured.Grains)
	all.Set("id", value.String(configured.ID))
	return all
}
