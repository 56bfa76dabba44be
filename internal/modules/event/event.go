// Package event sends events to the master.
package event

import (
	"cmp"
	"context"
	"errors"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/lookup"
	"github.com/natron-fleet/natron/internal/modules/environ"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions and states.
func Module() execution.Module {
	return execution.Module{
		Functions: []*execution.Function{
			execution.Define("event.send", "Sends an event to the master. Further keywords join its data.", send),
			execution.Define("event.fire_master", "Sends data to the master under a tag.", fireMaster),
		},
		States: []*execution.State{
			execution.DefineState("event.send", "Sends an event to the master.", sent),
			execution.DefineState("event.wait", "Sends an event when a watched state changes.", wait).Watching(execution.Bound(sent)),
		},
	}
}

// content says what an event carries. Each With is True for everything, or a list of keys.
type content struct {
	Data        *value.Map  `salt:"data"`
	Preload     value.Value `salt:"preload"`
	WithEnv     value.Value `salt:"with_env"`
	WithGrains  value.Value `salt:"with_grains"`
	WithPillar  value.Value `salt:"with_pillar"`
	WithEnvOpts bool        `salt:"with_env_opts"`
}

func (c content) gather(ctx context.Context, host *execution.Host, extra *value.Map) (*value.Map, error) {
	if c.Preload != nil {
		return nil, errors.New("preload is not supported: the master itself says whom an event is from")
	}
	data := value.NewMap()
	for _, part := range []struct {
		name   string
		wanted value.Value
		load   func() (*value.Map, error)
	}{
		{"environ", c.WithEnv, func() (*value.Map, error) { return environ.All(), nil }},
		{"grains", c.WithGrains, func() (*value.Map, error) { return host.Grains(), nil }},
		{"pillar", c.WithPillar, func() (*value.Map, error) { return host.Pillar(ctx) }},
	} {
		if part.wanted == nil || !value.Truthy(part.wanted) {
			continue
		}
		all, err := part.load()
		if err != nil {
			return nil, err
		}
		data.Set(part.name, subset(all, part.wanted))
	}
	if c.WithEnvOpts {
		data.Set("saltenv", value.String(host.Env))
		data.Set("pillarenv", lookup.Row(render.Opts(host), value.String("pillarenv")))
	}
	for _, e := range append(extra.Entries(), c.Data.Entries()...) {
		data.SetEntry(e)
	}
	return data, nil
}

// subset takes one name for a list of one, where Salt would send everything.
func subset(all *value.Map, wanted value.Value) *value.Map {
	if wanted == value.Bool(true) {
		return all
	}
	some := value.NewMap()
	for _, key := range (value.Entry{Value: wanted}).Items() {
		if found, ok := all.Lookup(key.Value); ok {
			some.SetEntry(value.Entry{Key: key.Value, Value: found})
		}
	}
	return some
}

func (c content) send(ctx context.Context, host *execution.Host, tag string, extra *value.Map) error {
	if tag == "" {
		return errors.New("the event needs a tag")
	}
	if host.Master == nil {
		return errors.New("there is no master to send the event to; run this through one")
	}
	data, err := c.gather(ctx, host, extra)
	if err != nil || host.Test {
		return err
	}
	return host.Master.SendEvent(ctx, tag, data)
}

func send(ctx context.Context, host *execution.Host, p struct {
	Tag string `salt:"tag"`
	content
	execution.Rest
}) (value.Value, error) {
	return value.Bool(true), p.send(ctx, host, p.Tag, p.Kwargs)
}

func fireMaster(ctx context.Context, host *execution.Host, p struct {
	Data *value.Map `salt:"data"`
	Tag  string     `salt:"tag"`
}) (value.Value, error) {
	return value.Bool(true), content{Data: p.Data}.send(ctx, host, p.Tag, nil)
}

type state struct {
	Tag string `salt:"name"`
	content
	ShowChanged *bool `salt:"show_changed"`
	execution.Rest
}

func sent(ctx context.Context, host *execution.Host, p state) (execution.Outcome, error) {
	outcome := execution.Outcome{Comment: "Event fired"}
	if host.Test {
		outcome.Comment = "Event would have been fired"
	}
	if *cmp.Or(p.ShowChanged, new(true)) {
		outcome.Changes = lookup.Texts("tag", p.Tag)
		if outcome.Changes.Set("data", value.None{}); p.Data != nil {
			outcome.Changes.Set("data", p.Data)
		}
	}
	return outcome, p.send(ctx, host, p.Tag, p.Kwargs)
}

func wait(context.Context, *execution.Host, state) (execution.Outcome, error) {
	return execution.Outcome{}, nil
}
