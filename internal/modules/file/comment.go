package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

type commentParameters struct {
	named
	Regex  string      `salt:"regex"`
	Char   string      `salt:"char"`
	Backup value.Entry `salt:"backup"`
	// IgnoreMissing is about the pattern, not the file.
	IgnoreMissing bool `salt:"ignore_missing"`
}

func comment(_ context.Context, host *execution.Host, p commentParameters) (execution.Outcome, error) {
	return p.toggle(host, func(text, mark string, compiled pattern) (string, bool, error) {
		if rest, commented := strings.CutPrefix(strings.TrimLeft(text, " \t"), mark); commented {
			found, err := matchesAfterBlanks(compiled, strings.TrimLeft(rest, mark))
			return text, found, err
		}
		found, err := compiled.matchesStart(strings.TrimSuffix(text, "\r"))
		if found {
			text = mark + text
		}
		return text, found, err
	})
}

func uncomment(_ context.Context, host *execution.Host, p commentParameters) (execution.Outcome, error) {
	return p.toggle(host, func(text, mark string, compiled pattern) (string, bool, error) {
		bare := strings.TrimPrefix(text, mark)
		found, err := matchesAfterBlanks(compiled, bare)
		for found && strings.HasPrefix(text, mark) {
			text = text[len(mark):]
		}
		return text, found, err
	})
}

func matchesAfterBlanks(compiled pattern, text string) (bool, error) {
	text = strings.TrimSuffix(text, "\r")
	if found, err := compiled.matchesStart(text); found || err != nil {
		return found, err
	}
	return compiled.matchesStart(strings.TrimLeft(text, " \t"))
}

// toggle passes each line to one, which also says whether it matches, commented or not.
func (p commentParameters) toggle(host *execution.Host, one func(text, mark string, compiled pattern) (string, bool, error)) (execution.Outcome, error) {
	if p.Regex == "" {
		return execution.Outcome{}, errors.New("needs a regex")
	}
	compiled, err := compile(p.Regex, 0)
	if err != nil {
		return execution.Outcome{}, err
	}
	return edit{name: p.Name, backup: backupSuffix(p.Backup, ".bak")}.applyToLines(host, func(lines []string) ([]string, error) {
		seen := p.IgnoreMissing
		for i, text := range lines {
			var found bool
			if lines[i], found, err = one(text, cmp.Or(p.Char, "#"), compiled); err != nil {
				return nil, err
			}
			seen = seen || found
		}
		if !seen {
			return nil, fmt.Errorf("%s: Pattern not found", p.Regex)
		}
		return lines, nil
	})
}
