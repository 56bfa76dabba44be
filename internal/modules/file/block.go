package file

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/textfile"
	"github.com/natron-fleet/natron/value"
)

type blockParameters struct {
	named
	Start   string `salt:"marker_start"`
	End     string `salt:"marker_end"`
	Content string `salt:"content"`
	pieces
	ifNotFound
	Backup        value.Entry `salt:"backup"`
	ShowChanges   *bool       `salt:"show_changes"`
	AppendNewline *bool       `salt:"append_newline"`
	InsertBefore  string      `salt:"insert_before_match"`
	InsertAfter   string      `salt:"insert_after_match"`
}

func blockreplace(ctx context.Context, host *execution.Host, p blockParameters) (execution.Outcome, error) {
	p.Start, p.End = cmp.Or(p.Start, "#-- start managed zone --"), cmp.Or(p.End, "#-- end managed zone --")
	if places := []bool{p.Append, p.Prepend, p.InsertBefore != "", p.InsertAfter != ""}; slices.Contains(places[slices.Index(places, true)+1:], true) {
		return execution.Outcome{}, errors.New("only one of append_if_not_found, prepend_if_not_found, insert_before_match, and insert_after_match is permitted")
	}
	body, err := p.body(ctx, host)
	if err != nil {
		return execution.Outcome{}, err
	}
	if strings.Contains(body, p.End) || strings.Contains(p.Start+p.End, "\n") {
		return execution.Outcome{}, errors.New("each marker must be one line, and the content must not contain marker_end")
	}
	return edit{name: p.Name, backup: backupSuffix(p.Backup, ".bak"), hide: !execution.UnlessOff(p.ShowChanges)}.applyToLines(host, func(lines []string) ([]string, error) {
		filled, found, err := p.fill(lines, body)
		if found || err != nil {
			return filled, err
		}
		at, err := p.place(lines)
		return slices.Insert(lines, at, textfile.Lines(p.Start+"\n"+body+p.End)...), err
	})
}

// body returns all that comes between the first marker's line and the second marker.
func (p blockParameters) body(ctx context.Context, host *execution.Host) (string, error) {
	body := p.Content
	if path, err := absolute(p.Name); err == nil {
		for _, gathered := range accumulatedFor(host, path).View() {
			for _, item := range gathered.Items() {
				if body != "" {
					body += "\n"
				}
				body += value.Text(item.Value)
			}
		}
	}
	rendered, err := p.read(ctx, host)
	body = strings.ReplaceAll(body+strings.Join(rendered, ""), "\r\n", "\n")
	if p.AppendNewline == nil && !strings.HasSuffix(body, "\n") || p.AppendNewline != nil && *p.AppendNewline {
		body += "\n"
	}
	return body, err
}

// fill puts the body into every marked block.
func (p blockParameters) fill(lines []string, body string) (filled []string, found bool, err error) {
	inside := false
	for _, text := range lines {
		if !inside {
			filled, inside = append(filled, text), strings.Contains(text, p.Start)
		} else if at := strings.Index(text, p.End); at >= 0 {
			filled, inside, found = append(filled, textfile.Lines(body+text[at:])...), false, true
		}
	}
	if inside {
		return nil, false, errors.New("unterminated marked block. End of file reached before marker_end")
	}
	return filled, found, nil
}

// place returns the line before which a new block goes.
func (p blockParameters) place(lines []string) (int, error) {
	switch expression := p.InsertBefore + p.InsertAfter; {
	case p.Prepend:
		return 0, nil
	case p.Append:
		return len(lines), nil
	case expression != "":
		compiled, err := compile(expression, 0)
		if err != nil {
			return 0, err
		}
		for at, text := range lines {
			if found, err := compiled.search(text); found && p.InsertAfter != "" {
				return at + 1, nil
			} else if found || err != nil {
				return at, err
			}
		}
	}
	return 0, errors.New("cannot edit marked block. Markers were not found in file; set append_if_not_found to add them")
}
