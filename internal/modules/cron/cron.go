// Package cron keeps jobs and variables in users' crontabs, through the host's crontab program.
//
// It reads and writes Salt's marks, and changes no line that is not the state's own.
package cron

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"github.com/natron-fleet/natron/internal/account"
	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/value"
)

// Module lists the package's functions and states.
func Module() execution.Module {
	return execution.Module{
		Functions: []*execution.Function{execution.Define("cron.raw_cron", "Returns a user's crontab.", raw)},
		States: []*execution.State{
			execution.DefineState("cron.present", "Keeps a job in a user's crontab.", present),
			execution.DefineState("cron.absent", "Removes a job from a user's crontab.", absent).Ignoring("minute hour daymonth month dayweek comment commented"),
			execution.DefineState("cron.env_present", "Sets a variable in a user's crontab.", envPresent),
			execution.DefineState("cron.env_absent", "Removes a variable from a user's crontab.", envAbsent),
		},
	}
}

type owner struct {
	User string `salt:"user"`
}

func (a owner) name() string { return cmp.Or(a.User, "root") }

// crontab names the user only if it must, since only root may.
func (a owner) crontab(ctx context.Context, argument, input string) (string, error) {
	argv := []string{"crontab", "-u", a.name(), argument}
	if current, err := user.Current(); err == nil && current.Username == a.name() {
		argv = []string{"crontab", argument}
	}
	return process.Command{Argv: argv, Stdin: input}.Output(ctx)
}

// read takes only crontab's own words for it to mean that there is none. Any other failure would
// otherwise have the whole table replaced.
func (a owner) read(ctx context.Context) (string, error) {
	text, err := a.crontab(ctx, "-l", "")
	if failed, ok := errors.AsType[*process.ExitError](err); ok &&
		(strings.Contains(failed.Stderr, "no crontab for") || strings.Contains(failed.Stderr, "can't open '"+a.name()+"': No such file")) {
		return "", nil
	}
	return text, err
}

func raw(ctx context.Context, _ *execution.Host, p owner) (value.Value, error) {
	text, err := p.read(ctx)
	return value.String(text), err
}

// The results of a change to a table.
const (
	added      = "added"
	updated    = "updated"
	removed    = "removed"
	wasPresent = "already present"
	wasAbsent  = "already absent"
)

func (a owner) edit(ctx context.Context, host *execution.Host, kind, name string, change func(*table) string) (execution.Outcome, error) {
	text, unreadable := a.read(ctx)
	if unreadable != nil && !errors.Is(unreadable, exec.ErrNotFound) {
		if _, err := account.User(a.name()); err == nil {
			return execution.Outcome{}, unreadable
		}
	}
	// With no such user or no cron there is nothing to remove, and an earlier state may yet add them.
	t := parse(text)
	result := change(t)
	outcome := execution.Outcome{Changes: value.NewMap(), Comment: kind + " " + name + " " + result}
	if result == wasPresent || result == wasAbsent {
		return outcome, nil
	}
	outcome.Changes.Set(a.name(), value.String(name))
	if host.Test {
		outcome.Comment = kind + " " + name + " is set to be " + result
		return outcome, nil
	}
	err := unreadable
	if err == nil {
		_, err = a.crontab(ctx, "-", t.String())
	}
	if err != nil {
		return execution.Outcome{}, fmt.Errorf("%s %s for user %s failed to commit: %w", kind, name, a.name(), err)
	}
	return outcome, nil
}

type jobName struct {
	Name string `salt:"name"`
	owner
	Identifier value.Entry `salt:"identifier"`
	Special    string      `salt:"special"`
}

func (n jobName) command() string { return strings.TrimSpace(n.Name) }

// identifier is the command unless one is given. None means to have none.
func (n jobName) identifier() string {
	if n.Identifier.Value == nil || n.Identifier.Value == value.Bool(false) {
		return n.command()
	}
	text, _ := n.Identifier.Text()
	return strings.TrimSpace(text)
}

type presentParameters struct {
	jobName
	Minute    string  `salt:"minute"`
	Hour      string  `salt:"hour"`
	DayMonth  string  `salt:"daymonth"`
	Month     string  `salt:"month"`
	DayWeek   string  `salt:"dayweek"`
	Comment   *string `salt:"comment"`
	Commented bool    `salt:"commented"`
}

func present(ctx context.Context, host *execution.Host, p presentParameters) (execution.Outcome, error) {
	if err := p.validate(); err != nil {
		return execution.Outcome{}, err
	}
	return p.edit(ctx, host, "Cron", p.command(), p.change)
}

