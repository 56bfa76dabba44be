package file

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/source"
	"github.com/natron-fleet/natron/value"
)

type managedParameters struct {
	Name string `salt:"name"`
	source.Spec
	source.Template
	owner
	handling
	inline
	Mode     string `salt:"mode"`
	Encoding string `salt:"encoding"`
	execution.Rest
}

// inline is the arguments that give a file's content without a source.
type inline struct {
	Contents   value.Entry `salt:"contents"`
	FromPillar []string    `salt:"contents_pillar"`
	FromGrains []string    `salt:"contents_grains"`
	Delimiter  string      `salt:"contents_delimiter"`
	Newline    *bool       `salt:"contents_newline"`
	AllowEmpty *bool       `salt:"allow_empty"`
}

func managed(ctx context.Context, host *execution.Host, p managedParameters) (execution.Outcome, error) {
	// Salt gives a template any other argument, and formulas whose context is indented too little count on it.
	if p.Kwargs.Len() > 0 {
		p.Defaults = value.Merge(p.Kwargs, p.Defaults)
	}
	keepMode := isKeep(p.Mode)
	if err := p.validate(keepMode); err != nil {
		return execution.Outcome{}, err
	}
	if keepMode {
		p.Mode = ""
	}
	f, err := newWholeFile(host, p.Name, p.owner, p.Mode, p.handling)
	if err != nil {
		return execution.Outcome{}, err
	}
	switch {
	case !f.needsContent():
	case p.Given():
		found, err := p.Find(ctx, host)
		if missing, ok := errors.AsType[*source.Missing](err); ok && missing.Local && host.Test {
			promise(host, f.path)
			return execution.Outcome{Changes: oneChange("newfile", f.path), Comment: missing.Message + " yet"}, nil
		} else if err != nil {
			return execution.Outcome{}, err
		}
		if err := f.useSource(ctx, found, p.Template, keepMode); err != nil {
			return execution.Outcome{}, err
		}
	case p.ways() > 0:
		text, err := p.text(ctx, host)
		if err == nil {
			text, err = p.RenderText(ctx, host, "contents of "+f.path, text, f.variables())
		}
		if err != nil {
			return execution.Outcome{}, err
		}
		f.content = &content{text: text}
	}
	return f.converge(ctx)
}

func isKeep(mode string) bool { return strings.EqualFold(mode, "keep") }

func (p managedParameters) validate(keepMode bool) error {
	switch {
	case p.Given() && p.ways() > 0:
		return errors.New("'source' cannot be used in combination with 'contents', 'contents_pillar', or 'contents_grains'")
	case p.ways() > 1:
		return errors.New("only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted")
	case keepMode && !p.Given():
		return errors.New("mode: keep needs a source to take the mode from")
	}
	return checkEncoding(p.Encoding)
}

func checkEncoding(name string) error {
	switch strings.ToLower(name) {
	case "", "utf-8", "utf8", "utf_8", "ascii":
		return nil
	}
	return fmt.Errorf("encoding: %s is not supported; Natron writes UTF-8, or a source's own bytes", name)
}

func newWholeFile(host *execution.Host, name string, o owner, mode string, h handling) (_ *wholeFile, err error) {
	f := &wholeFile{host: host, handling: h}
	if f.path, err = absolute(name); err != nil {
		return nil, err
	}
	if f.want, err = o.with(host, mode); err != nil {
		return nil, err
	}
	return f, f.examine()
}

func (f *wholeFile) useSource(ctx context.Context, found *source.File, template source.Template, keepMode bool) error {
	if keepMode {
		if f.want.Mode = found.Mode; found.Mode == nil {
			return errors.New("mode: keep needs a salt:// or local source")
		}
	}
	if !template.IsSet() {
		f.content = &content{file: found}
		return nil
	}
	text, err := template.Render(ctx, found, f.variables())
	f.content = &content{text: text}
	return err
}

// variables returns what Salt gives a file's template besides the usual.
func (f *wholeFile) variables() *value.Map {
	vars := value.NewMap()
	set := func(name, text string) {
		if vars.Set(name, value.String(text)); text == "" {
			vars.Set(name, value.None{})
		}
	}
	set("name", f.path)
	set("user", f.want.User)
	set("group", f.want.Group)
	if set("mode", ""); f.want.Mode != nil {
		set("mode", f.want.Mode.String())
	}
	if gathered := accumulatedFor(f.host, f.path); gathered != nil {
		vars.Set("accumulator", gathered)
	}
	return vars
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
	case text == "" && !unlessOff(p.AllowEmpty):
		return "", errors.New("the contents are empty. Set allow_empty to True to allow the managed file to be empty")
	case unlessOff(p.Newline):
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

// accumulators holds the lists that file.accumulated has made in this job, by file and then by name.
type accumulators struct{ value.Map }

func accumulatedFor(host *execution.Host, path string) *value.Map {
	found, _ := execution.Remembered[accumulators](host.Memo).Get(path)
	gathered, _ := found.(*value.Map)
	return gathered
}

func accumulated(_ context.Context, host *execution.Host, p struct {
	Name     string      `salt:"name"`
	Filename string      `salt:"filename"`
	Text     value.Value `salt:"text"`
}) (execution.Outcome, error) {
	path, err := absolute(p.Filename)
	if err != nil {
		return execution.Outcome{}, err
	} else if p.Text == nil {
		return execution.Outcome{}, errors.New("no text supplied for accumulator")
	}
	items, isList := p.Text.(*value.List)
	if !isList {
		items = value.NewList(p.Text)
	}
	addition := value.NewMap()
	addition.Set(p.Name, items)
	execution.Remembered[accumulators](host.Memo).Branch(path).Update(addition, true)
	return unchanged("Accumulator %s for file %s was charged by text", p.Name, path)
}
