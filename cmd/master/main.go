// Command natron-master is the daemon: the bus, the keys, the jobs and a cloud worker.
package main

import (
	"context"
	"os"

	"github.com/natron-fleet/natron/arch/embedded"
	"github.com/natron-fleet/natron/cloud"
	"github.com/natron-fleet/natron/cloud/digitalocean"
	"github.com/natron-fleet/natron/cloud/ec2"
	"github.com/natron-fleet/natron/cloud/local"
	"github.com/natron-fleet/natron/cloud/saltify"
	"github.com/natron-fleet/natron/cloud/scaleway"
	"github.com/natron-fleet/natron/cloud/vsphere"
	"github.com/natron-fleet/natron/internal/daemon"
	"github.com/natron-fleet/natron/internal/master"
	"github.com/natron-fleet/natron/internal/settings"
)

const usage = `Usage:
  natron-master [-c DIR] [-l LEVEL]    run the master; it needs no configuration
  natron-master worker                 run only a cloud worker, on a cluster
  natron-master bus-config NODE DIR    print the configuration of a cluster's node, and put its certificate in DIR
`

func drivers() []cloud.Kind {
	return []cloud.Kind{
		digitalocean.Kind(),
		ec2.Kind(),
		local.Kind(),
		saltify.Kind(),
		scaleway.Kind(),
		vsphere.Kind(),
	}
}

func main() {
	local.RunIfReexecuted()
	os.Exit(daemon.Main("natron-master", usage, os.Args[1:], func(ctx context.Context, d daemon.Daemon) error {
		configured, err := settings.LoadMaster(d.ConfigDir)
		if err != nil {
			return err
		}
		log, err := d.Logger(configured.LogLevel)
		if err != nil {
			return err
		}
		return run(ctx, d, master.Config{Settings: configured, Drivers: drivers(), Minion: embedded.Minion, Log: log})
	}))
}

func run(ctx context.Context, d daemon.Daemon, config master.Config) error {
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
	}
	return d.Unknown()
}
