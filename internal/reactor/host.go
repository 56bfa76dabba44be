package reactor

import (
	"context"
	"fmt"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/fileserver"
	"github.com/natron-fleet/natron/internal/jobhost"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
)

// NewHost returns the master as one event's templates see it: with its own grains and files, and an empty pillar.
func NewHost(master settings.Master, roots *fileserver.Roots, table *execution.Table, log *zap.Logger) (*execution.Host, error) {
	self := settings.Minion{ID: "master", Dir: master.Dir, RootDir: master.RootDir, Options: master.Options}
	return jobhost.New(self, table, log, jobhost.Sources{
		Files:  roots.Snapshot(),
		Pillar: func(context.Context, string) (*value.Map, error) { return value.NewMap(), nil },
	})
}

type runnerParameters struct {
	Name  string        `salt:"name"`
	Arg   []value.Value `salt:"arg"`
	Kwarg *value.Map    `salt:"kwarg"`
	execution.Rest
}

// withRunner adds saltutil.runner, which only the master can serve.
func withRunner(table *execution.Table, master *client.Client) *execution.Table {
	run := func(ctx context.Context, _ *execution.Host, p runnerParameters) (value.Value, error) {
		result, err := master.Runner(ctx, client.MasterCall{Function: p.Name, Args: value.NewList(p.Arg...), Kwargs: value.Merge(p.Kwargs, p.Kwarg)})
		if err == nil && result.Retcode != 0 {
			err = fmt.Errorf("%s failed in run %s", p.Name, result.JID)
		}
		return result.Value, err
	}
	return execution.NewTable(func() execution.Module {
		var all execution.Module
		for _, function := range table.Functions() {
			all.Functions = append(all.Functions, &function)
		}
		for _, state := range table.States() {
			all.States = append(all.States, &state)
		}
		all.Functions = append(all.Functions, execution.Define("saltutil.runner", "Runs a runner function.", run))
		return all
	})
}
