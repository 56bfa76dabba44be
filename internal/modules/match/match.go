// Package match asks whether a target means this minion.
package match

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/lookup"
	"github.com/natron-fleet/natron/internal/target"
	"github.com/natron-fleet/natron/internal/top"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions.
func Module() execution.Module {
	functions := []*execution.Function{
		execution.Define("match.filter_by", "Picks the first row of a table whose key is a target that matches.", filterBy),
		execution.Define("match.search_by", "Lists the keys of a table that have a matching target among their values.", searchBy),
		execution.Define("match.ifelse", "Takes pairs of a target and a value, then a default, and returns the first that matches.", ifElse),
	}
	for _, kind := range []string{"glob", "list", "pcre", "ipcidr", "compound"} {
		functions = append(functions, execution.Define("match."+kind, doc(kind), func(ctx context.Context, host *execution.Host, p struct {
			Target []string `salt:"tgt"`
			ID     string   `salt:"minion_id"`
		}) (value.Value, error) {
			separator := " "
			if kind == "list" {
				separator = ","
			}
			return question{Kind: kind, ID: p.ID}.ask(ctx, host, strings.Join(p.Target, separator))
		}))
	}
	for _, kind := range []string{"grain", "grain_pcre", "pillar", "pillar_pcre"} {
		functions = append(functions, execution.Define("match."+kind, doc(kind), func(ctx context.Context, host *execution.Host, p struct {
			Target    string `salt:"tgt"`
			Delimiter string `salt:"delimiter"`
		}) (value.Value, error) {
			return question{Kind: kind, delimiter: p.Delimiter}.ask(ctx, host, p.Target)
		}))
	}
	return execution.Module{Functions: functions}
}

func doc(kind string) string { return "Says whether a " + kind + " target matches this minion." }

// question says how to read targets, and for which id.
type question struct {
	Kind      string `salt:"tgt_type"`
	ID        string `salt:"minion_id"`
	delimiter string
}

func (q question) ask(ctx context.Context, host *execution.Host, text string) (value.Bool, error) {
	found, _ := host.Options.Get("nodegroups")
	nodegroups, _ := found.(*value.Map)
	compiled, err := target.Compile(cmp.Or(q.Kind, "compound"), text, target.Options{Delimiter: q.delimiter, Nodegroups: nodegroups})
	if err != nil {
		return false, err
	}
	minion, err := top.MinionOf(ctx, host, compiled)
	if err != nil {
		return false, err
	}
	minion.ID = cmp.Or(q.ID, minion.ID)
	matched, err := compiled.Match(minion)
	return value.Bool(matched), err
}

func filterBy(ctx context.Context, host *execution.Host, p struct {
	Table value.Entry `salt:"lookup"`
	question
	Merge      value.Value `salt:"merge"`
	MergeLists bool        `salt:"merge_lists"`
	Default    value.Value `salt:"default"`
}) (value.Value, error) {
	table, err := lookup.Mapping("lookup", p.Table.Value)
	if err != nil {
		return nil, err
	}
	for _, row := range table.Entries() {
		if matched, err := p.ask(ctx, host, row.KeyText()); err != nil {
			return nil, err
		} else if matched {
			return lookup.Overlay(row.Value, p.Merge, p.MergeLists)
		}
	}
	return lookup.Row(table, cmp.Or[value.Value](p.Default, value.String("default"))), nil
}

func searchBy(ctx context.Context, host *execution.Host, p struct {
	Table *value.Map `salt:"lookup"`
	question
}) (value.Value, error) {
	keys := value.NewList()
	for _, row := range p.Table.View() {
		for _, item := range row.Items() {
			if matched, err := p.ask(ctx, host, value.Text(item.Value)); err != nil {
				return nil, err
			} else if matched {
				keys.Items = append(keys.Items, row.Key)
			}
		}
	}
	if len(keys.Items) == 0 {
		return value.None{}, nil
	}
	return keys, nil
}

func ifElse(ctx context.Context, host *execution.Host, p struct{ execution.Rest }) (value.Value, error) {
	var q question
	if err := value.Decode(p.Kwargs, &q); err != nil {
		return nil, err
	}
	if len(p.Args)%2 == 0 {
		return nil, errors.New("takes pairs of a target and a value, and then a default")
	}
	for ; len(p.Args) > 1; p.Args = p.Args[2:] {
		if matched, err := q.ask(ctx, host, value.Text(p.Args[0])); err != nil || matched {
			return p.Args[1], err
		}
	}
	return p.Args[0], nil
}
