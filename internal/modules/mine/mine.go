// Package mine answers mine.get on a minion that has no master, where it is the only minion there is.
// A master keeps no mine, so through one the function is refused.
package mine

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions.
func Module() execution.Module {
	return execution.Module{Functions: []execution.Function{
		execution.Define("mine.get", "Under `call --local`, returns this minion's own result for one of its mine_functions.", get),
	}}
}

func get(ctx context.Context, host *execution.Host, p struct {
	Target      value.Value `salt:"tgt"`
	Function    string      `salt:"fun"`
	TargetType  string      `salt:"tgt_type"`
	ExcludeSelf bool        `salt:"exclude_minion"`
	OldType     string      `salt:"expr_form"`
}) (value.Value, error) {
	if host.Master != nil {
		return nil, errors.New("the master keeps no mine; put the other minions' data in pillar")
	}
	if p.Target == nil || p.Function == "" || strings.Contains(p.Function, ",") {
		return nil, errors.New("needs a target and one function")
	}
	found := value.NewMap()
	matched, err := host.Call(ctx, "match."+cmp.Or(p.TargetType, p.OldType, "glob"), value.NewList(p.Target), nil)
	if err != nil || !value.Truthy(matched.Value) || p.ExcludeSelf {
		return found, err
	}
	configured, err := host.Call(ctx, "config.get", value.Strings([]string{"mine_functions"}), nil)
	functions, _ := configured.Value.(*value.Map)
	definition, offered := functions.Entry(p.Function)
	if err != nil || !offered {
		return found, err
	}
	name, args, kwargs := read(definition)
	result, err := host.Call(ctx, name, args, kwargs)
	found.Set(host.ID, result.Value)
	return found, err
}

// read takes a definition in any of Salt's forms: a list of arguments, a mapping of them, or a list
// of both. With mine_function among them, the definition's name is an alias.
func read(definition value.Entry) (name string, args *value.List, kwargs *value.Map) {
	name, args, kwargs = definition.KeyText(), value.NewList(), value.NewMap()
	for _, item := range definition.Items() {
		if named, ok := item.Value.(*value.Map); ok {
			kwargs = value.Merge(kwargs, named)
		} else {
			args.AppendEntry(item)
		}
	}
	if function, aliased := kwargs.Get("mine_function"); aliased {
		name = value.Text(function)
		kwargs.Delete("mine_function")
	}
	return name, args, kwargs
}
