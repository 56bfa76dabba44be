// Command natron-minion is the agent that runs on each machine.
package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/natron-fleet/natron/internal/call"
	"github.com/natron-fleet/natron/internal/daemon"
	"github.com/natron-fleet/natron/internal/install"
	"github.com/natron-fleet/natron/internal/minion"
	"github.com/natron-fleet/natron/internal/settings"
)

const usage = `Run the jobs of a Natron master on this host

Usage:
  natron-minion [-c DIR] [-l LEVEL]   connect to the master and run its jobs
  natron-minion call FUNCTION [ARG]   run one function on this host (salt-call)
  natron-minion join --master HOST    enrol with a join token, and install the service
  natron-minion diagnose              find out why the master cannot be reached
  natron-minion uninstall             stop the minion and remove it from this host
`

func main() {
	if filepath.Base(os.Args[0]) == "salt-call" {
		os.Exit(call.Main(os.Args[1:], os.Stdout, os.Stderr))
	}
	if len(os.Args) > 1 {
		switch os.Args[1] {
		case "call":
			os.Exit(call.Main(os.Args[2:], os.Stdout, os.Stderr))
		case "join":
			os.Exit(minion.JoinCommand(os.Args[2:], os.Stdin, os.Stdout, os.Stderr))
		case "diagnose":
			os.Exit(minion.DiagnoseCommand(os.Args[2:], os.Stdout, os.Stderr))
		case install.GuardWord:
			os.Exit(install.Guard(os.Args[2:]))
		case "install", "uninstall":
			os.Exit(install.Command(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
		}
	}
	os.Exit(daemon.Main("natron-minion", usage, os.Args[1:], func(ctx context.Context, d daemon.Daemon) error {
		if len(d.Words) > 0 {
			return d.Unknown()
		}
		install.TrimLog()
		configured, err := settings.LoadMinion(d.ConfigDir)
		if err != nil {
			return err
		}
		log, err := d.Logger(configured.LogLevel)
		if err != nil {
			return err
		}
		return minion.RunInstalled(ctx, configured, log)
	}))
}
