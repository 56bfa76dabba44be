// Package test checks that a minion and its states work.
package test

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/internal/version"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions and states.
func Module() execution.Module {
	return execution.Module{States: states(), Functions: []*execution.Function{
		constant("test.ping", "Returns True.", value.Bool(true)),
		constant("test.true", "Returns True.", value.Bool(true)),
		constant("test.false", "Returns False.", value.Bool(false)),
		constant("test.version", "Returns Natron's version.", value.String(version.String())),
		execution.Define("test.echo", "Returns the text.", echo),
		execution.Define("test.outputter", "Returns the data, for trying an output format.", outputter),
		execution.Define("test.arg", "Returns the arguments as the minion got them.", arg),
		execution.Define("test.arg_clean", "Is test.arg.", arg),
		execution.Define("test.kwarg", "Returns the named arguments.", kwarg),
		execution.Define("test.sleep", "Waits for some seconds.", sleep),
		execution.Define("test.rand_sleep", "Waits for up to some seconds, 60 by default.", randomSleep),
		execution.DefineWithCode("test.retcode", "Ends with a return code, 42 by default.", retcode),
		execution.Define("test.exception", "Fails with a message.", exception),
	}}
}

func constant(name, doc string, v value.Value) *execution.Function {
	return execution.Define(name, doc, func(context.Context, *execution.Host, struct{}) (value.Value, error) { return v, nil })
}

func echo(_ context.Context, _ *execution.Host, p struct {
	Text value.Value `salt:"text"`
}) (value.Value, error) {
	return p.Text, nil
}

func outputter(_ context.Context, _ *execution.Host, p struct {
	Data value.Value `salt:"data"`
}) (value.Value, error) {
	return p.Data, nil
}

func arg(_ context.Context, _ *execution.Host, p struct{ execution.Rest }) (value.Value, error) {
	got := value.NewMap()
	got.Set("args", value.NewList(p.Args...))
	got.Set("kwargs", p.Kwargs)
	return got, nil
}

func kwarg(_ context.Context, _ *execution.Host, p struct{ execution.Rest }) (value.Value, error) {
	if len(p.Args) > 0 {
		return nil, errors.New("takes only NAME=VALUE arguments")
	}
	return p.Kwargs, nil
}

func sleep(ctx context.Context, _ *execution.Host, p struct {
	Length time.Duration `salt:"length"`
}) (value.Value, error) {
	return value.Bool(true), process.Sleep(ctx, p.Length)
}

func randomSleep(ctx context.Context, _ *execution.Host, p struct {
	Longest *time.Duration `salt:"max"`
}) (value.Value, error) {
	return value.Bool(true), process.Sleep(ctx, rand.N(*cmp.Or(p.Longest, new(time.Minute))+1))
}

func retcode(_ context.Context, _ *execution.Host, p struct {
	Code *int `salt:"code"`
}) (execution.Result, error) {
	return execution.Result{Value: value.Bool(true), Retcode: *cmp.Or(p.Code, new(42))}, nil
}

func exception(_ context.Context, _ *execution.Host, p struct {
	Message string `salt:"message"`
}) (value.Value, error) {
	return nil, errors.New(cmp.Or(p.Message, "Test Exception"))
}
