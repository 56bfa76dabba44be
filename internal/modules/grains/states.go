package grains

import (
	"context"
	"fmt"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// named is what every grains state takes.
type named struct {
	Name      string `salt:"name"`
	Delimiter string `salt:"delimiter"`
}

func (n named) path() path { return path{n.Name, n.Delimiter} }

type valued struct {
	named
	Value value.Entry `salt:"value"`
}

// apply runs an edit that needs the value.
func (p valued) apply(host *execution.Host, edit func(all *value.Map, v value.Value) (execution.Outcome, error)) (execution.Outcome, error) {
	if p.Value.Value == nil {
		return execution.Outcome{}, errNoValue
	}
	return change(host, func(all *value.Map) (execution.Outcome, error) { return edit(all, p.Value.Value) })
}

func outcome(changes *value.Map, format string, args ...any) (execution.Outcome, error) {
	return execution.Outcome{Changes: changes, Comment: fmt.Sprintf(format, args...)}, nil
}

// tense words a change as done or, in a dry run, as still to be done.
func tense(host *execution.Host) string {
	if host.Test {
		return "is set to be"
	}
	return "was"
}

func exists(_ context.Context, host *execution.Host, p named) (execution.Outcome, error) {
	if _, found := p.path().get(host.Grains()); !found {
		return execution.Outcome{}, refusal("Grain does not exist")
	}
	return outcome(nil, "Grain exists")
}

func present(_ context.Context, host *execution.Host, p struct {
	valued
	Force bool `salt:"force"`
}) (execution.Outcome, error) {
	return p.apply(host, func(all *value.Map, v value.Value) (execution.Outcome, error) {
		_, existed := p.path().get(all)
		switch changed, err := p.path().set(all, v, p.Force); {
		case err != nil:
			return execution.Outcome{}, err
		case !changed:
			return outcome(nil, "Grain is already set")
		case host.Test && existed:
			return outcome(single("changed", single(p.Name, v)), "Grain %s is set to be changed", p.Name)
		case host.Test:
			return outcome(single("new", value.String(p.Name)), "Grain %s is set to be added", p.Name)
		}
		return outcome(p.path().top(all), "Set grain %s to %s", p.Name, value.Text(v))
	})
}

func absent(_ context.Context, host *execution.Host, p struct {
	named
	Destructive bool `salt:"destructive"`
	Force       bool `salt:"force"`
}) (execution.Outcome, error) {
	return change(host, func(all *value.Map) (execution.Outcome, error) {
		if _, found := p.path().get(all); !found {
			return outcome(nil, "Grain %s does not exist", p.Name)
		}
		var wanted value.Value
		if !p.Destructive {
			wanted = value.None{}
		}
		switch changed, err := p.path().set(all, wanted, p.Force); {
		case err != nil:
			return execution.Outcome{}, err
		case !changed:
			return outcome(nil, "Grain is already set")
		case p.Destructive:
			return outcome(single("deleted", value.String(p.Name)), "Grain %s %s deleted", p.Name, tense(host))
		}
		changes := single("grain", value.String(p.Name))
		changes.Set("value", value.None{})
		return outcome(changes, "Value for grain %s %s set to None", p.Name, tense(host))
	})
}

func appended(_ context.Context, host *execution.Host, p struct {
	valued
	Convert bool `salt:"convert"`
}) (execution.Outcome, error) {
	return p.apply(host, func(all *value.Map, v value.Value) (execution.Outcome, error) {
		// In a dry run, an earlier state may be about to make the grain.
		if _, found := p.path().get(all); !found && !host.Test {
			return execution.Outcome{}, refusal("Grain " + p.Name + " does not exist")
		}
		if added, err := p.path().add(all, v, p.Convert); err != nil {
			return execution.Outcome{}, err
		} else if !added {
			return outcome(nil, "Value %s is already in the list for grain %s", value.Text(v), p.Name)
		}
		return outcome(single("added", v), "Value %s %s added to grain %s", value.Text(v), tense(host), p.Name)
	})
}

func listPresent(_ context.Context, host *execution.Host, p valued) (execution.Outcome, error) {
	return p.apply(host, func(all *value.Map, v value.Value) (execution.Outcome, error) {
		switch added, err := p.path().add(all, v, false); {
		case err != nil:
			return execution.Outcome{}, err
		case !added:
			return outcome(nil, "Value %s is already in grain %s", value.Text(v), p.Name)
		case host.Test:
			return outcome(single("new", p.path().top(all)), "Value %s is set to be appended to grain %s", value.Text(v), p.Name)
		}
		return outcome(single("new", p.path().top(all)), "Append value %s to grain %s", value.Text(v), p.Name)
	})
}

func listAbsent(_ context.Context, host *execution.Host, p valued) (execution.Outcome, error) {
	return p.apply(host, func(all *value.Map, v value.Value) (execution.Outcome, error) {
		dropped, err := p.path().drop(all, each(v)...)
		if err != nil {
			return execution.Outcome{}, err
		}
		if len(dropped.Items) == 0 {
			return outcome(nil, "Value %s is absent from grain %s", value.Text(v), p.Name)
		}
		var lines []string
		for _, item := range dropped.Items {
			lines = append(lines, fmt.Sprintf("Value %s %s deleted from grain %s", value.Text(item), tense(host), p.Name))
		}
		return outcome(single("deleted", dropped), "%s", strings.Join(lines, "\n"))
	})
}
