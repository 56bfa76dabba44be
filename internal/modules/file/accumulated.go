package file

import (
	"context"
	"errors"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// accumulators holds the lists that file.accumulated has made in this job, by file and then by name.
type accumulators struct{ value.Map }

func accumulatedFor(host *execution.Host, path string) *value.Map {
	found, _ := execution.Remembered[accumulators](host.Memo).Get(path)
	gathered, _ := found.(*value.Map)
	return gathered
}

func accumulated(_ context.Context, host *execution.Host, p struct {
	Name     string      `salt:"name"`
	Filename string      `salt:"filename"`
	Text     value.Value `salt:"text"`
}) (execution.Outcome, error) {
	path, err := absolute(p.Filename)
	if err != nil {
		return execution.Outcome{}, err
	} else if p.Text == nil {
		return execution.Outcome{}, errors.New("no text supplied for accumulator")
	}
	items, isList := p.Text.(*value.List)
	if !isList {
		items = value.NewList(p.Text)
	}
	addition := value.NewMap()
	addition.Set(p.Name, items)
	execution.Remembered[accumulators](host.Memo).Branch(path).Update(addition, true)
	return unchanged("Accumulator %s for file %s was charged by text", p.Name, path)
}
