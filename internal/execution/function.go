package execution

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/natron-fleet/natron/value"
)

// Result is what a function returned.
type Result struct {
	Value value.Value
	// Retcode is not zero if the function ran and its work failed.
	Retcode int
}

// Function is an execution function, such as cmd.run.
type Function struct {
	// Name is MODULE.FUNCTION, and Doc one sentence for the reference.
	Name, Doc string
	// Parameters returns the names of the arguments, in order.
	Parameters func() []string
	// Open says that the function takes any further argument, through Rest.
	Open bool
	run  func(ctx context.Context, host *Host, args *value.List, kwargs *value.Map) (Result, error)
}

func define(name, doc string, run any) *Function {
	f := erase(run)
	return &Function{
		Name: name, Doc: doc, Open: f.isOpen(), Parameters: f.names,
		run: func(ctx context.Context, host *Host, args *value.List, kwargs *value.Map) (Result, error) {
			parameters := f.newParameters()
			if err := bind(parameters, f.knownNames(), args, kwargs); err != nil {
				return Result{}, err
			}
			returned, err := f.call(ctx, host, parameters)
			if whole, ok := returned.(Result); ok {
				return whole, err
			}
			plain, _ := returned.(value.Value)
			return Result{Value: plain}, err
		},
	}
}

// Rest takes what Python's *args and **kwargs would, when a struct of parameters embeds it.
type Rest struct {
	Args   []value.Value
	Kwargs *value.Map
}

func (r *Rest) rest() *Rest { return r }

func bind(parameters any, names []string, args *value.List, kwargs *value.Map) error {
	named, rest := value.NewMap(), Rest{Kwargs: value.NewMap()}
	for i, arg := range cmp.Or(args, value.NewList()).Entries() {
		if i >= len(names) {
			rest.Args = append(rest.Args, arg.Value)
			continue
		}
		if _, twice := kwargs.Get(names[i]); twice {
			return fmt.Errorf("got %s twice: by position and by name", names[i])
		}
		arg.Key = value.String(names[i])
		named.SetEntry(arg)
	}
	for _, arg := range kwargs.View() {
		if slices.Contains(names, arg.KeyText()) {
			named.SetEntry(arg)
		} else {
			rest.Kwargs.SetEntry(arg)
		}
	}
	if open, ok := parameters.(interface{ rest() *Rest }); ok {
		*open.rest() = rest
	} else if err := refuseRest(names, len(names)+len(rest.Args), rest.Kwargs); err != nil {
		return err
	}
	return value.Decode(named, parameters)
}

// Accepts refuses a call with too many arguments by position, or with a name that the function lacks.
func (f Function) Accepts(positional int, kwargs *value.Map) error {
	if f.Open {
		return nil
	}
	return refuseRest(f.Parameters(), positional, kwargs)
}

func refuseRest(names []string, positional int, kwargs *value.Map) error {
	if positional > len(names) {
		return fmt.Errorf("takes at most %d arguments, and got %d", len(names), positional)
	}
	for _, arg := range kwargs.View() {
		if name := arg.KeyText(); !slices.Contains(names, name) {
			return fmt.Errorf("has no argument %q%s", name, hint(name, names))
		}
	}
	return nil
}

func hint(name string, known []string) string {
	if meant, ok := value.Suggest(name, known); ok {
		return fmt.Sprintf("; did you mean %q?", meant)
	}
	return ""
}

// Call runs a function by name.
func (h *Host) Call(ctx context.Context, name string, args *value.List, kwargs *value.Map) (Result, error) {
	function, err := h.Table.Function(name)
	if err != nil {
		return Result{}, cmp.Or(h.RefusePython(ctx, "_modules", name, false), err)
	}
	result, err := function.run(ctx, h, args, kwargs)
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", name, err)
	}
	if result.Value == nil {
		result.Value = value.None{}
	}
	return result, nil
}
