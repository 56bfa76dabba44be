package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/fileserver"
	"github.com/natron-fleet/natron/internal/modules"
	"github.com/natron-fleet/natron/internal/reactor"
	"github.com/natron-fleet/natron/internal/reactor/reaction"
	"github.com/natron-fleet/natron/internal/runner"
	"github.com/natron-fleet/natron/internal/settings"
	"github.com/natron-fleet/natron/value"
)

type reactorEvent struct {
	Tag       string       `salt:"tag"`
	Data      *value.Map   `salt:"data"`
	LogsError bool         `salt:"logs_error"`
	Calls     []*value.Map `salt:"calls"`
	Quirk     string       `salt:"quirk"`
}

// readJSON decodes a file of cases with its values' own types.
func readJSON(path string, into any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	parsed, err := value.ParseJSON(text)
	fields, ok := parsed.(*value.Map)
	if !ok {
		return fmt.Errorf("%s: %w", path, cmp.Or(err, errors.New("not a mapping")))
	}
	return value.Decode(fields, into)
}

func checkReactorCase(ctx context.Context, dir string) error {
	var expected struct {
		Events []value.Entry `salt:"events"`
	}
	if err := readJSON(filepath.Join(dir, "expected.json"), &expected); err != nil {
		return err
	}
	master, configured, err := reactorSettings(dir)
	if err != nil {
		return err
	}
	roots := fileserver.NewRoots(map[string][]string{"base": {filepath.Join(dir, "srv/salt")}})
	for i, item := range expected.Events {
		var event reactorEvent
		fields, _ := item.Value.(*value.Map)
		host, err := reactor.NewHost(master, roots, modules.All(), zap.NewNop())
		if err := errors.Join(err, value.Decode(fields, &event)); err != nil {
			return err
		}
		if err := event.judge(configured.Compile(ctx, host, event.Tag, event.Data)); err != nil {
			return fmt.Errorf("event %d, %s: %w", i+1, event.Tag, err)
		}
	}
	return nil
}

// reactorSettings moves a case's absolute paths into its folder.
func reactorSettings(dir string) (settings.Master, *reaction.Settings, error) {
	master, err := settings.LoadMaster(dir)
	if err != nil {
		return master, nil, err
	}
	if listed, _ := master.Options.Get("reactor"); listed != nil {
		if path, ok := listed.(value.String); ok {
			master.Options.Set("reactor", value.String(strings.TrimPrefix(string(path), "/")))
		}
	}
	configured, err := reaction.ReadSettings(master)
	if err != nil {
		return master, nil, err
	}
	for _, rule := range configured.Rules {
		for i := range rule.Files {
			rule.Files[i].Text = strings.TrimPrefix(rule.Files[i].Text, "/")
		}
	}
	return master, configured, nil
}

func (e reactorEvent) judge(plan reaction.Plan) error {
	if e.LogsError != (len(plan.Problems) > 0) && e.Quirk == "" {
		return fmt.Errorf("the problems are %v, and Salt's logs_error is %v", plan.Problems, e.LogsError)
	}
	got, want := value.NewList(), value.NewList()
	for _, call := range plan.Calls {
		got.Items = append(got.Items, describeCall(call))
	}
	for i, call := range e.Calls {
		// A target travels as text, which is also the better thing where Salt makes a number of it.
		if target, ok := call.Entry("tgt"); ok {
			var ids []string
			for _, id := range target.Items() {
				ids = append(ids, value.Text(id.Value))
			}
			call.Set("tgt", value.String(strings.Join(ids, ",")))
		}
		if strings.Contains(e.Quirk, "read it as tgt_type") && i < len(plan.Calls) {
			call.Set("tgt_type", value.String(plan.Calls[i].TargetType))
		}
		want.Items = append(want.Items, call)
	}
	return differs("calls", got, want)
}

// describeCall gives a call the cases' form, in which runners and wheel functions have only named arguments.
func describeCall(call reaction.Call) *value.Map {
	args, kwargs := call.Args.Items, call.Kwargs.Clone()
	if call.Client == reaction.Runner || call.Client == reaction.Wheel {
		table, wheels, _ := runner.Reference()
		if call.Client == reaction.Wheel {
			table = wheels
		}
		if function, err := table.Function(call.Function); err == nil {
			for names := function.Parameters(); len(args) > 0 && len(names) > 0; names, args = names[1:], args[1:] {
				kwargs.Set(names[0], args[0])
			}
		}
	}
	described := value.NewMap()
	described.Set("id", value.String(call.ID))
	described.Set("client", value.String(call.Client))
	described.Set("fun", value.String(call.Function))
	described.Set("arg", value.NewList(args...))
	described.Set("kwarg", kwargs)
	if call.Client == reaction.Local {
		described.Set("tgt", value.String(call.Target))
		described.Set("tgt_type", value.String(call.TargetType))
	}
	return described
}
