package cli

import (
	"context"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

type eventArguments struct {
	Pattern string      `salt:"tagmatch"`
	Count   int         `salt:"count"`
	Quiet   bool        `salt:"quiet"`
	SockDir value.Entry `salt:"sock_dir"`
	Pretty  bool        `salt:"pretty"`
	Node    value.Entry `salt:"node"`
}

// streamEvents is state.event, which ends with the command and so is no run on the master.
func (a *app) streamEvents(ctx context.Context, master *client.Client, call client.MasterCall) error {
	stream := execution.Define(call.Function, "", func(ctx context.Context, _ *execution.Host, p eventArguments) (value.Value, error) {
		return nil, a.showEvents(ctx, master, p)
	})
	host := execution.Host{Table: execution.NewTable(func() execution.Module { return execution.Module{Functions: []*execution.Function{stream}} })}
	_, err := host.Call(ctx, call.Function, call.Args, call.Kwargs)
	return err
}

func (a *app) showEvents(ctx context.Context, master *client.Client, p eventArguments) error {
	return a.events(ctx, master, client.EventQuery{Pattern: p.Pattern}, p.Count, func(event client.Event) error {
		switch {
		case p.Quiet:
			return nil
		case p.Pretty:
			return a.printTagged(event.GetTag(), value.SortKeys(event.Data()), 4)
		}
		return a.printEvent(event)
	})
}
