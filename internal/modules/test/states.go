package test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/state"
	"github.com/natron-fleet/natron/value"
)

func states() []*execution.State {
	all := []*execution.State{
		fixed("test.nop", "Does nothing.", pretence{}),
		fixed("test.succeed_without_changes", "Succeeds with no changes.", pretence{}),
		fixed("test.succeed_with_changes", "Succeeds, and pretends to change something.",
			pretence{changes: true, dryComment: "If we weren't testing, this would be successful with changes"}),
		fixed("test.fail_without_changes", "Fails with no changes.",
			pretence{fails: true, dryComment: "If we weren't testing, this would be a failure!"}),
		fixed("test.fail_with_changes", "Fails, and pretends to change something.",
			pretence{fails: true, changes: true, dryComment: "If we weren't testing, this would be failed with changes"}),
		execution.DefineState("test.configurable_test_state", "Ends as its arguments say.", configurable),
		execution.DefineState("test.show_notification", "Shows a text as its comment.", notify),
		execution.DefineState("test.check_pillar", "Fails unless pillar keys are there, with the given types.", checkPillar),
	}
	for i := range all {
		all[i].OnWatch = execution.Bound(onWatch)
	}
	return all
}

// pretence is how a state is to end.
type pretence struct {
	changes, fails bool
	dryComment     string
}

func (p pretence) outcome(host *execution.Host, comment string) execution.Outcome {
	outcome := execution.Outcome{Changes: value.NewMap(), Comment: comment, Failed: p.fails}
	if p.changes {
		outcome.Changes.Set("testing", execution.Transition(value.String("Unchanged"), value.String("Something pretended to change")))
	}
	if host.Test {
		outcome.Comment, outcome.Failed = cmp.Or(p.dryComment, comment), p.fails && !p.changes
	}
	return outcome
}

func fixed(name, doc string, end pretence) *execution.State {
	return execution.DefineState(name, doc, func(_ context.Context, host *execution.Host, p struct {
		Comment string `salt:"comment"`
		execution.Rest
	}) (execution.Outcome, error) {
		if end.fails {
			return end.outcome(host, cmp.Or(p.Comment, "Failure!")), nil
		}
		return end.outcome(host, cmp.Or(p.Comment, "Success!")), nil
	})
}

func configurable(_ context.Context, host *execution.Host, p struct {
	Changes  value.Value `salt:"changes"`
	Result   value.Value `salt:"result"`
	Comment  string      `salt:"comment"`
	Warnings []string    `salt:"warnings"`
}) (execution.Outcome, error) {
	changes, changesErr := choose("changes", p.Changes)
	succeeds, resultErr := choose("result", p.Result)
	outcome := pretence{changes: changes, fails: !succeeds && !host.Test, dryComment: cmp.Or(p.Comment, "This is a test")}.outcome(host, p.Comment)
	outcome.Warnings = p.Warnings
	if err := errors.Join(changesErr, resultErr); err != nil {
		return execution.Outcome{}, err
	}
	return outcome, nil
}

func choose(name string, given value.Value) (bool, error) {
	if given == nil {
		return true, nil
	}
	if chosen, ok := given.(value.Bool); ok {
		return bool(chosen), nil
	}
	if strings.EqualFold(value.Text(given), "random") {
		return rand.N(2) == 0, nil
	}
	return false, fmt.Errorf("%s must be True, False or Random", name)
}

func notify(_ context.Context, _ *execution.Host, p struct {
	Text value.Value `salt:"text"`
	execution.Rest
}) (execution.Outcome, error) {
	if p.Text == nil || !value.Truthy(p.Text) {
		return execution.Outcome{}, errors.New("needs the argument text")
	}
	return execution.Outcome{Comment: value.Text(p.Text)}, nil
}

func onWatch(ctx context.Context, _ *execution.Host, p struct {
	Result  value.Value `salt:"result"`
	Comment string      `salt:"comment"`
	Changes value.Value `salt:"changes"`
}) (execution.Outcome, error) {
	changes, given := p.Changes.(*value.Map)
	if !given && p.Changes != value.Bool(false) {
		changes = value.NewMap()
		changes.Set("Requisites with changes", value.Strings(state.Triggers(ctx)))
	}
	return execution.Outcome{Changes: changes, Comment: cmp.Or(p.Comment, "Watch statement fired."), Failed: p.Result == value.Bool(false)}, nil
}

type pillarChecks struct {
	Present    []string `salt:"present"`
	Boolean    []string `salt:"boolean"`
	Integer    []string `salt:"integer"`
	String     []string `salt:"string"`
	Listing    []string `salt:"listing"`
	Dictionary []string `salt:"dictionary"`
	Verbose    bool     `salt:"verbose"`
}

func checkPillar(ctx context.Context, host *execution.Host, p pillarChecks) (execution.Outcome, error) {
	pillar, err := host.Pillar(ctx)
	if err != nil {
		return execution.Outcome{}, err
	}
	var wrong, right string
	for _, check := range []struct {
		keys []string
		like value.Value
	}{
		{p.Present, nil}, {p.Boolean, value.Bool(true)}, {p.Integer, value.Int(0)},
		{p.String, value.String("")}, {p.Listing, value.NewList()}, {p.Dictionary, value.NewMap()},
	} {
		for _, key := range check.keys {
			switch found, ok := value.Traverse(pillar, key, ":"); {
			case !ok || found == (value.None{}):
				wrong += fmt.Sprintf("Pillar key %q is missing.\n", key)
			case check.like != nil && found.TypeName() != check.like.TypeName():
				wrong += fmt.Sprintf("Pillar key %q is not %s.\n", key, check.like.TypeName())
			default:
				right += fmt.Sprintf("- %s (%s)\n", key, found.TypeName())
			}
		}
	}
	if wrong+right == "" {
		return execution.Outcome{}, errors.New("needs keys to check, under present, boolean, integer, string, listing or dictionary")
	}
	outcome := execution.Outcome{Comment: wrong, Failed: wrong != ""}
	if p.Verbose && right != "" {
		outcome.Comment += "Those keys passed the check:\n" + right
	}
	return outcome, nil
}
