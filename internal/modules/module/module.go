// Package module has the states that call execution functions.
package module

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's states.
func Module() execution.Module {
	define := func(name, doc string, apply func(context.Context, *execution.Host, parameters) (execution.Outcome, error)) *execution.State {
		return execution.DefineState(name, doc, apply).Refusing("returner").Watching(execution.Bound(run))
	}
	return execution.Module{States: []*execution.State{
		define("module.run", "Calls execution functions: those given as arguments, or else the one that name gives.", run),
		define("module.wait", "Is module.run, but only when a watched state has changed.", wait),
		define("module.watch", "Is module.wait.", wait),
	}}
}

type parameters struct {
	Name string `salt:"name"`
	execution.Rest
}

// isNewStyle reports whether functions are given as arguments, each with a list of its own.
func (p parameters) isNewStyle() bool {
	return slices.ContainsFunc(p.Kwargs.Entries(), func(e value.Entry) bool { return strings.Contains(e.KeyText(), ".") })
}

func wait(context.Context, *execution.Host, parameters) (execution.Outcome, error) {
	return execution.Outcome{}, nil
}

func run(ctx context.Context, host *execution.Host, p parameters) (execution.Outcome, error) {
	if p.isNewStyle() {
		return runEach(ctx, host, p.Kwargs)
	}
	return runNamed(ctx, host, p.Name, p.Kwargs)
}

func find(ctx context.Context, host *execution.Host, name string) (execution.Function, error) {
	function, err := host.Table.Function(name)
	return function, cmp.Or(host.RefusePython(ctx, "_modules", name, err == nil), err)
}

func runEach(ctx context.Context, host *execution.Host, calls *value.Map) (execution.Outcome, error) {
	// Text after a colon lets one state call a function twice.
	nameOf := func(call value.Entry) string { return strings.Split(call.KeyText(), ":")[0] }
	for _, call := range calls.View() {
		if _, err := find(ctx, host, nameOf(call)); err != nil {
			return execution.Outcome{}, value.Errorf(call.Pos, "Unavailable function: %v", err)
		}
	}
	outcome := execution.Outcome{Changes: value.NewMap()}
	var comments []string
	for _, call := range calls.View() {
		if host.Test {
			outcome.Changes.Set(call.KeyText(), value.String("to be executed"))
			comments = append(comments, fmt.Sprintf("Function %s to be executed.", nameOf(call)))
			continue
		}
		args, kwargs := split(call)
		returned, err := host.Call(ctx, nameOf(call), args, kwargs)
		if err == nil && isFailure(nameOf(call), returned) {
			err = errors.New(summary(returned.Value, value.Text(returned.Value)))
		}
		if err != nil {
			outcome.Failed, comments = true, append(comments, fmt.Sprintf("'%s' failed: %v", call.KeyText(), err))
			continue
		}
		outcome.Changes.Set(call.KeyText(), returned.Value)
		comments = append(comments, call.KeyText()+": "+summary(returned.Value, "Success"))
	}
	outcome.Comment = strings.Join(comments, ", ")
	return outcome, nil
}

// split reads a function's list, in which mappings give named arguments.
func split(call value.Entry) (args *value.List, kwargs *value.Map) {
	args, kwargs = value.NewList(), value.NewMap()
	for _, item := range call.Items() {
		named, ok := item.Value.(*value.Map)
		if !ok {
			args.AppendEntry(item)
		}
		for _, arg := range named.View() {
			kwargs.SetEntry(arg)
		}
	}
	return args, kwargs
}

// summary is a returned scalar or list as text, or else a mapping's comment.
func summary(returned value.Value, noComment string) string {
	fields, ok := returned.(*value.Map)
	if !ok {
		return value.Text(returned)
	}
	if comment, ok := fields.Get("comment"); ok {
		return value.Text(comment)
	}
	return noComment
}

// runNamed is the older style, where the state's arguments are the function's.
func runNamed(ctx context.Context, host *execution.Host, name string, given *value.Map) (execution.Outcome, error) {
	function, err := find(ctx, host, name)
	if err != nil {
		return execution.Outcome{}, fmt.Errorf("Module function %w", err)
	}
	outcome := execution.Outcome{Changes: value.NewMap()}
	if host.Test {
		outcome.Changes.Set("ret", value.String("to be executed"))
		outcome.Comment = fmt.Sprintf("Module function %s is set to execute", name)
		return outcome, nil
	}
	args, kwargs, unknown := gather(function, given)
	if outcome.Warnings, err = value.CheckNames(unknown, function.Parameters(), true); err != nil {
		return execution.Outcome{}, err
	}
	returned, err := host.Call(ctx, name, args, kwargs)
	if err != nil {
		return execution.Outcome{}, fmt.Errorf("Module function %s threw an exception. Exception: %w", name, err)
	}
	outcome.Changes.Set("ret", returned.Value)
	outcome.Comment, outcome.Failed = fmt.Sprintf("Module function %s executed", name), isFailure(name, returned)
	return outcome, nil
}

// gather sorts a state's arguments into the function's. m_name stands for name, and so on for the
// others that the state would take as its own.
func gather(function execution.Function, given *value.Map) (args *value.List, kwargs, unknown *value.Map) {
	args, kwargs, unknown = value.NewList(), value.NewMap(), value.NewMap()
	takes := function.Parameters()
	for _, arg := range given.View() {
		name := arg.KeyText()
		if slices.Contains([]string{"m_name", "m_names", "m_fun", "m_state", "m_saltenv"}, name) {
			name = name[len("m_"):]
		}
		more, isMap := arg.Value.(*value.Map)
		switch arg.Key = value.String(name); {
		case slices.Contains(takes, name):
			kwargs.SetEntry(arg)
		case name == "kwargs" && isMap:
			for _, extra := range more.View() {
				kwargs.SetEntry(extra)
			}
		case name == "args" || name == "names":
			for _, item := range arg.Items() {
				args.AppendEntry(item)
			}
		case function.Open:
			kwargs.SetEntry(arg)
		default:
			unknown.SetEntry(arg)
		}
	}
	return args, kwargs, unknown
}

// isFailure is Salt's reading of a result. Unlike Salt, it also fails for states that did not compile.
func isFailure(function string, returned execution.Result) bool {
	if strings.HasPrefix(function, "state.") && returned.Retcode != 0 {
		return true
	}
	fields, _ := returned.Value.(*value.Map)
	code, _ := fields.Get("retcode")
	return returned.Value == value.Bool(false) || code != nil && value.Truthy(code) || saysFailed(fields)
}

func saysFailed(fields *value.Map) bool {
	if result, ok := fields.Get("result"); ok {
		return result == value.Bool(false)
	}
	for _, e := range fields.View() {
		if inner, ok := e.Value.(*value.Map); ok && saysFailed(inner) {
			return true
		}
	}
	return false
}
