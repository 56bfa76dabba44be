package cron

import (
	"cmp"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/textfile"
)

// These are Salt's own marks, so that either program can take over the other's crontab.
const (
	managedMark    = "# Lines below here are managed by Salt, do not edit"
	identifierMark = "SALT_CRON_IDENTIFIER:"
	disabledMark   = "#DISABLED#"
)

// job is a command with its schedule, which is five fields or one such as @reboot.
type job struct {
	schedule                     []string
	command, comment, identifier string
	disabled                     bool
}

// entry is some lines of the managed part: a job with the comment above it, a variable, or neither.
type entry struct {
	lines    []string
	job      *job
	variable string
}

// table is a crontab. What no state changes is written back as it was read.
type table struct {
	unmanaged []string
	entries   []entry
}

func parse(text string) *table {
	lines := textfile.Lines(text)
	mark := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) == managedMark })
	if mark < 0 {
		return &table{unmanaged: lines}
	}
	t := &table{unmanaged: lines[:mark]}
	var above []string
	for _, line := range lines[mark+1:] {
		found := parseJob(line)
		switch trimmed := strings.TrimSpace(line); {
		case found != nil:
			found.comment, found.identifier = parseComment(above)
			t.entries, above = append(t.entries, entry{lines: append(above, line), job: found}), nil
		case strings.HasPrefix(trimmed, "#"):
			above = append(above, line)
		default:
			name, _, _ := strings.Cut(trimmed, "=")
			t.entries, above = append(t.entries, entry{lines: above}, entry{lines: []string{line}, variable: strings.TrimSpace(name)}), nil
		}
	}
	t.entries = append(t.entries, entry{lines: above})
	return t
}

func parseJob(line string) *job {
	rest, disabled := strings.CutPrefix(strings.TrimSpace(line), disabledMark)
	if rest == "" || !strings.ContainsAny(rest[:1], "@*~0123456789") {
		return nil
	}
	found, fields := &job{disabled: disabled}, 5
	if rest[0] == '@' {
		fields = 1
	}
	for range fields {
		end := strings.IndexAny(rest, " \t")
		if end < 0 {
			return nil
		}
		found.schedule, rest = append(found.schedule, rest[:end]), strings.TrimSpace(rest[end:])
	}
	found.command = rest
	return found
}

func parseComment(lines []string) (comment, identifier string) {
	var texts []string
	for _, line := range lines {
		text, named, _ := strings.Cut(line, identifierMark)
		texts, identifier = append(texts, text), cmp.Or(strings.TrimSpace(named), identifier)
	}
	return tidyComment(strings.Join(texts, "\n")), identifier
}

// tidyComment returns a comment as it reads back from a crontab.
func tidyComment(comment string) string {
	lines := strings.Split(comment, "\n")
	for i, line := range lines {
		lines[i] = strings.TrimSpace(strings.TrimLeft(line, "# \t"))
	}
	return strings.Trim(strings.Join(lines, "\n"), "\n")
}

func (j *job) lines() []string {
	var lines []string
	heading := j.comment
	if j.identifier != "" {
		heading = strings.TrimSpace(heading + " " + identifierMark + j.identifier)
	}
	for _, line := range textfile.Lines(heading) {
		lines = append(lines, "# "+line)
	}
	line := strings.Join(j.schedule, " ") + " " + j.command
	if j.disabled {
		line = disabledMark + line
	}
	return append(lines, line)
}

func (t *table) String() string {
	lines := append(slices.Clone(t.unmanaged), managedMark)
	for _, e := range t.entries {
		lines = append(lines, e.lines...)
	}
	return textfile.Join(lines)
}

// findJob looks by identifier, and then for the same command without one. It returns -1 for none.
func (t *table) findJob(identifier, command string) int {
	if at := slices.IndexFunc(t.entries, func(e entry) bool { return e.job != nil && identifier != "" && e.job.identifier == identifier }); at >= 0 {
		return at
	}
	return slices.IndexFunc(t.entries, func(e entry) bool { return e.job != nil && e.job.identifier == "" && e.job.command == command })
}

// addJob keeps a stray comment at the end from becoming the job's own.
func (t *table) addJob(j *job) {
	at := len(t.entries)
	if at > 0 && t.entries[at-1].job == nil && t.entries[at-1].variable == "" {
		at--
	}
	t.entries = slices.Insert(t.entries, at, entry{lines: j.lines(), job: j})
}

// addVariable puts it above every job, since it applies only to those below it.
func (t *table) addVariable(name, line string) {
	at := slices.IndexFunc(t.entries, func(e entry) bool { return e.job != nil })
	if at < 0 {
		at = len(t.entries)
	}
	t.entries = slices.Insert(t.entries, at, entry{lines: []string{line}, variable: name})
}
