package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/daemon"
	pb "github.com/natron-fleet/natron/proto"
)

// decideHeld serves confirm and drop, through the master that runs on this host.
func decideHeld(ctx context.Context, d daemon.Daemon) error {
	if len(d.Words) == 1 {
		return fmt.Errorf("name the machines, or '*' for all that are held; %w", daemon.ErrUsage)
	}
	running, err := client.Local(d.ConfigDir)
	if err != nil {
		return err
	}
	defer running.Close()
	decision, done := &pb.HeldDecision{Names: d.Words[1:], Drop: d.Words[0] == "drop"}, "goes on"
	if decision.GetDrop() {
		done = "dropped"
	}
	outcomes, err := running.DecideHeld(ctx, decision)
	for _, outcome := range outcomes {
		if outcome.GetRefusal() == "" {
			fmt.Printf("%s: %s\n", outcome.GetName(), done)
		} else {
			err = errors.Join(err, fmt.Errorf("%s is still held: %s", outcome.GetName(), outcome.GetRefusal()))
		}
	}
	return err
}
