package slsutil

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/internal/source"
	"github.com/natron-fleet/natron/value"
)

func renderer(ctx context.Context, host *execution.Host, p struct {
	Path     string `salt:"path"`
	Text     string `salt:"string"`
	Pipeline string `salt:"default_renderer"`
	execution.Rest
}) (value.Value, error) {
	pipeline := cmp.Or(p.Pipeline, "jinja|yaml")
	if p.Path == "" && p.Text == "" {
		return nil, errors.New("takes either path or string")
	} else if p.Path == "" {
		return render.Data(ctx, host, "<string>", p.Text, pipeline, p.Kwargs)
	}
	given, _ := p.Kwargs.Entry("saltenv")
	env, _ := given.Text()
	var (
		text string
		err  error
	)
	env, name, served := source.ParseSalt(host, p.Path, env)
	if served {
		p.Kwargs.Set("saltenv", value.String(env))
		text, err = render.Read(ctx, host.Files, env, name)
	} else {
		name = source.Redact(p.Path)
		text, err = source.Unverified(p.Path).Text(ctx, host)
	}
	if err != nil {
		return nil, err
	}
	return render.Data(ctx, host, name, text, pipeline, p.Kwargs)
}

func checkFormat(format string) error {
	if format != "json" && format != "yaml" {
		return fmt.Errorf("the serializer %q is not supported; use json or yaml", format)
	}
	return nil
}

func serialize(ctx context.Context, host *execution.Host, p struct {
	Format string      `salt:"serializer"`
	Object value.Value `salt:"obj"`
	Indent value.Value `salt:"indent"`
	Sorted bool        `salt:"sort_keys"`
	Flow   value.Value `salt:"default_flow_style"`
	// YAML has its accents unescaped either way, and reads back the same.
	Unicode bool `salt:"allow_unicode"`
}) (value.Value, error) {
	if err := checkFormat(p.Format); err != nil {
		return nil, err
	}
	if p.Format == "json" {
		return filter(ctx, host, "json", p.Object, value.Bool(p.Sorted), p.Indent)
	}
	if p.Indent != nil && p.Indent != value.Int(2) {
		return nil, errors.New("YAML is always indented by 2")
	}
	return filter(ctx, host, "yaml", p.Object, p.Flow)
}

// filter applies a Jinja filter that returns text. A nil value is None.
func filter(ctx context.Context, host *execution.Host, name string, subject value.Value, args ...value.Value) (value.String, error) {
	vars := value.NewMap()
	for i := range args {
		args[i] = cmp.Or[value.Value](args[i], value.None{})
	}
	vars.Set("subject", cmp.Or[value.Value](subject, value.None{}))
	vars.Set("args", value.NewList(args...))
	text, err := render.Standalone(ctx, name, "{{ subject | "+name+"(*args) }}", vars, host.Table)
	return value.String(text), err
}

func deserialize(_ context.Context, _ *execution.Host, p struct {
	Format string `salt:"serializer"`
	Text   string `salt:"stream_or_string"`
}) (value.Value, error) {
	if err := checkFormat(p.Format); err != nil {
		return nil, err
	}
	if p.Format == "json" {
		return value.ParseJSON([]byte(p.Text))
	}
	return value.ParseYAML("", []byte(p.Text))
}

const widestBanner = 1000

// banner keeps Salt's default wording, so that managed files do not change when Natron takes over.
func banner(ctx context.Context, host *execution.Host, p struct {
	Width   int     `salt:"width"`
	Comment *string `salt:"commentchar"`
	Border  string  `salt:"borderchar"`
	Start   *string `salt:"blockstart"`
	End     *string `salt:"blockend"`
	Title   *string `salt:"title"`
	Text    *string `salt:"text"`
	Newline bool    `salt:"newline"`
}) (value.Value, error) {
	width, comment := cmp.Or(p.Width, 72), *cmp.Or(p.Comment, new("#"))
	left, right := strings.TrimRight(comment, " "), strings.TrimSpace(comment)
	inner := width - utf8.RuneCountInString(left+right) - 2
	if inner <= 0 || width > widestBanner {
		return nil, fmt.Errorf("width must leave room for text, and be at most %d", widestBanner)
	}
	border := comment + strings.Repeat(string([]rune(cmp.Or(p.Border, "#"))[:1]), inner+2) + right
	spacer := comment + strings.Repeat(" ", max(width-2*utf8.RuneCountInString(comment), 0)) + comment
	lines := []string{border}
	for i, paragraph := range []string{
		*cmp.Or(p.Title, new("THIS FILE IS MANAGED BY SALT - DO NOT EDIT")),
		*cmp.Or(p.Text, new("The contents of this file are managed by Salt. Any changes to this file may be overwritten automatically and without warning.")),
	} {
		wrapped, err := filter(ctx, host, "wordwrap", value.String(strings.ReplaceAll(paragraph, "\n", " ")), value.Int(inner))
		if err != nil {
			return nil, err
		}
		lines = append(lines, spacer)
		for line := range strings.Lines(string(wrapped)) {
			line = strings.TrimSuffix(line, "\n")
			if spare := inner - utf8.RuneCountInString(line); i == 0 {
				line = strings.Repeat(" ", spare/2+spare&inner&1) + line // as Python's str.center rounds
			}
			lines = append(lines, fmt.Sprintf("%s %-*s %s", left, inner, line, right))
		}
	}
	lines = append(lines, border)
	if p.Start != nil {
		lines = append([]string{*p.Start}, lines...)
	}
	if p.End != nil {
		lines = append(lines, *p.End)
	}
	if p.Newline {
		lines = append(lines, "")
	}
	return value.String(strings.Join(lines, "\n")), nil
}