func (p presentParameters) validate() error {
	want := p.job(&job{})
	lines := want.lines()
	again := parseJob(lines[len(lines)-1])
	if strings.ContainsAny(want.command+want.identifier, "\r\n") || strings.Contains(want.comment, identifierMark) {
		return errors.New("the command and the identifier must each be one line; put a longer command in a script")
	} else if again == nil || !slices.Equal(again.schedule, want.schedule) || strings.ContainsAny(strings.Join(want.schedule, ""), "\r\n") {
		return errors.New("needs a command, and times such as 5, */10, 1-5 or random without blanks, or a special such as @reboot")
	}
	return nil
}

func (p presentParameters) change(t *table) string {
	at := t.findJob(p.identifier(), p.command())
	if at < 0 {
		t.addJob(p.job(&job{}))
		return added
	}
	want := p.job(t.entries[at].job)
	if slices.Equal(want.lines(), t.entries[at].job.lines()) {
		return wasPresent
	}
	t.entries[at] = entry{lines: want.lines(), job: want}
	return updated
}

// job returns what should be there. A comment that is not given, and a time drawn before, stay.
func (p presentParameters) job(old *job) *job {
	want := &job{command: p.command(), identifier: p.identifier(), disabled: p.Commented, comment: tidyComment(*cmp.Or(p.Comment, &old.comment))}
	if p.Special != "" {
		want.schedule = []string{p.Special}
		return want
	}
	ranges := [][2]int{{0, 59}, {0, 23}, {1, 28}, {1, 12}, {0, 6}}
	for i, field := range []string{p.Minute, p.Hour, p.DayMonth, p.Month, p.DayWeek} {
		current := "*"
		if len(old.schedule) == len(ranges) {
			current = old.schedule[i]
		}
		want.schedule = append(want.schedule, resolve(strings.ToLower(cmp.Or(strings.TrimSpace(field), "*")), current, ranges[i][0], ranges[i][1]))
	}
	return want
}

// resolve draws a number for random and for LOW:HIGH, unless the current one will do.
func resolve(field, current string, low, high int) string {
	if field == "random" && current != "*" {
		return current
	}
	if field != "random" {
		from, to, _ := strings.Cut(field, ":")
		var fromErr, toErr error
		low, fromErr = strconv.Atoi(from)
		high, toErr = strconv.Atoi(to)
		if fromErr != nil || toErr != nil || low > high || low < 0 || high > 59 {
			return field
		}
	}
	if number, err := strconv.Atoi(current); err == nil && low <= number && number <= high {
		return current
	}
	return strconv.Itoa(low + rand.N(high-low+1))
}

func absent(ctx context.Context, host *execution.Host, p jobName) (execution.Outcome, error) {
	return p.edit(ctx, host, "Cron", p.command(), func(t *table) string {
		for result := wasAbsent; ; result = removed {
			at := t.findJob(p.identifier(), p.command())
			if at < 0 || p.Special != "" && t.entries[at].job.schedule[0] != p.Special {
				return result
			}
			t.entries = slices.Delete(t.entries, at, at+1)
		}
	})
}

type variableName struct {
	Name string `salt:"name"`
	owner
}

func (v variableName) is(e entry) bool { return e.variable != "" && e.variable == v.Name }

func envPresent(ctx context.Context, host *execution.Host, p struct {
	variableName
	Value string `salt:"value"`
}) (execution.Outcome, error) {
	if p.Name == "" || strings.ContainsAny(p.Name, "=# \t\r\n") || strings.ContainsAny(p.Value, "\r\n") {
		return execution.Outcome{}, errors.New("the name must be one word, and the value one line")
	}
	line := p.Name + "=" + cmp.Or(p.Value, `""`)
	return p.edit(ctx, host, "Cron env", p.Name, func(t *table) string {
		switch at := slices.IndexFunc(t.entries, p.is); {
		case at < 0:
			t.addVariable(p.Name, line)
			return added
		case t.entries[at].lines[0] != line:
			t.entries[at].lines[0] = line
			return updated
		}
		return wasPresent
	})
}

func envAbsent(ctx context.Context, host *execution.Host, p variableName) (execution.Outcome, error) {
	return p.edit(ctx, host, "Cron env", p.Name, func(t *table) string {
		if !slices.ContainsFunc(t.entries, p.is) {
			return wasAbsent
		}
		t.entries = slices.DeleteFunc(t.entries, p.is)
		return removed
	})
}
