package render

import (
	"context"
	"slices"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/jinja/guard"
	"github.com/natron-fleet/natron/value"
)

type guardedKey struct{}

// Guarded returns a context under which no string in the untrusted values, nor anything made from one,
// can change the structure of the data that a file renders to. Package guard says how. Since a string
// cannot be followed through every function, this goes for all that the file does not spell out itself.
// If the values hold no string, nothing changes.
func Guarded(ctx context.Context, untrusted ...value.Value) context.Context {
	if !slices.ContainsFunc(untrusted, holdsText) {
		return ctx
	}
	return context.WithValue(ctx, guardedKey{}, true)
}

func holdsText(v value.Value) bool {
	switch v := v.(type) {
	case *value.List:
		return v != nil && slices.ContainsFunc(v.Items, holdsText)
	case *value.Map:
		return v.Len() > 0
	}
	_, isText := v.(value.String)
	return isText
}

// GuardedData is Data under a guard, which afterwards tells which parts of a string were printed values.
func GuardedData(ctx context.Context, host *execution.Host, name, text string, vars *value.Map) (value.Value, *guard.Guard, error) {
	j := newJob(context.WithValue(ctx, guardedKey{}, true), host, name, vars)
	data, err := j.data(text, "")
	return data, j.guard, err
}
