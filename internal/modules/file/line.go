package file

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/pyregexp"
	"github.com/natron-fleet/natron/value"
)

// lineEdit is in the order of Salt's file.line function.
type lineEdit struct {
	Content     *string     `salt:"content"`
	Match       string      `salt:"match"`
	Mode        string      `salt:"mode"`
	Location    string      `salt:"location"`
	Before      string      `salt:"before"`
	After       string      `salt:"after"`
	ShowChanges *bool       `salt:"show_changes"`
	Backup      value.Entry `salt:"backup"`
	Quiet       bool        `salt:"quiet"`
	Indent      *bool       `salt:"indent"`
}

type lineParameters struct {
	named
	lineEdit
	Create bool `salt:"create"`
	owner
	FileMode string `salt:"file_mode"`
}

func line(_ context.Context, host *execution.Host, p lineParameters) (_ execution.Outcome, err error) {
	p.Mode = strings.ToLower(p.Mode)
	rewrite, ok := map[string]func([]string) ([]string, error){"delete": p.remove, "replace": p.replace, "insert": p.insert, "ensure": p.insert}[p.Mode]
	if !ok {
		return execution.Outcome{}, errors.New("mode must be ensure, replace, delete or insert")
	} else if p.Content == nil && (p.Mode != "delete" || p.Match == "") {
		return execution.Outcome{}, errors.New("needs content; only mode: delete can do with match alone")
	}
	e := edit{name: p.Name, missing: choose(p.Create, create, choose(p.Quiet, skip, fail)), backup: backupSuffix(p.Backup, ""), hide: !execution.UnlessOff(p.ShowChanges)}
	if p.Create {
		if e.want, err = p.with(host, p.FileMode); err != nil {
			return execution.Outcome{}, err
		}
	}
	return e.applyToLines(host, rewrite)
}

// positions returns the lines that hold an expression, as a pattern or as it is written.
func positions(lines []string, expression string) ([]int, error) {
	compiled, invalid := compile(expression, pyregexp.DotAll)
	var found []int
	for i, text := range lines {
		matches := strings.Contains(text, expression)
		if !matches && invalid == nil {
			var err error
			if matches, err = compiled.search(strings.TrimSuffix(text, "\r") + "\n"); err != nil {
				return nil, err
			}
		}
		if matches {
			found = append(found, i)
		}
	}
	return found, nil
}

// matching falls back on the content, which need not be a valid pattern.
func (p lineEdit) matching(lines []string) ([]int, error) {
	switch {
	case p.Match != "":
		if _, err := compile(p.Match, pyregexp.DotAll); err != nil {
			return nil, fmt.Errorf("match: %w", err)
		}
		return positions(lines, p.Match)
	case p.Before != "" || p.After != "":
		return nil, fmt.Errorf("mode: %s finds its line with match, not with before or after", p.Mode)
	case strings.TrimSpace(*p.Content) == "":
		return nil, errors.New("needs match, or content that is not empty")
	}
	return positions(lines, strings.TrimSuffix(*p.Content, "\n"))
}

// block returns the content's lines, the first with the indentation of a neighbour.
func (p lineEdit) block(neighbour string) []string {
	lines := strings.Split(strings.TrimSuffix(*p.Content, "\n"), "\n")
	if execution.UnlessOff(p.Indent) {
		lines[0] = indentation(neighbour) + strings.TrimLeft(lines[0], " \t")
	}
	return lines
}

func indentation(text string) string { return text[:len(text)-len(strings.TrimLeft(text, " \t"))] }

func sameLine(a, b string) bool { return strings.TrimSpace(a) == strings.TrimSpace(b) }

// isAt reports whether the content starts at a line, however it is indented.
func (p lineEdit) isAt(lines []string, at int) bool {
	block := p.block("")
	return at >= 0 && at+len(block) <= len(lines) && slices.EqualFunc(lines[at:at+len(block)], block, sameLine)
}

// covers reports whether a line is part of the content, where that is already in place.
func (p lineEdit) covers(lines []string, at int) bool {
	for back := range p.block("") {
		if p.isAt(lines, at-back) {
			return true
		}
	}
	return false
}

// remove takes every match, where Salt takes one more on each run.
func (p lineEdit) remove(lines []string) ([]string, error) {
	found, err := p.matching(lines)
	var kept []string
	for i, text := range lines {
		if _, matched := slices.BinarySearch(found, i); !matched {
			kept = append(kept, text)
		}
	}
	return kept, err
}

// replace changes the first match. If the new line is no match, a later run would go on to the next
// one, so all are changed now.
func (p lineEdit) replace(lines []string) ([]string, error) {
	found, err := p.matching(lines)
	if err != nil || len(found) == 0 {
		return lines, err
	}
	again, err := p.matching(p.block(lines[found[0]]))
	if len(again) > 0 {
		found = found[:1]
	}
	for _, at := range slices.Backward(found) {
		if block := p.block(lines[at]); len(block) == 1 || !p.covers(lines, at) {
			lines = slices.Replace(lines, at, at+1, block...)
		}
	}
	return lines, err
}

// anchor finds the one line that before or after names. The content itself is no rival to it.
func (p lineEdit) anchor(lines []string, argument, expression string) (int, error) {
	found, err := positions(lines, expression)
	if others := slices.DeleteFunc(slices.Clone(found), func(at int) bool { return p.covers(lines, at) }); len(others) > 0 {
		found = others
	}
	if err == nil && len(found) != 1 {
		err = fmt.Errorf("%s must match one line, and matches %d", argument, len(found))
	}
	if err != nil {
		return 0, err
	}
	return found[0], nil
}

func (p lineEdit) insert(lines []string) ([]string, error) {
	size := len(p.block(""))
	// put adds the content before a line, unless it starts at already.
	put := func(at, already, neighbour int) ([]string, error) {
		if p.isAt(lines, already) {
			return lines, nil
		}
		like := *p.Content
		if neighbour >= 0 && neighbour < len(lines) {
			like = lines[neighbour]
		}
		return slices.Insert(lines, at, p.block(like)...), nil
	}
	switch ensuring := p.Mode == "ensure"; {
	case !ensuring && p.Location == "start":
		return put(0, 0, -1)
	case !ensuring && p.Location == "end":
		return put(len(lines), len(lines)-size, -1)
	case !ensuring && p.Location != "":
		return nil, errors.New("location must be start or end")
	case p.Before == "" && p.After == "":
		return nil, errors.New("needs before or after, or for mode: insert a location")
	case p.Before == "":
		after, err := p.anchor(lines, "after", p.After)
		if err != nil || p.covers(lines, after) {
			return lines, err
		}
		return put(after+1, after+1, after)
	}
	before, err := p.anchor(lines, "before", p.Before)
	if err != nil || p.covers(lines, before) {
		return lines, err
	}
	if p.After == "" {
		return put(before, before-size, before)
	}
	after, err := p.anchor(lines, "after", p.After)
	switch {
	case err != nil:
		return nil, err
	case p.Mode == "insert":
		return put(before, before-size, before)
	}
	return p.ensureBetween(lines, after, before)
}

func (p lineEdit) ensureBetween(lines []string, after, before int) ([]string, error) {
	for at := range lines {
		if p.isAt(lines, at) {
			return lines, nil
		}
	}
	if before <= after || before > after+2 {
		return nil, errors.New(`"before" must follow "after", with at most one line between them`)
	}
	return slices.Replace(lines, after+1, before, p.block(lines[after])...), nil
}
