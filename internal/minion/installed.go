package minion

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/nats-io/nkeys"
	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/fileserver"
	"github.com/natron-fleet/natron/internal/install"
	"github.com/natron-fleet/natron/internal/jobhost"
	"github.com/natron-fleet/natron/internal/modules"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
)

// installed reads the key and CA that a deploy left in the minion's data folder.
func installed(configured settings.Minion, table *execution.Table, log *zap.Logger) (Config, error) {
	config := Config{Settings: configured, Table: table, Log: log, Retire: func() (func(), error) { return install.Retire(configured.Dir) }}
	config.ReadGrains = func() (*value.Map, error) { return jobhost.GrainsInFiles(configured.Dir) }
	seed, err := os.ReadFile(filepath.Join(configured.DataDir(), install.KeyFile))
	if err != nil {
		return config, fmt.Errorf("this minion has no key; deploy it with `natron cloud`: %w", err)
	}
	if config.Key, err = nkeys.ParseDecoratedUserNKey(seed); err != nil {
		return config, fmt.Errorf("%s in %s: %w", install.KeyFile, configured.DataDir(), err)
	}
	config.CA, err = os.ReadFile(filepath.Join(configured.DataDir(), install.CAFile))
	return config, err
}

// maxCPUs bounds the threads and caches that Go keeps for each CPU. Commands still get every CPU.
const maxCPUs = 4

// RunInstalled runs the minion that a deploy installed.
func RunInstalled(ctx context.Context, configured settings.Minion, log *zap.Logger) error {
	if runtime.GOMAXPROCS(0) > maxCPUs {
		runtime.GOMAXPROCS(maxCPUs)
	}
	for _, warning := range configured.Warnings {
		log.Warn(warning)
	}
	config, err := installed(configured, modules.All(), log)
	if err != nil {
		return err
	}
	release, err := install.Lock(configured.DataDir())
	if err != nil {
		return err
	}
	defer release()
	return Run(ctx, config)
}

// Dial connects with the installed minion's key, beside the running minion and taking none of its
// jobs. It returns the Host for one job that was started on this machine.
func Dial(ctx context.Context, configured settings.Minion, table *execution.Table, log *zap.Logger) (host *execution.Host, hangUp func(), err error) {
	config, err := installed(configured, table, log)
	if err != nil {
		return nil, nil, err
	}
	l, err := newLink(config)
	if err != nil {
		return nil, nil, err
	}
	var failures []error
	for _, address := range configured.Masters {
		conn, _, err := l.connect(ctx, address)
		if err != nil {
			failures = append(failures, fmt.Errorf("cannot reach the master at %s: %s", address, explain(err)))
			continue
		}
		m := &master{link: l}
		if host, err = m.host(fileserver.NewCache(configured.DataDir()), log); err != nil {
			conn.Close()
			return nil, nil, err
		}
		return host, func() {
			m.close(ctx)
			conn.Close()
		}, nil
	}
	return nil, nil, errors.Join(failures...)
}
