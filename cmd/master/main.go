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
  natron-master [-c DIR] [-l LEVEL]   run the master; it needs no configuration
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
		return master.Run(ctx, master.Config{Settings: configured, Drivers: drivers(), Minion: embedded.Minion, Log: log})
	}))
}
