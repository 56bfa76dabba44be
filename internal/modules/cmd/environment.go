package cmd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/process"
	"github.com/natron-fleet/natron/value"
)

const loginLimit = time.Minute

// environment returns NAME=VALUE entries, of which the last for a name counts.
func (o options) environment(ctx context.Context) ([]string, error) {
	var env []string
	if o.User != "" && !o.CleanEnv {
		var err error
		if env, err = o.loginEnvironment(ctx); err != nil {
			return nil, err
		}
	}
	if execution.UnlessOff(o.CLocale) {
		env = append(env, cLocale()...)
	}
	own, err := Variables(o.Env)
	if err != nil {
		return nil, err
	}
	env = append(env, own...)
	if o.PrependPath == "" {
		return env, nil
	}
	path := process.Path()
	for _, entry := range env {
		if set, ok := strings.CutPrefix(entry, "PATH="); ok {
			path = set
		}
	}
	return append(env, "PATH="+o.PrependPath+":"+path), nil
}

// cLocale leaves LC_ALL alone, as it would override a category that the caller sets.
func cLocale() []string {
	return []string{
		"LC_CTYPE=C", "LC_NUMERIC=C", "LC_TIME=C", "LC_COLLATE=C", "LC_MONETARY=C", "LC_MESSAGES=C", "LC_PAPER=C",
		"LC_NAME=C", "LC_ADDRESS=C", "LC_TELEPHONE=C", "LC_MEASUREMENT=C", "LC_IDENTIFICATION=C", "LANGUAGE=C",
	}
}

// Variables reads an environment written as a mapping, or as a list of mappings, into NAME=VALUE entries.
func Variables(env value.Value) ([]string, error) {
	if env == nil {
		return nil, nil
	}
	var entries []string
	for _, item := range (value.Entry{Value: env}).Items() {
		variables, ok := item.Value.(*value.Map)
		if !ok {
			return nil, errors.New("env must be a mapping, or a list of NAME: VALUE entries")
		}
		for _, variable := range variables.View() {
			text, scalar := variable.Text()
			if _, isBool := variable.Value.(value.Bool); isBool || !scalar && variable.Value != (value.None{}) {
				text = value.Text(variable.Value)
			}
			entries = append(entries, variable.KeyText()+"="+text)
		}
	}
	return entries, nil
}

// loginEnvironment is what the user's profile sets up, since tools such as rbenv are found only so.
// It holds nothing of the minion's own environment but PATH.
func (o options) loginEnvironment(ctx context.Context) ([]string, error) {
	const marker = "\x00natron-environment\x00"
	ctx, cancel := context.WithTimeout(ctx, loginLimit)
	defer cancel()
	base := []string{"PATH=" + process.Path(), "SHELL=" + o.shell()}
	ran, err := process.Run(ctx, process.Command{
		Argv: []string{o.shell(), "-l", "-c", `printf '\000natron-environment\000'; exec /bin/cat /proc/self/environ`},
		Env:  base, CleanEnv: true, User: o.User, Group: o.Group, Dir: "/",
	})
	if err != nil {
		return nil, fmt.Errorf("running as %s: %w", o.User, err)
	}
	_, listed, _ := strings.Cut(ran.Stdout, marker)
	return append(base, strings.FieldsFunc(listed, func(r rune) bool { return r == 0 })...), nil
}
