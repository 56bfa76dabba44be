package reaction

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/jinja/guard"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/value"
)

// Plan is what an event calls for.
type Plan struct {
	// Calls are in the order in which they start.
	Calls []Call
	// Problems say what was left out, and why. Place tells where each lies.
	Problems []error
}

// block is one ID of a rendered file.
type block struct {
	value.Entry
	guard *guard.Guard
}

// Compile renders the files for an event on a host. As in Salt, a file that cannot be read or rendered
// and a call with wrong arguments are left out, while an ID of the wrong shape cancels every call.
func (s *Settings) Compile(ctx context.Context, host *execution.Host, tag string, data *value.Map) Plan {
	var (
		plan     Plan
		declared []declaration
	)
	for _, b := range s.render(ctx, host, tag, data, &plan) {
		found, err := declarations(b)
		if err != nil {
			return Plan{Problems: append(plan.Problems, err)}
		}
		declared = append(declared, found...)
	}
	sortDeclarations(declared)
	for _, d := range declared {
		call, err := d.call(s.Strict)
		// A webhook comes from an operator, who may name any target. Anything else may carry a minion's words.
		if err == nil && !strings.HasPrefix(tag, "salt/netapi/") {
			err = d.checkReach(call)
		}
		if err != nil {
			plan.Problems = append(plan.Problems, err)
		} else {
			plan.Calls = append(plan.Calls, call)
		}
	}
	return plan
}

// render returns the IDs of all files. Of two with one name, the later stays.
func (s *Settings) render(ctx context.Context, host *execution.Host, tag string, data *value.Map, plan *Plan) (blocks []block) {
	places := map[string]int{}
	for _, reference := range s.Matching(tag) {
		sources, problems := s.read(ctx, host.Files, reference)
		plan.Problems = append(plan.Problems, problems...)
		for _, file := range sources {
			found, err := file.render(ctx, host, tag, data)
			if err != nil {
				plan.Problems = append(plan.Problems, err)
			}
			for _, b := range found {
				if place, repeated := places[b.KeyText()]; repeated {
					blocks[place] = b
				} else {
					places[b.KeyText()], blocks = len(blocks), append(blocks, b)
				}
			}
		}
	}
	return blocks
}

func (file source) render(ctx context.Context, host *execution.Host, tag string, data *value.Map) (blocks []block, err error) {
	vars := value.NewMap()
	vars.Set("tag", value.String(tag))
	vars.Set("data", data)
	vars.Set("saltenv", value.String(file.env))
	rendered, printed, err := render.GuardedData(ctx, host, file.name, file.text, vars)
	if err != nil {
		if pos, cause := Place(err); pos.File == "" {
			return nil, value.Errorf(value.Pos{File: file.name}, "%s", cause)
		}
		return nil, err
	}
	ids, ok := rendered.(*value.Map)
	if !ok && rendered != (value.None{}) {
		return nil, value.Errorf(value.Pos{File: file.name, Line: 1}, "a reactor file must give IDs with their calls, not %s", rendered.TypeName())
	}
	for id := range ids.All() {
		id.Pos.File = cmp.Or(id.Pos.File, file.name)
		blocks = append(blocks, block{id, printed})
	}
	return blocks, nil
}

// Place splits a problem into its position, if it has one, and its cause.
func Place(problem error) (value.Pos, string) {
	if inFile, ok := errors.AsType[*render.Error](problem); ok {
		return inFile.Pos, inFile.Message
	}
	if located, ok := errors.AsType[*value.Error](problem); ok {
		return located.Pos, located.Message
	}
	return value.Pos{}, problem.Error()
}

// sortDeclarations gives Salt's order: first, numbers, none, negative numbers, last; then by name.
func sortDeclarations(declared []declaration) {
	rank := func(d declaration) (group int, number float64) {
		order, _ := d.settings.Get("order")
		switch order := order.(type) {
		case value.Int:
			number = float64(order)
		case value.Float:
			number = float64(order)
		default:
			if order == value.String("last") {
				return 2, 0
			} else if order != value.String("first") {
				return 1, 0
			}
		}
		if number < 0 {
			return 2, number
		}
		return 0, number
	}
	slices.SortStableFunc(declared, func(a, b declaration) int {
		groupA, numberA := rank(a)
		groupB, numberB := rank(b)
		return cmp.Or(cmp.Compare(groupA, groupB), cmp.Compare(numberA, numberB), strings.Compare(a.sortName(), b.sortName()))
	})
}
