package file

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// ifNotFound is the arguments that say where to add what an edit did not find.
type ifNotFound struct {
	Append  bool `salt:"append_if_not_found"`
	Prepend bool `salt:"prepend_if_not_found"`
}

func (n ifNotFound) validate() error {
	if n.Append && n.Prepend {
		return errors.New("only one of append_if_not_found and prepend_if_not_found is permitted")
	}
	return nil
}

// add takes an addition of whole lines.
func (n ifNotFound) add(text, addition string) string {
	switch {
	case addition == "":
	case n.Prepend:
		return addition + text
	case n.Append:
		return withNewline(text) + addition
	}
	return text
}

// replacement is in the order of Salt's file.replace function.
type replacement struct {
	Pattern    string      `salt:"pattern"`
	Repl       *string     `salt:"repl"`
	Count      uint16      `salt:"count"`
	Flags      value.Value `salt:"flags"`
	BufferSize value.Value `salt:"bufsize"`
	ifNotFound
	NotFoundContent *string     `salt:"not_found_content"`
	Backup          value.Entry `salt:"backup"`
	ShowChanges     *bool       `salt:"show_changes"`
	IgnoreMissing   bool        `salt:"ignore_if_missing"`
	Literal         bool        `salt:"backslash_literal"`
}

type replaceParameters struct {
	named
	replacement
}

func replace(_ context.Context, host *execution.Host, p replaceParameters) (execution.Outcome, error) {
	if p.Pattern == "" || p.Repl == nil {
		return execution.Outcome{}, errors.New("needs a pattern and a repl; write repl: '' to remove what matches")
	}
	flags, err := regexFlags(p.Flags)
	if err = cmp.Or(err, p.validate()); err != nil {
		return execution.Outcome{}, err
	}
	compiled, err := compile(p.Pattern, flags)
	if err != nil {
		return execution.Outcome{}, err
	}
	repl, fallback := *p.Repl, *cmp.Or(p.NotFoundContent, p.Repl)+"\n"
	if p.Literal {
		repl = strings.ReplaceAll(repl, `\`, `\\`)
	}
	mentioned := p.Pattern + repl
	return edit{
		name: p.Name, missing: choose(p.IgnoreMissing, skip, fail), backup: backupSuffix(p.Backup, ".bak"), hide: !execution.UnlessOff(p.ShowChanges),
		raw: strings.Contains(mentioned, `\r`) || strings.Contains(mentioned, "\r"),
	}.apply(host, func(text string) (string, error) {
		replaced, count, err := compiled.Sub(repl, text, int(p.Count))
		if count > 0 || err != nil || strings.Contains("\n"+strings.ReplaceAll(text, "\r\n", "\n")+"\n", "\n"+fallback) {
			return replaced, err
		}
		return p.add(text, fallback), nil
	})
}
