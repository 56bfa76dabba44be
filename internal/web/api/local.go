package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/natron-fleet/natron/bus/rpc"
	"github.com/natron-fleet/natron/client"
	"github.com/natron-fleet/natron/internal/execution"
	pb "github.com/natron-fleet/natron/proto"
	"github.com/natron-fleet/natron/value"
)

// jobFields are the fields of a command for one of the local clients.
type jobFields struct {
	Target     []string      `salt:"tgt"`
	TargetType string        `salt:"tgt_type,expr_form"`
	Delimiter  string        `salt:"delimiter"`
	Functions  []string      `salt:"fun"`
	Args       value.Entry   `salt:"arg"`
	Patience   time.Duration `salt:"timeout"`
	FullReturn bool          `salt:"full_return"`
	Batch      string        `salt:"batch"`
	BatchWait  time.Duration `salt:"batch_wait"`
	FailHard   bool          `salt:"failhard"`
	Subset     *int          `salt:"subset,sub"`
	Returner   string        `salt:"ret"`
	JID        string        `salt:"jid"`
}

// job is a command for minions.
type job struct {
	master     *client.Client
	call       client.Call
	rollout    client.Rollout
	fullReturn bool
}

func prepareJob(c command, clientName string) (work, error) {
	var f jobFields
	// What comes after the envelope means something to Salt alone.
	known := slices.Concat(value.Names(f), envelopeNames(), strings.Fields("kwarg raw gather_job_timeout metadata"))
	if _, err := value.CheckNames(c.Map, known, true); err != nil {
		// The hint that follows is about the master's file.
		problem, _, _ := strings.Cut(err.Error(), " (`strict")
		return nil, errors.New(problem)
	}
	if err := value.Decode(c.Map, &f); err != nil {
		return nil, err
	}
	j := job{master: c.caller.Client, fullReturn: f.FullReturn}
	var callErr, rolloutErr error
	j.call, callErr = f.call(c)
	j.rollout, rolloutErr = f.rollout(clientName)
	switch err := cmp.Or(callErr, rolloutErr); {
	case err != nil:
		return nil, err
	case clientName == "local_async":
		return j.start, nil
	case clientName == "local_batch":
		return j.oneByOne, nil
	}
	return j.together, nil
}

func (f jobFields) call(c command) (client.Call, error) {
	switch {
	case strings.Join(f.Target, "") == "" || strings.Join(f.Functions, "") == "":
		return client.Call{}, errors.New("give tgt and fun, as in tgt='*' and fun=test.ping")
	case len(f.Target) > 1 && f.TargetType != "list":
		return client.Call{}, errors.New("a list as tgt needs tgt_type: list")
	case f.Returner != "" || f.JID != "":
		return client.Call{}, errors.New("ret and jid are not supported: the master names each job and keeps its results")
	}
	// Several functions take a list of arguments each.
	lists := []value.Entry{f.Args}
	if given, _ := c.Get("fun"); given.TypeName() == value.NewList().TypeName() {
		if lists = f.Args.Items(); len(lists) != len(f.Functions) {
			return client.Call{}, fmt.Errorf("with a list of %d as fun, arg must be a list of as many lists", len(f.Functions))
		}
	}
	calls := make([]execution.Invocation, len(lists))
	for i, listed := range lists {
		args, kwargs, err := c.arguments(listed, c.fromForm)
		if err != nil {
			return client.Call{}, err
		}
		calls[i] = execution.Invocation{Function: f.Functions[i], Args: args, Kwargs: kwargs}
	}
	whole := execution.Compound(calls)
	return client.Call{
		Target: strings.Join(f.Target, ","), TargetType: f.TargetType, Delimiter: f.Delimiter, Function: whole.Function, Args: whole.Args, Kwargs: whole.Kwargs,
	}, nil
}

// rollout heeds batch and subset with any client, where Salt would ignore them and run everywhere at once.
func (f jobFields) rollout(clientName string) (client.Rollout, error) {
	switch {
	case clientName == "local_batch":
		f.Batch = cmp.Or(f.Batch, "10%")
	case clientName == "local_subset":
		f.Subset = cmp.Or(f.Subset, new(3))
	case clientName == "local_async" && (f.Batch != "" || f.Subset != nil):
		return client.Rollout{}, errors.New("local_async takes no batch or subset: use local_batch or local_subset")
	}
	how := client.Rollout{Batch: f.Batch, BatchWait: f.BatchWait, FailHard: f.FailHard, Patience: max(f.Patience, 0)}
	if f.Subset != nil {
		if how.Subset = *f.Subset; how.Subset < 1 {
			return how, errors.New("subset must be at least 1")
		}
	}
	_, err := how.Width(1)
	return how, err
}

func isNoMatch(err error) bool { return rpc.CodeOf(err) == pb.ErrorCode_ERROR_CODE_NO_MATCH }

func (j job) start(ctx context.Context) ([]value.Value, error) {
	started, err := j.master.Start(ctx, j.call)
	if isNoMatch(err) {
		return []value.Value{value.NewMap()}, nil
	} else if err != nil {
		return nil, err
	}
	started.Close()
	return []value.Value{value.MapOf(value.Pair("jid", value.String(started.JID)), value.Pair("minions", value.Strings(started.Minions)))}, nil
}

func (j job) together(ctx context.Context) ([]value.Value, error) {
	results := value.NewMap()
	err := j.each(ctx, results.Set)
	return []value.Value{results}, err
}

func (j job) oneByOne(ctx context.Context) (results []value.Value, err error) {
	err = j.each(ctx, func(id string, result value.Value) { results = append(results, value.MapOf(value.Pair(id, result))) })
	return results, err
}

// each takes every minion's result, which as in Salt is false for one that did not return.
func (j job) each(ctx context.Context, take func(id string, result value.Value)) error {
	jids := map[string]string{}
	if j.fullReturn {
		j.rollout.OnStart = func(started *client.Job) {
			for _, id := range started.Minions {
				jids[id] = started.JID
			}
		}
	}
	for outcome, err := range j.master.Run(ctx, j.call, j.rollout) {
		switch {
		case isNoMatch(err):
		case err != nil:
			return err
		case outcome.Status != pb.OutcomeStatus_OUTCOME_STATUS_RETURNED:
			take(outcome.ID, value.Bool(false))
		case j.fullReturn:
			take(outcome.ID, value.MapOf(value.Pair("ret", outcome.Value), value.Pair("retcode", value.Int(outcome.Retcode)), value.Pair("jid", value.String(jids[outcome.ID]))))
		default:
			take(outcome.ID, outcome.Value)
		}
	}
	return nil
}
