package grains

import (
	"context"
	"errors"
	"fmt"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/grains"
	"github.com/natron-fleet/natron/internal/lookup"
	"github.com/natron-fleet/natron/value"
)

var errNoValue = errors.New("the value is missing")

// change edits the stored grains, or in a dry run a copy.
func change[T any](host *execution.Host, edit func(all *value.Map) (T, error)) (result T, err error) {
	if host.Test {
		return edit(host.Grains().Clone())
	}
	// A master edits the grains that it assigns, and stores them itself.
	if host.DataDir == "" {
		return edit(host.Grains())
	}
	err = grains.Change(host.DataDir, host.Grains(), func(all *value.Map) (err error) {
		result, err = edit(all)
		return err
	})
	return result, err
}

// setOptions are the last arguments of grains.setval and grains.setvals.
type setOptions struct {
	Destructive   bool `salt:"destructive"`
	RefreshPillar bool `salt:"refresh_pillar"` // every job gets a fresh pillar
}

func setValue(_ context.Context, host *execution.Host, p struct {
	Key   string      `salt:"key"`
	Value value.Entry `salt:"val"`
	setOptions
}) (value.Value, error) {
	if p.Key == "" || p.Value.Value == nil {
		return nil, errors.New("takes a grain's name and its value")
	}
	return p.store(host, single(p.Key, p.Value.Value))
}

func setValues(_ context.Context, host *execution.Host, p struct {
	Grains value.Entry `salt:"grains"`
	setOptions
}) (value.Value, error) {
	wanted, err := lookup.Mapping("grains", p.Grains.Value)
	if err != nil {
		return nil, err
	}
	return p.store(host, wanted)
}

func (o setOptions) store(host *execution.Host, wanted *value.Map) (value.Value, error) {
	return change(host, func(all *value.Map) (value.Value, error) {
		for _, e := range wanted.View() {
			if o.Destructive && e.Value == (value.None{}) {
				all.Delete(e.KeyText())
			} else {
				all.Set(e.KeyText(), e.Value)
			}
		}
		return wanted, nil
	})
}

type setArguments struct {
	Key         string      `salt:"key"`
	Value       value.Entry `salt:"val"`
	Force       bool        `salt:"force"`
	Destructive bool        `salt:"destructive"`
	Delimiter   string      `salt:"delimiter"`
}

func set(_ context.Context, host *execution.Host, p setArguments) (execution.Result, error) {
	at, wanted := path{p.Key, p.Delimiter}, lookup.Default(p.Value)
	if p.Destructive && wanted == (value.None{}) {
		wanted = nil
	}
	changes, err := change(host, func(all *value.Map) (*value.Map, error) {
		if changed, err := at.set(all, wanted, p.Force); err != nil || !changed {
			return value.NewMap(), err
		}
		return at.top(all), nil
	})
	var (
		result  execution.Result
		comment refusal
	)
	switch {
	case errors.As(err, &comment):
		result.Retcode = 1
	case err != nil:
		return result, err
	case changes.Len() == 0:
		comment = "Grain is already set"
	}
	report := single("comment", value.String(comment))
	report.Set("changes", changes)
	report.Set("result", value.Bool(err == nil))
	result.Value = report
	return result, nil
}

func deleteValue(ctx context.Context, host *execution.Host, p struct {
	Key         string `salt:"key"`
	Destructive bool   `salt:"destructive"`
	Force       bool   `salt:"force"`
}) (execution.Result, error) {
	return set(ctx, host, setArguments{Key: p.Key, Value: value.Entry{Value: value.None{}}, Force: p.Force, Destructive: p.Destructive})
}

func deleteKey(ctx context.Context, host *execution.Host, p struct {
	Key   string `salt:"key"`
	Force bool   `salt:"force"`
}) (execution.Result, error) {
	return set(ctx, host, setArguments{Key: p.Key, Value: value.Entry{Value: value.None{}}, Force: p.Force, Destructive: true})
}

func appendValue(_ context.Context, host *execution.Host, p struct {
	Key       string      `salt:"key"`
	Value     value.Entry `salt:"val"`
	Convert   bool        `salt:"convert"`
	Delimiter string      `salt:"delimiter"`
}) (value.Value, error) {
	if p.Value.Value == nil {
		return nil, errNoValue
	}
	at := path{p.Key, p.Delimiter}
	return change(host, func(all *value.Map) (value.Value, error) {
		if added, err := at.add(all, p.Value.Value, p.Convert); err != nil || added {
			return at.top(all), err
		}
		return value.String(fmt.Sprintf("The val %s was already in the list %s", value.Text(p.Value.Value), p.Key)), nil
	})
}

func removeValue(_ context.Context, host *execution.Host, p struct {
	Key       string      `salt:"key"`
	Value     value.Entry `salt:"val"`
	Delimiter string      `salt:"delimiter"`
}) (value.Value, error) {
	if p.Value.Value == nil {
		return nil, errNoValue
	}
	at := path{p.Key, p.Delimiter}
	return change(host, func(all *value.Map) (value.Value, error) {
		if dropped, err := at.drop(all, p.Value.Value); err != nil || len(dropped.Items) > 0 {
			return at.top(all), err
		}
		return value.String(fmt.Sprintf("The val %s was not in the list %s", value.Text(p.Value.Value), p.Key)), nil
	})
}
