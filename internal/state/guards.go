package state

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/modules/cmd"
	"github.com/natron-fleet/natron/internal/state/written"
	"github.com/natron-fleet/natron/value"
)

func (l *Low) isGuarded() bool { return len(l.arg("unless").Items())+len(l.arg("onlyif").Items()) > 0 }

func (l *Low) guardOptions() *value.Map {
	options := value.NewMap()
	for _, arg := range l.args.View() {
		if written.IsGuardOption(arg.KeyText()) {
			options.SetEntry(arg)
		}
	}
	for _, excluded := range l.arg("cmd_opts_exclude").Items() {
		options.Delete(nameOf(excluded))
	}
	// That is the account's login shell, which may well be /bin/false.
	if l.Module == "user" {
		options.Delete("shell")
	}
	return options
}

// askGuards returns the result of a state that onlyif, unless or creates keeps from running, or nil.
func (c call) askGuards(ctx context.Context) *result {
	var said []string
	skip := func(why string) *result { return &result{comment: strings.Join(append(said, why), "\n")} }
	if onlyif := c.arg("onlyif").Items(); len(onlyif) > 0 {
		if holds, err := c.allHold(ctx, onlyif); err != nil {
			return c.unanswered("onlyif", err)
		} else if !holds {
			return skip("onlyif condition is false")
		}
		said = append(said, "onlyif condition is true")
	}
	if unless := c.arg("unless").Items(); len(unless) > 0 {
		if holds, err := c.allHold(ctx, unless); err != nil {
			return c.unanswered("unless", err)
		} else if holds {
			return skip("unless condition is true")
		}
		said = append(said, "unless condition is false")
	}
	creates := c.arg("creates").Items()
	if len(creates) == 0 || slices.ContainsFunc(creates, isMissing) {
		return nil
	}
	if path, ok := c.arg("creates").Text(); ok {
		return skip(path + " exists")
	}
	return skip("All files in creates exist")
}

func isMissing(path value.Entry) bool {
	_, err := os.Stat(nameOf(path))
	return err != nil
}

// cannotStart is a guard's command that did not start, as for want of its user or folder.
type cannotStart struct{ error }

// unanswered returns the result of a state whose guard gave no answer.
func (c call) unanswered(guard string, err error) *result {
	comment := fmt.Sprintf("%s could not be checked: %v", guard, err)
	switch _, unstarted := err.(cannotStart); { //nolint:errorlint // holds returns it bare
	case unstarted && c.host.Test:
		// An earlier state may be about to make what is missing.
		return &result{status: pending, comment: comment}
	case unstarted && guard == "onlyif":
		return &result{comment: "onlyif condition is false", warnings: []string{comment}}
	}
	return failure(comment)
}

func (c call) allHold(ctx context.Context, conditions []value.Entry) (bool, error) {
	for _, condition := range conditions {
		if holds, err := c.holds(ctx, condition); err != nil || !holds {
			return false, err
		}
	}
	return true, nil
}

func (c call) holds(ctx context.Context, condition value.Entry) (bool, error) {
	switch v := condition.Value.(type) {
	case value.Bool:
		return bool(v), nil
	case value.String:
		ran, err := cmd.Guard(ctx, c.host, string(v), c.guardOptions())
		if err != nil && ctx.Err() == nil {
			return false, cannotStart{err}
		}
		return ran.Code == 0, err
	case *value.Map:
		return c.functionHolds(ctx, v.Clone(), condition.Pos)
	}
	return false, value.Errorf(condition.Pos, "a condition is a command or `fun: NAME`, not %s", condition.Value.TypeName())
}

func (c call) functionHolds(ctx context.Context, kwargs *value.Map, pos value.Pos) (bool, error) {
	var condition struct {
		Function string        `salt:"fun"`
		Args     []value.Value `salt:"args"`
		Key      string        `salt:"get_return"`
	}
	if err := value.Decode(kwargs, &condition); err != nil {
		return false, err
	}
	if condition.Function == "" {
		return false, value.Errorf(pos, "the condition has no `fun`; quote a command that holds a colon and a space")
	}
	for _, name := range value.Names(condition) {
		kwargs.Delete(name)
	}
	returned, err := c.host.Call(ctx, condition.Function, value.NewList(condition.Args...), kwargs)
	if err != nil {
		return false, err
	}
	answer, found := returned.Value, true
	if condition.Key != "" {
		answer, found = value.Traverse(answer, condition.Key, ":")
	}
	return returned.Retcode == 0 && found && value.Truthy(answer), nil
}

// judge lets check_cmd decide whether the state succeeded, whatever its function said.
func (c call) judge(ctx context.Context, ended *result) {
	for _, check := range c.arg("check_cmd").Items() {
		ran, err := cmd.Guard(ctx, c.host, nameOf(check), value.NewMap())
		if err != nil {
			ended.status, ended.comment = failed, "check_cmd could not be run: "+err.Error()
			return
		}
		if ran.Code != 0 {
			ended.status, ended.comment = failed, "check_cmd determined the state failed"
			return
		}
		ended.status, ended.comment = succeeded, "check_cmd determined the state succeeded"
	}
}
