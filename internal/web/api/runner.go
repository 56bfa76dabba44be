package api

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/web/session"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// runFields are the fields of a command for a runner or a wheel function. Any other is a keyword argument.
type runFields struct {
	Function string `salt:"fun"`
	// Older peppers send args.
	Args       value.Entry   `salt:"arg,args"`
	Kwargs     value.Entry   `salt:"kwarg"`
	Timeout    time.Duration `salt:"timeout"`
	FullReturn bool          `salt:"full_return"`
}

// masterRun is a command for the master.
type masterRun struct {
	runFields
	caller session.Caller
	call   client.MasterCall
}

func prepareRun(c command, clientName string) (work, error) {
	r := masterRun{caller: c.caller}
	if err := value.Decode(c.Map, &r.runFields); err != nil {
		return nil, err
	}
	if r.Function == "" {
		return nil, errors.New("give fun, as in fun=manage.up")
	}
	args, kwargs, err := c.arguments(r.Args, true)
	if err != nil {
		return nil, err
	}
	own := slices.Concat(value.Names(r.runFields), envelopeNames())
	for entry := range c.All() {
		if !slices.Contains(own, entry.KeyText()) {
			kwargs.SetEntry(entry)
		}
	}
	r.call = client.MasterCall{Wheel: strings.HasPrefix(clientName, "wheel"), Function: r.Function, Args: args, Kwargs: kwargs}
	if strings.HasSuffix(clientName, "_async") {
		return r.start, nil
	}
	return r.await, nil
}

// names returns how a run's tags start, and its function as its events name it.
func (r masterRun) names(jid string) (tag, function value.String) {
	if r.call.Wheel {
		return value.String("salt/wheel/" + jid), value.String("wheel." + r.Function)
	}
	return value.String("salt/run/" + jid), value.String("runner." + r.Function)
}

func (r masterRun) start(ctx context.Context) ([]value.Value, error) {
	jid, err := r.caller.Client.StartRunner(ctx, r.call)
	tag, _ := r.names(jid)
	return []value.Value{value.MapOf(value.Pair("tag", tag), value.Pair("jid", value.String(jid)))}, err
}

func (r masterRun) await(ctx context.Context) ([]value.Value, error) {
	if r.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.Timeout)
		defer cancel()
	}
	result, err := r.caller.Client.Runner(ctx, r.call)
	switch {
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, refuse(http.StatusGatewayTimeout, "the run did not end within its timeout, and goes on: see /jobs/%s", result.JID)
	case err != nil:
		return nil, err
	case result.Cause == pb.ErrorCode_ERROR_CODE_DENIED:
		return nil, refuse(http.StatusForbidden, "%s", strings.TrimPrefix(value.Text(result.Value), "ERROR: "))
	case !r.call.Wheel && !r.FullReturn:
		return []value.Value{result.Value}, nil
	}
	tag, function := r.names(result.JID)
	return []value.Value{value.MapOf(value.Pair("tag", tag), value.Pair("data", value.MapOf(
		value.Pair("fun", function), value.Pair("jid", value.String(result.JID)), value.Pair("user", value.String(r.caller.Principal)), value.Pair("tag", tag),
		value.Pair("return", result.Value), value.Pair("success", value.Bool(result.Retcode == 0)), value.Pair("retcode", value.Int(result.Retcode)),
	)))}, nil
}
