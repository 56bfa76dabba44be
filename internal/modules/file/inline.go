package file

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// inline is the arguments that give a file's content without a source.
type inline struct {
	Contents   value.Entry `salt:"contents"`
	FromPillar []string    `salt:"contents_pillar"`
	FromGrains []string    `salt:"contents_grains"`
	Delimiter  string      `salt:"contents_delimiter"`
	Newline    *bool       `salt:"contents_newline"`
	AllowEmpty *bool       `salt:"allow_empty"`
}

func (p inline) ways() (count int) {
	for _, given := range []bool{p.Contents.Value != nil && p.Contents.Value != value.None{}, p.FromPillar != nil, p.FromGrains != nil} {
		if given {
			count++
		}
	}
	return count
}

func (p inline) text(ctx context.Context, host *execution.Host) (string, error) {
	parts, err := p.parts(ctx, host)
	if err != nil {
		return "", err
	}
	if len(parts) == 1 && !utf8.ValidString(parts[0]) {
		return parts[0], nil
	}
	var whole strings.Builder
	for _, part := range parts {
		whole.WriteString(withNewline(strings.ReplaceAll(part, "\r\n", "\n")))
	}
	switch text := whole.String(); {
	case text == "" && !execution.UnlessOff(p.AllowEmpty):
		return "", errors.New("the contents are empty. Set allow_empty to True to allow the managed file to be empty")
	case execution.UnlessOff(p.Newline):
		return text, nil
	default:
		return strings.TrimRight(text, "\n"), nil
	}
}

func withNewline(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

func (p inline) parts(ctx context.Context, host *execution.Host) ([]string, error) {
	switch {
	case p.FromPillar != nil:
		pillar, err := host.Pillar(ctx)
		if err != nil {
			return nil, err
		}
		return p.lookUp("Pillar", pillar, p.FromPillar)
	case p.FromGrains != nil:
		return p.lookUp("Grain", host.Grains(), p.FromGrains)
	}
	return texts("contents", p.Contents)
}

func (p inline) lookUp(kind string, data *value.Map, keys []string) ([]string, error) {
	var all []string
	for _, key := range keys {
		found, err := require(kind, data, key, p.Delimiter)
		if err != nil {
			return nil, err
		}
		parts, err := texts(kind+" "+key, value.Entry{Value: found})
		if err != nil {
			return nil, err
		}
		all = append(all, parts...)
	}
	if len(keys) != 1 {
		return []string{strings.Join(all, "\n")}, nil
	}
	return all, nil
}

// require refuses a missing key, so that nothing is ever written in place of its data.
func require(kind string, data *value.Map, key, delimiter string) (value.Value, error) {
	found, ok := value.Traverse(data, key, delimiter)
	if !ok {
		return nil, fmt.Errorf("%s %s does not exist", kind, key)
	} else if found == (value.None{}) {
		return nil, fmt.Errorf("%s %s has no value", kind, key)
	}
	return found, nil
}

// texts reads one scalar or a list of them.
func texts(name string, e value.Entry) ([]string, error) {
	if e.Value == nil {
		return nil, nil
	}
	var all []string
	for _, item := range e.Items() {
		text, ok := item.Text()
		if !ok {
			return nil, errors.New(name + " must be text or a list of texts, and has " + item.Value.TypeName() + "; quote a line that has a colon")
		}
		all = append(all, text)
	}
	return all, nil
}
