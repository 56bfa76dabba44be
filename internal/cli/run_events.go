package cli

import (
	"context"
	"fmt"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/output"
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
	host := execution.Host{Table: execution.NewTable(func() execution.Module { return execution.Module{Functions: []execution.Function{stream}} })}
	_, err := host.Call(ctx, call.Function, call.Args, call.Kwargs)
	return err
}

func (a *app) showEvents(ctx context.Context, master *client.Client, p eventArguments) error {
	if !p.Quiet && !p.Pretty {
		return a.events(ctx, master, client.EventQuery{Pattern: p.Pattern}, p.Count)
	}
	for event, err := range master.Events(ctx, client.EventQuery{Pattern: p.Pattern}) {
		if err == nil && event.Event == nil {
			a.say("natron: some events before this point have expired")
			continue
		}
		if err == nil && !p.Quiet {
			_, err = fmt.Fprintf(a.printing.to, "%s\t%s\n", output.Safe(event.GetTag()), value.EncodeJSON(value.SortKeys(event.Data()), 4))
		}
		if p.Count--; err != nil || p.Count == 0 {
			return err
		}
	}
	return nil
}
