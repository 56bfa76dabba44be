package minion

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/fileserver"
	"github.com/natron-fleet/natron/internal/install"
	"github.com/natron-fleet/natron/internal/jobhost"
	"github.com/natron-fleet/natron/internal/modules"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
	"github.com/natron-fleet/natron/value/plaintext"
)

// installed reads the key and CA that a deploy, a join or the minion itself left in its data folder.
func installed(configured settings.Minion, table *execution.Table, log *zap.Logger) (config Config, err error) {
	config = Config{Settings: withNotedID(configured), Table: table, Log: log, Retire: func() (func(), error) { return install.Retire(configured.Dir) }}
	config.ReadGrains = func() (*value.Map, error) { return jobhost.GrainsInFiles(configured.Dir) }
	if config.Key, err = readKey(filepath.Join(configured.DataDir(), install.KeyFile)); errors.Is(err, fs.ErrNotExist) {
		return config, fmt.Errorf("this minion has no key: start natron-minion, run `natron-minion join`, or deploy it with `natron cloud` (%w)", err)
	} else if err != nil {
		return config, err
	}
	if config.CA, err = os.ReadFile(filepath.Join(configured.DataDir(), install.CAFile)); errors.Is(err, fs.ErrNotExist) {
		return config, fmt.Errorf("this minion has yet to meet a master that it trusts: start natron-minion, or look at its log (%w)", err)
	}
	return config, err
}

func readKey(path string) (nkeys.KeyPair, error) {
	seed, err := plaintext.ReadFile(path)
	if err != nil {
		return nil, err
	}
	key, err := nkeys.ParseDecoratedUserNKey([]byte(seed))
	if err != nil {
		return nil, fmt.Errorf("%s is not a Natron minion's key: %w", path, err)
	}
	return key, nil
}

// RunInstalled runs the minion of a configuration folder. One that has no key yet registers itself.
func RunInstalled(ctx context.Context, configured settings.Minion, log *zap.Logger) error {
	for _, warning := range configured.Warnings {
		log.Warn(warning)
	}
	if len(configured.Masters) == 0 {
		return fmt.Errorf("no master is set: add `master: HOST[:PORT]` to %s, or run `natron-minion join`", filepath.Join(configured.Dir, "minion"))
	}
	release, err := install.Lock(configured.DataDir())
	if err != nil {
		return err
	}
	defer release()
	log = log.WithOptions(zap.Hooks(func(zapcore.Entry) error {
		install.TrimLog()
		return nil
	}))
	self, err := install.FindSelf(configured.Dir, configured.DataDir())
	if err != nil {
		return err
	}
	if err := register(ctx, configured, log); err != nil || ctx.Err() != nil {
		return err
	}
	config, err := installed(configured, modules.All(), log)
	if err != nil {
		return err
	}
	config.Idle, config.Busy, config.Self, config.Stopping = giveMemoryBack, spareCPUs(), &self, ctx.Done()
	return Run(context.WithoutCancel(ctx), config)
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
		if errors.Is(err, nats.ErrAuthorization) {
			failures = append(failures, fmt.Errorf("the master at %s %s", address, notAccepted(config)))
			continue
		} else if err != nil {
			failures = append(failures, fmt.Errorf("cannot reach the master at %s: %s", address, explain(err)))
			continue
		}
		if err := l.checkProtocol(); err != nil {
			conn.Close()
			return nil, nil, err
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
