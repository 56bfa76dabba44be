// Command natron is the operator's client. Run through a link named salt, salt-cloud or salt-key,
// it acts as that command.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/natron-fleet/natron/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	code := cli.Main(ctx, os.Args, cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
	stop()
	os.Exit(code)
}
