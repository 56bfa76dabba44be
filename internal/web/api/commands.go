package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/web/session"
	"github.com/natron-fleet/natron/value"
)

// work carries a command out. Each result is one item of the answer.
type work func(context.Context) ([]value.Value, error)

// clientNames lists the ways to run a command, which Salt calls clients.
func clientNames() []string {
	return strings.Fields("local local_async local_batch local_subset runner runner_async wheel wheel_async")
}

// envelopeNames lists the fields of a command that are not for its client.
func envelopeNames() []string { return strings.Fields("client token username password eauth") }

func (a *api) enabledClients() []string {
	return slices.DeleteFunc(clientNames(), func(name string) bool { return a.Clients != nil && !slices.Contains(a.Clients, name) })
}

func (a *api) welcome(x *exchange) error {
	return x.answer(http.StatusOK, value.MapOf(value.Pair("return", value.String("Welcome")), value.Pair("clients", value.Strings(a.enabledClients()))))
}

func (a *api) run(x *exchange) error {
	commands, err := x.readCommands()
	if err != nil {
		return err
	}
	results, err := a.carryOut(x.Request.Context(), commands...)
	if err != nil {
		return err
	}
	return x.answer(http.StatusOK, returned(results...))
}

// carryOut runs commands in order, and stops at the first that is refused.
func (a *api) carryOut(ctx context.Context, commands ...command) (results []value.Value, err error) {
	works := make([]work, len(commands))
	for i, command := range commands {
		if works[i], err = a.prepare(command); err != nil && len(commands) > 1 {
			return nil, refuse(http.StatusBadRequest, "nothing was run, because of command %d: %v", i+1, err)
		} else if err != nil {
			return nil, refuse(http.StatusBadRequest, "%v", err)
		}
	}
	for i, work := range works {
		more, err := a.whileInForce(ctx, commands[i].caller, work)
		if err != nil && i > 0 {
			return nil, fmt.Errorf("command %d failed, after those before it had run: %w", i+1, err)
		} else if err != nil {
			return nil, err
		}
		results = append(results, more...)
	}
	return results, nil
}

// whileInForce stops waiting when the caller's credential ends. A token that expires meanwhile cuts no batch short.
func (a *api) whileInForce(ctx context.Context, caller session.Caller, work work) ([]value.Value, error) {
	ctx, cancel := a.Signer.While(ctx, session.Caller{Principal: caller.Principal})
	defer cancel()
	results, err := work(ctx)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return results, err
}

func (a *api) prepare(c command) (work, error) {
	given, _ := c.Entry("client")
	switch name, _ := given.Text(); {
	case !slices.Contains(clientNames(), name):
		return nil, fmt.Errorf("client must be one of %s, not %.40q", strings.Join(clientNames(), ", "), name)
	case !slices.Contains(a.enabledClients(), name):
		return nil, fmt.Errorf("the client %s is disabled: add it to netapi_enable_clients in the master's settings", name)
	case strings.HasPrefix(name, "local"):
		return prepareJob(c, name)
	default:
		return prepareRun(c, name)
	}
}

// arguments sorts a command's arg and kwarg. Text such as "k=v" is a keyword argument. Other text
// stays text, unless it is to be typed as on a command line.
func (c command) arguments(listed value.Entry, typed bool) (args *value.List, kwargs *value.Map, err error) {
	args, kwargs = value.NewList(), value.NewMap()
	for _, item := range listed.Items() {
		plain, named := execution.SplitArguments(value.NewList(item.Value))
		if text, isText := item.Value.(value.String); isText {
			if parsed, keyword := value.ParseArguments([]string{string(text)}, nil); typed || keyword.Len() > 0 {
				plain, named = parsed, keyword
			}
		}
		for _, argument := range plain.Entries() {
			args.AppendEntry(argument)
		}
		replace(kwargs, named)
	}
	given, _ := c.Get("kwarg")
	if text, isText := given.(value.String); isText && c.fromForm {
		if given, err = value.ParseYAML("kwarg", []byte(text)); err != nil {
			return nil, nil, err
		}
	}
	named, isMap := given.(*value.Map)
	if !isMap && given != nil && value.Truthy(given) {
		return nil, nil, errors.New("kwarg must be a mapping")
	}
	replace(kwargs, named)
	return args, kwargs, nil
}

func replace(kwargs, with *value.Map) {
	for entry := range with.All() {
		kwargs.SetEntry(entry)
	}
}
