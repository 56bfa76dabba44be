package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/anmitsu/go-shlex"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

type stateParameters struct {
	Name string `salt:"name"`
	options
	// OldUser is the name that runas had in older trees. To pass over it would run the command as root.
	OldUser string `salt:"user"`
	// Stateful is True, or a list that holds test_name: the command for dry runs.
	Stateful      value.Value `salt:"stateful"`
	IgnoreTimeout bool        `salt:"ignore_timeout"`
}

func runState(ctx context.Context, host *execution.Host, p stateParameters) (execution.Outcome, error) {
	return p.apply(host, `"`, func(o options, line string) (ending, error) { return o.runLine(ctx, host, line) })
}

func waitState[Parameters any](context.Context, *execution.Host, Parameters) (execution.Outcome, error) {
	return execution.Outcome{}, nil
}

// apply takes the quotation mark because Salt's comments differ in it for commands and scripts.
func (p stateParameters) apply(host *execution.Host, quote string, run func(o options, line string) (ending, error)) (execution.Outcome, error) {
	line := p.Name
	if host.Test {
		if line = p.testName(); line == "" {
			changes := value.NewMap()
			changes.Set("cmd", value.String(p.Name))
			return execution.Outcome{Changes: changes, Comment: "Command " + quote + p.Name + quote + " would have been executed"}, nil
		}
	}
	stateful := p.Stateful != nil && value.Truthy(p.Stateful)
	o := p.options
	o.User, o.UseShell = cmp.Or(o.User, p.OldUser), cmp.Or(o.UseShell, new(true))
	if stateful && o.HideOutput {
		o.HideOutput, o.LogLevel = false, "quiet"
	}
	ended, err := run(o, line)
	if err != nil {
		return execution.Outcome{}, err
	}
	if ended.timedOut && p.IgnoreTimeout {
		ended.Code = 0
	}
	if stateful && !ended.timedOut {
		return p.reinterpret(ended), nil
	}
	return execution.Outcome{Changes: ended.details(), Comment: "Command " + quote + line + quote + " run", Failed: ended.Code != 0}, nil
}

func (p stateParameters) testName() string {
	if p.Stateful == nil {
		return ""
	}
	for _, item := range (value.Entry{Value: p.Stateful}).Items() {
		if settings, ok := item.Value.(*value.Map); ok {
			if name, ok := settings.Get("test_name"); ok {
				return value.Text(name)
			}
		}
	}
	return ""
}

// reinterpret lets a stateful command say for itself whether it changed anything.
func (p stateParameters) reinterpret(ended ending) execution.Outcome {
	said, rest, err := parseReport(ended.Stdout)
	var report struct {
		Changed bool   `salt:"changed"`
		Comment string `salt:"comment"`
	}
	if err == nil {
		err = value.Decode(said, &report)
	}
	if err == nil {
		ended.Stdout = rest
	}
	if p.HideOutput {
		ended.Stdout, ended.Stderr = "", ""
	}
	if err != nil {
		return execution.Outcome{Changes: ended.details(), Failed: true, Comment: fmt.Sprintf("Failed parsing script output! %v", err)}
	}
	outcome := execution.Outcome{Comment: report.Comment, Failed: ended.Code != 0}
	if said.Len() == 0 {
		outcome.Comment = ended.Stderr
	}
	if report.Changed || outcome.Failed {
		said.Delete("comment")
		outcome.Changes = value.Merge(ended.details(), said)
	}
	return outcome
}

// parseReport reads a JSON object, or a last line of name=value pairs, and returns the output before it.
func parseReport(output string) (said *value.Map, rest string, err error) {
	unreadable := errors.New("stdout must be a JSON object or end in a line of name=value pairs")
	if document, err := value.ParseJSON([]byte(output)); err == nil {
		if said, ok := document.(*value.Map); ok {
			return said, "", nil
		}
		return nil, "", unreadable
	}
	output = strings.TrimSpace(output)
	last := strings.LastIndexByte(output, '\n')
	pairs, err := shlex.Split(output[last+1:], true)
	if err != nil {
		return nil, "", unreadable
	}
	said = value.NewMap()
	for _, pair := range pairs {
		name, text, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, "", unreadable
		}
		said.Set(name, value.String(text))
	}
	return said, output[:max(0, last)], nil
}
