// Fleetmanager keeps a number of machines alive. It is an example of package client.
//
//	natron access issue fleet --role operate
//	go run ./examples/fleetmanager -credential fleet.cred -profile web -prefix web -count 3
//
// The machines are named PREFIX-1 to PREFIX-N. It creates those that are missing, replaces those that
// have failed, gone or fallen silent, and destroys those of the profile with a higher number. It keeps
// no files, so it can be stopped and started at any time.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/natron-fleet/natron/client"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	m := &manager{log: log.Default()}
	credential := flag.String("credential", os.Getenv("NATRON_CREDENTIAL"), "a credential `file` with the operate role (default the master on this host)")
	flag.StringVar(&m.profile, "profile", "local", "the machines' profile")
	flag.StringVar(&m.prefix, "prefix", "fleet", "the start of their names")
	flag.IntVar(&m.count, "count", 3, "how many to keep")
	flag.DurationVar(&m.interval, "interval", 30*time.Second, "how often to look when no event says to")
	flag.DurationVar(&m.patience, "patience", 5*time.Minute, "how long a minion may be silent before its machine is replaced")
	flag.Parse()
	if *credential == "" {
		m.master, err = client.Local("")
	} else {
		m.master, err = client.Remote(*credential)
	}
	if err != nil {
		return err
	}
	defer m.master.Close()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return m.keep(ctx)
}
