// Package mine shares the results of a minion's functions with other minions, through the master.
//
// Without a master the minion is the only one there is, nothing is stored, and mine.get runs the
// function there and then.
package mine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions.
func Module() execution.Module {
	return execution.Module{Functions: []*execution.Function{
		execution.Define("mine.get", "Returns what the minions of a target have stored under a name, by id.", get),
		execution.Define("mine.update", "Runs this minion's mine_functions, and stores their results.", update),
		execution.Define("mine.send", "Runs one function, and stores its result.", send),
		execution.Define("mine.delete", "Removes what this minion has stored under a name.", remove),
		execution.Define("mine.flush", "Removes all that this minion has stored.", flush),
		execution.Define("mine.valid", "Returns those of the mine_functions that this minion can run.", valid),
	}}
}

func configured(ctx context.Context, host *execution.Host) (Functions, error) {
	pillar, err := host.Pillar(ctx)
	if err != nil {
		return Functions{}, err
	}
	return Configured(host.Options, pillar)
}

func get(ctx context.Context, host *execution.Host, p struct {
	Target      []string    `salt:"tgt"`
	Names       value.Entry `salt:"fun"`
	TargetType  string      `salt:"tgt_type"`
	ExcludeSelf bool        `salt:"exclude_minion"`
	OldType     string      `salt:"expr_form"`
}) (value.Value, error) {
	query := &pb.MineQuery{}
	query.Target, query.TargetType = joinTarget(p.Target, cmp.Or(p.TargetType, p.OldType))
	for _, name := range p.Names.Items() {
		query.Names = append(query.Names, strings.Split(value.Text(name.Value), ",")...)
	}
	if p.Target == nil || len(query.GetNames()) == 0 {
		return nil, errors.New("needs a target and a name, as in: '*' network.ip_addrs")
	}
	_, listed := p.Names.Value.(*value.List)
	query.ByName = listed || len(query.GetNames()) > 1
	found, err := ask(ctx, host, query)
	if err != nil || !p.ExcludeSelf {
		return found, err
	}
	if !query.GetByName() {
		found.Delete(host.ID)
		return found, nil
	}
	for _, name := range found.Entries() {
		found.Branch(name.KeyText()).Delete(host.ID)
	}
	return found, nil
}

func ask(ctx context.Context, host *execution.Host, query *pb.MineQuery) (*value.Map, error) {
	if query.GetTarget() == "" {
		return value.NewMap(), nil
	}
	if host.Mine != nil {
		return host.Mine(ctx, &pb.MineRequest{Kind: &pb.MineRequest_Query{Query: query}})
	}
	found := value.NewMap()
	matched, err := host.Call(ctx, "match."+cmp.Or(query.GetTargetType(), "glob"), value.Strings([]string{query.GetTarget()}), nil)
	if err != nil || !value.Truthy(matched.Value) {
		return found, err
	}
	functions, err := configured(ctx, host)
	if err != nil {
		return nil, err
	}
	for _, written := range functions.Definitions.View() {
		if !slices.Contains(query.GetNames(), written.KeyText()) {
			continue
		}
		defined, err := read(written)
		if err != nil {
			return nil, err
		}
		result, err := defined.result(ctx, host)
		if err != nil {
			return nil, err
		}
		if query.GetByName() {
			found.Branch(defined.name).Set(host.ID, result)
		} else {
			found.Set(host.ID, result)
		}
	}
	return found, nil
}

func update(ctx context.Context, host *execution.Host, p struct {
	Clear     bool        `salt:"clear"`
	Functions value.Entry `salt:"mine_functions"`
}) (_ value.Value, err error) {
	functions := Functions{Definitions: value.NewMap()}
	if err = functions.add(p.Functions); err == nil && functions.Definitions.Len() == 0 {
		functions, err = configured(ctx, host)
	}
	if err != nil {
		return nil, err
	}
	if err = functions.Update(ctx, host, p.Clear); functions.Definitions.Len() == 0 {
		return value.None{}, err
	}
	return value.Bool(true), err
}

func send(ctx context.Context, host *execution.Host, p struct {
	Name string `salt:"name"`
	execution.Rest
}) (value.Value, error) {
	if p.Name == "" {
		return nil, errors.New("needs a function, or a name and mine_function=FUNCTION")
	} else if host.Mine == nil {
		return nil, errors.New("there is no master to keep the result; list the function under mine_functions")
	}
	functions := Functions{Definitions: value.NewMap()}
	functions.Definitions.Set(p.Name, value.NewList(append(p.Args, p.Kwargs)...))
	return value.Bool(true), functions.Update(ctx, host, false)
}

func remove(ctx context.Context, host *execution.Host, p struct {
	Name string `salt:"fun"`
}) (value.Value, error) {
	if p.Name == "" {
		return nil, errors.New("needs a name; mine.flush removes them all")
	}
	return value.Bool(true), store(ctx, host, &pb.MineChange{Delete: []string{p.Name}})
}

func flush(ctx context.Context, host *execution.Host, _ struct{}) (value.Value, error) {
	return value.Bool(true), store(ctx, host, &pb.MineChange{Clear: true})
}

func valid(ctx context.Context, host *execution.Host, _ struct{}) (value.Value, error) {
	functions, err := configured(ctx, host)
	if err != nil || functions.Definitions.Len() == 0 {
		return value.None{}, err
	}
	usable := value.NewMap()
	for _, written := range functions.Definitions.View() {
		defined, err := read(written)
		if _, known := host.Table.Functions()[defined.function]; err != nil || !known {
			continue
		}
		if defined.function == defined.name {
			usable.SetEntry(written)
			continue
		}
		for _, argument := range defined.kwargs.View() {
			pair := value.NewMap()
			pair.SetEntry(argument)
			defined.args.Items = append(defined.args.Items, pair)
		}
		usable.Branch(defined.name).Set(defined.function, defined.args)
	}
	return usable, nil
}
