package file

import (
	"fmt"
	"strings"
	"time"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/pyregexp"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/internal/textfile"
	"github.com/natron-fleet/natron/value"
)

// whenMissing is what an edit does about a file that is not there.
type whenMissing int

const (
	fail whenMissing = iota
	skip
	create
	createWithParents
)

func choose(condition bool, then, otherwise whenMissing) whenMissing {
	if condition {
		return then
	}
	return otherwise
}

// edit changes part of a text file.
type edit struct {
	name    string
	missing whenMissing
	backup  string
	hide    bool
	// raw leaves CRLF in the text, for an edit that is about line ends.
	raw  bool
	want wanted
}

// backupSuffix reads a backup argument: a suffix, True or False.
func backupSuffix(argument value.Entry, byDefault string) string {
	switch {
	case argument.Value == nil:
		return byDefault
	case !value.Truthy(argument.Value):
		return ""
	case argument.Value != value.Bool(true):
		return value.Text(argument.Value)
	case byDefault != "":
		return byDefault
	}
	return time.Now().UTC().Format(".2006-01-02-15-04-05")
}

func pendingEdit(path string) (execution.Outcome, error) {
	return execution.Outcome{Changes: oneChange(path, "updated"), Comment: "File " + path + " is set to be updated once it exists"}, nil
}

func (e edit) apply(host *execution.Host, rewrite func(text string) (string, error)) (execution.Outcome, error) {
	path, has, err := inspect(e.name, true)
	if err != nil {
		return execution.Outcome{}, err
	}
	file, err := textfile.Read(path)
	switch {
	case err != nil:
		return execution.Outcome{}, err
	case strings.Contains(file.Raw, "\x00"):
		return execution.Outcome{}, fmt.Errorf("cannot perform string replacements on a binary file: %s", path)
	case file.Exists:
	case isPromised(host, path):
		return pendingEdit(path)
	case e.missing == skip:
		return unchanged("File %s is not present", path)
	case e.missing == fail:
		return execution.Outcome{}, fmt.Errorf("%s: file not found", path)
	}
	if e.raw {
		file = textfile.File{Exists: file.Exists, Raw: file.Raw, Text: file.Raw}
	}
	edited, err := rewrite(file.Text)
	if err != nil {
		return execution.Outcome{}, err
	}
	changes, rewritten := value.NewMap(), edited != file.Text || !file.Exists
	if edited != file.Text {
		changes.Set("diff", value.String(diff(file.Text, edited, !e.hide)))
	}
	if !file.Exists {
		promise(host, path)
		changes.Set("new", value.String(path))
	}
	if e.want.differences(has, changes); changes.Len() == 0 {
		return unchanged("No changes needed to be made")
	}
	return change(host, changes, "Changes would be made", "Changes were made", func() error {
		if !rewritten {
			return e.want.set(path, true)
		}
		if err := ensureParent(path, e.missing == createWithParents, safefile.Attributes{}); err != nil {
			return err
		}
		return safefile.WriteText(path, file.Encode(edited), safefile.Options{Attributes: e.want.Attributes, Backup: e.backup})
	})
}

// applyToLines is apply for an edit of whole lines.
func (e edit) applyToLines(host *execution.Host, rewrite func(lines []string) ([]string, error)) (execution.Outcome, error) {
	return e.apply(host, func(text string) (string, error) {
		lines, err := rewrite(textfile.Lines(text))
		return textfile.Rejoin(text, lines), err
	})
}

// pattern is a regular expression of Python's.
type pattern struct{ *pyregexp.Regexp }

func compile(text string, flags pyregexp.Flags) (pattern, error) {
	compiled, err := pyregexp.Compile(text, flags)
	return pattern{compiled}, err
}

func (p pattern) search(text string) (bool, error) {
	match, err := p.Search(text)
	return match != nil, err
}

func (p pattern) matchesStart(text string) (bool, error) {
	match, err := p.Match(text)
	return match != nil, err
}

// regexFlags reads a number, a name or a list of them. The default is MULTILINE.
func regexFlags(argument value.Value) (pyregexp.Flags, error) {
	if argument == nil {
		return pyregexp.Multiline, nil
	}
	var all pyregexp.Flags
	for _, item := range (value.Entry{Value: argument}).Items() {
		flag, ok := pyregexp.FlagNamed(value.Text(item.Value))
		if number, isNumber := item.Value.(value.Int); isNumber {
			flag = pyregexp.Flags(number)
		} else if !ok {
			return 0, fmt.Errorf("flags takes names such as IGNORECASE and MULTILINE, not %s", value.Text(item.Value))
		}
		all |= flag
	}
	return all, nil
}
