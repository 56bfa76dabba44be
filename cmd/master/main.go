// Command natron-master is the daemon: the bus, the keys, the jobs and a cloud worker.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/natron-fleet/natron/arch/compiled"
	"github.com/natron-fleet/natron/cloud/local"
	"github.com/natron-fleet/natron/internal/daemon"
	"github.com/natron-fleet/natron/internal/drivers"
	"github.com/natron-fleet/natron/internal/master"
	"github.com/natron-fleet/natron/internal/settings"
)

const usage = `Run the master of a Natron fleet: the bus, the keys, the jobs and a cloud worker

Usage:
  natron-master [-c DIR] [-l LEVEL]    run the master; it needs no configuration
  natron-master worker                 run only a cloud worker, on a cluster
  natron-master bus-config NODE DIR    print the configuration of a cluster's node, and put its certificate in DIR
  natron-master backup FILE            save the secrets, keys, credentials and machine records, running or not
  natron-master restore FILE           bring them back, into the data folder or onto the cluster in bus_urls
  natron-master confirm NAME...        go on with unfinished operations that a restore has held
  natron-master drop NAME...           give them up
`

func main() {
	local.RunIfReexecuted()
	go fitCollector()
	var restore master.RestoreOptions
	restoreFlags := func(flags *pflag.FlagSet) {
		flags.BoolVar(&restore.Replace, "replace", false, "let restore take the place of an installation")
		flags.BoolVar(&restore.SecretsOnly, "secrets-only", false, "let restore ready this host for a cluster, and leave the cluster alone")
	}
	os.Exit(daemon.Main("natron-master", usage, os.Args[1:], func(ctx context.Context, d daemon.Daemon) error {
		configured, err := settings.LoadMaster(d.ConfigDir)
		if err != nil {
			return err
		}
		log, err := d.Logger(configured.LogLevel)
		if err != nil {
			return err
		}
		minions := compiled.Open(compiled.OwnSource(), filepath.Join(configured.DataDir(), minionsFolder), log)
		defer minions.Close()
		config := master.Config{Settings: configured, Drivers: drivers.All(), Minion: embeddedOr(minions), Ready: tellSystemd(log), Log: log}
		return run(ctx, d, config, restore)
	}, restoreFlags))
}

func run(ctx context.Context, d daemon.Daemon, config master.Config, restore master.RestoreOptions) error {
	if restore != (master.RestoreOptions{}) && (len(d.Words) == 0 || d.Words[0] != "restore") {
		return fmt.Errorf("--replace and --secrets-only belong to restore; %w", daemon.ErrUsage)
	}
	if len(d.Words) == 0 {
		return master.Run(ctx, config)
	}
	switch d.Words[0] {
	case "worker":
		if err := d.Expect(); err != nil {
			return err
		}
		config.WorkerOnly = true
		return master.Run(ctx, config)
	case "bus-config":
		if err := d.Expect("NODE", "DIR"); err != nil {
			return err
		}
		text, err := master.NodeConfig(config.Settings, d.Words[1], d.Words[2])
		if err == nil {
			_, err = os.Stdout.WriteString(text)
		}
		return err
	case "backup":
		if err := d.Expect("FILE"); err != nil {
			return err
		}
		return master.Backup(ctx, config, d.Words[1])
	case "restore":
		if err := d.Expect("FILE"); err != nil {
			return err
		}
		restored, err := master.Restore(ctx, config, d.Words[1], restore)
		if err == nil {
			_, err = fmt.Print(restored)
		}
		return err
	case "confirm", "drop":
		return decideHeld(ctx, d)
	}
	return d.Unknown()
}
