package render

import (
	"cmp"
	"context"
	"io/fs"

	"go.uber.org/zap"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// Standalone renders Jinja text that belongs to no minion, such as a cloud map. It has vars, and the
// functions of table under salt. Its grains, pillar and opts are empty unless vars has them, and it can
// import nothing. The table may be nil.
func Standalone(ctx context.Context, name, text string, vars *value.Map, table *execution.Table) (string, error) {
	return Template(ctx, bareHost(vars, table), name, text, vars)
}

// StandaloneData is Data for a file that belongs to no minion, as Standalone is Template.
func StandaloneData(ctx context.Context, name, text string) (value.Value, error) {
	return Data(ctx, bareHost(nil, nil), name, text, "", nil)
}

// bareHost is the host of a template that belongs to no minion.
func bareHost(vars *value.Map, table *execution.Table) *execution.Host {
	given := func(name string) *value.Map {
		found, _ := vars.Get(name)
		mapping, _ := found.(*value.Map)
		return cmp.Or(mapping, value.NewMap())
	}
	grains, pillar := given("grains"), given("pillar")
	return &execution.Host{
		Options: given("opts"), Files: noFiles{}, Table: cmp.Or(table, execution.NewTable()), Render: Template,
		Grains:   func() *value.Map { return grains },
		Pillar:   func(context.Context) (*value.Map, error) { return pillar, nil },
		PillarOf: func(context.Context, string) (*value.Map, error) { return pillar, nil },
		Log:      zap.NewNop(), Env: "base", Memo: new(execution.Memo),
	}
}

type noFiles struct{}

func (noFiles) Environments(context.Context) ([]string, error) { return nil, nil }

func (noFiles) Stat(_ context.Context, _, path string) (execution.File, error) {
	return execution.File{}, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
}

func (noFiles) List(context.Context, string, string) ([]execution.File, error) { return nil, nil }

func (noFiles) Fetch(context.Context, string, ...execution.File) ([]string, error) {
	return nil, fs.ErrNotExist
}
