package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/natron-fleet/natron/internal/jinja"
	"github.com/natron-fleet/natron/value"
)

// functions is the variable salt or, with a prefix such as "cmd.", one module of it.
type functions struct {
	*job
	prefix string
}

// TypeName implements value.Value.
func (functions) TypeName() string { return "a set of functions" }

// Member implements jinja.Object.
func (f functions) Member(name string) (value.Value, error) {
	name = f.prefix + name
	if !strings.Contains(name, ".") {
		module := name + "."
		for known := range f.host.Table.Functions() {
			if strings.HasPrefix(known, module) {
				return functions{f.job, module}, nil
			}
		}
		return nil, cmp.Or(f.host.RefusePython(f.ctx, "_modules", name, false), fmt.Errorf("the module '%s' is not available", name))
	}
	if _, err := f.host.Table.Function(name); err != nil {
		return nil, cmp.Or(f.host.RefusePython(f.ctx, "_modules", name, false), err)
	}
	call := func(ctx context.Context, args []value.Value, kwargs *value.Map) (value.Value, error) {
		defer func(before bool) { f.host.InTemplate = before }(f.host.InTemplate)
		f.host.InTemplate = true
		result, err := f.host.Call(ctx, name, value.NewList(args...), kwargs)
		if err != nil {
			return nil, errors.Unwrap(err) // Jinja names the function itself
		}
		return result.Value, nil
	}
	switch name {
	case "pillar.get", "grains.get", "config.get", "grains.filter_by", "pillar.filter_by":
		return jinja.LookupFunc(call), nil
	}
	return jinja.Func(call), nil
}
