// Command natron is the operator's client. Run through a link named salt, salt-cloud or salt-key,
// it acts as that command.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/natron-fleet/natron/internal/cli"
)

func main() {
	// The heap is small and the process brief, so collecting at the usual pace would mostly cost time.
	debug.SetGCPercent(300)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	code := cli.Main(ctx, os.Args, cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
	stop()
	os.Exit(code)
}
