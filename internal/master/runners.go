package master

import (
	"context"

	"github.com/natron-fleet/natron/bus"
	"github.com/natron-fleet/natron/internal/runner"
)

func (s *services) offerRunners(ctx context.Context) error {
	runs, err := runner.Open(ctx, runner.Config{
		Settings: s.Settings, JetStream: s.js, Journal: s.journal, Feed: s.feed, Cache: s.fleet, Table: s.table, Log: s.Log,
		As: s.as, Permit: s.authoriser.Permit, IsAdmin: s.authoriser.IsAdmin,
	})
	if err != nil {
		return err
	}
	for _, operation := range []string{bus.OpRunner, bus.OpWheel} {
		s.operations[operation] = runs.Handler(operation)
	}
	return nil
}
