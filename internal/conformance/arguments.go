package conformance

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/cli"
	"github.com/natron-fleet/natron/internal/target"
	"github.com/natron-fleet/natron/value"
)

// commandLines returns a case for each command line of salt in a file.
func commandLines(path string) (cases []Case, err error) {
	var file struct {
		Cases []*value.Map `salt:"cases"`
	}
	err = readJSON(path, &file)
	for i, fields := range file.Cases {
		cases = append(cases, Case{
			Name:  fmt.Sprint(filepath.Base(path), "/", i+1),
			Check: func(context.Context) error { return checkCommandLine(fields) },
		})
	}
	return cases, err
}

func checkCommandLine(fields *value.Map) error {
	var c struct {
		Words []string `salt:"argv"`
	}
	if err := value.Decode(fields, &c); err != nil {
		return err
	}
	got, want := value.NewMap(), value.NewMap()
	if asked, err := cli.ExecRequest(c.Words); err != nil {
		got.Set("exit", value.Int(cli.ExitCode(err)))
	} else {
		got = describeExec(asked)
	}
	for _, name := range []string{"exit", "tgt", "tgt_type", "calls", "options"} {
		if field, ok := fields.Get(name); ok && (name != "options" || value.Truthy(field)) {
			want.Set(name, field)
		}
	}
	if err := differs("the request", got, want); err != nil {
		return fmt.Errorf("%q: %w", c.Words, err)
	}
	return nil
}

func describeExec(asked *cli.Exec) *value.Map {
	described, calls := value.NewMap(), value.NewList()
	described.Set("tgt", value.String(asked.Call.Target))
	described.Set("tgt_type", value.String(cmp.Or(asked.Call.TargetType, "glob")))
	if asked.Call.TargetType == "list" {
		described.Set("tgt", value.Strings(listedIDs(asked.Call.Target)))
	}
	for _, call := range asked.Calls {
		one := value.NewMap()
		one.Set("fun", value.String(call.Function))
		one.Set("arg", call.Args)
		one.Set("kwarg", call.Kwargs)
		calls.Items = append(calls.Items, one)
	}
	described.Set("calls", calls)
	for name, option := range map[string]value.Value{
		"out": value.String(asked.Out), "static": value.Bool(asked.Static), "batch": value.String(asked.Rollout.Batch),
		"async": value.Bool(asked.Async), "delimiter": value.String(asked.Call.Delimiter),
	} {
		if value.Truthy(option) {
			described.Branch("options").Set(name, option)
		}
	}
	if asked.Rollout.Patience != client.DefaultPatience {
		described.Branch("options").Set("timeout", value.Int(asked.Rollout.Patience.Seconds()))
	}
	return described
}

// listedIDs reads a list as the master does.
func listedIDs(text string) []string {
	compiled, err := target.Compile("list", text, target.Options{})
	if err != nil {
		return nil
	}
	return compiled.Listed()
}
