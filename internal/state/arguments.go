package state

import (
	"context"

	"github.com/natron-fleet/natron/internal/state/written"
	"github.com/natron-fleet/natron/value"
)

func (r *runner) function(ctx context.Context, low *Low) (*written.Function, error) {
	name := low.Module + "." + low.Function
	if f, ok := r.functions[name]; ok {
		return f, nil
	}
	found, err := r.host.Table.State(name)
	if python := r.host.RefusePython(ctx, "_states", name, err == nil); python != nil {
		return nil, value.Errorf(low.pos, "State '%s' was not found in SLS '%s': %v", name, low.SLS, python)
	} else if err != nil {
		return nil, value.Errorf(low.pos, "State '%s' was not found in SLS '%s'\nReason: %v", name, low.SLS, err)
	}
	r.functions[name] = written.NewFunction(found)
	return r.functions[name], nil
}
