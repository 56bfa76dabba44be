// Command natron-minion is the agent that runs on each machine.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/natron-fleet/natron/internal/install"
	"github.com/natron-fleet/natron/internal/logging"
	"github.com/natron-fleet/natron/internal/minion"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/internal/version"
)

const usage = `Usage:
  natron-minion [-c DIR] [-l LEVEL]   connect to the master and run its jobs
  natron-minion uninstall             stop the minion and remove it from this host

Flags:
`

func main() {
	if len(os.Args) > 1 && (os.Args[1] == "install" || os.Args[1] == "uninstall") {
		os.Exit(install.Command(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	configDir := flag.String("c", "", "the configuration `folder` (default $NATRON_CONFIG_DIR, else /etc/natron or ~/.config/natron)")
	logLevel := flag.String("l", "", "the log `level`: debug, info, warning, error or quiet")
	showVersion := flag.Bool("version", false, "print the version")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flag.PrintDefaults()
	}
	flag.Parse()
	switch {
	case *showVersion:
		fmt.Println("natron-minion", version.String())
	case flag.NArg() > 0:
		flag.Usage()
		os.Exit(64)
	default:
		if err := serve(*configDir, *logLevel); err != nil {
			fmt.Fprintln(os.Stderr, "natron-minion:", err)
			os.Exit(1)
		}
	}
}

func serve(configDir, logLevel string) error {
	dir, err := settings.Dir(configDir)
	if err != nil {
		return err
	}
	configured, err := settings.LoadMinion(dir)
	if err != nil {
		return err
	}
	log, err := logging.New(os.Stderr, cmp.Or(logLevel, configured.LogLevel))
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	return minion.RunInstalled(ctx, configured, log)
}
