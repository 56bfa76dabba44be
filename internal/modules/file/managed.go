package file

import (
	"context"
	"errors"
	"fmt"
	"strings"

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
