package syntax

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/value"
)

// Options are the settings of Salt's jinja_env and jinja_sls_env. The zero value is Salt's default.
type Options struct {
	TrimBlocks          bool `salt:"trim_blocks"`
	LstripBlocks        bool `salt:"lstrip_blocks"`
	KeepTrailingNewline bool `salt:"keep_trailing_newline"`

	BlockStart    string `salt:"block_start_string"`
	BlockEnd      string `salt:"block_end_string"`
	VariableStart string `salt:"variable_start_string"`
	VariableEnd   string `salt:"variable_end_string"`
	CommentStart  string `salt:"comment_start_string"`
	CommentEnd    string `salt:"comment_end_string"`
}

// With returns the options with settings laid over them. Any setting that is not supported is an error.
func (o Options) With(settings *value.Map) (Options, error) {
	known := value.Names(o)
	for _, e := range settings.View() {
		if !slices.Contains(known, e.KeyText()) && !isDefault(e) {
			return o, value.Errorf(e.Pos, "the Jinja setting %q is not supported; use only %s", e.KeyText(), strings.Join(known, ", "))
		}
	}
	err := value.Decode(settings, &o)
	return o, err
}

// isDefault reports whether an unsupported setting merely restates what happens anyway.
func isDefault(e value.Entry) bool {
	return !value.Truthy(e.Value) || (e.KeyText() == "newline_sequence" && e.Value == value.String("\n"))
}

func (o Options) withDefaults() Options {
	o.BlockStart, o.BlockEnd = cmp.Or(o.BlockStart, "{%"), cmp.Or(o.BlockEnd, "%}")
	o.VariableStart, o.VariableEnd = cmp.Or(o.VariableStart, "{{"), cmp.Or(o.VariableEnd, "}}")
	o.CommentStart, o.CommentEnd = cmp.Or(o.CommentStart, "{#"), cmp.Or(o.CommentEnd, "#}")
	return o
}

const headerMark = "#jinja2:"

// header is a `#jinja2:` line, which is the first of a file or follows its `#!` line.
type header struct {
	start, end, line int
}

func findHeader(source string) (header, bool) {
	h := header{line: 1}
	if strings.HasPrefix(source, "#!") {
		h.start, h.line = strings.IndexByte(source, '\n')+1, 2
	}
	text, _, ended := strings.Cut(source[h.start:], "\n")
	if h.end = h.start + len(text); ended {
		h.end++
	}
	return h, strings.HasPrefix(text, headerMark)
}

// apply reads settings written as {"name": value} or as name: value, name: value.
func (h header) apply(source string, options Options) Options {
	text := strings.TrimSpace(source[h.start+len(headerMark) : h.end])
	if !strings.HasPrefix(text, "{") {
		text = "{" + text + "}"
	}
	l := newLexer(text+" }}", Options{})
	l.line = h.line
	l.lexTag(printEnd, "}}")
	p := newParser(l.finish())
	p.expect("{")
	settings := value.NewMap()
	for _, pair := range p.dict().Pairs {
		settings.Set(value.Text(h.literal(pair.Key)), h.literal(pair.Value))
	}
	p.expectKind(printEnd)
	options, err := options.With(settings)
	if err != nil {
		fail(h.line, "%v", err)
	}
	return options
}

func (h header) literal(node Node) value.Value {
	switch node := node.(type) {
	case *Constant:
		return node.Value
	case *Name:
		return value.String(node.Name)
	}
	panic(&Error{Line: h.line, Message: fmt.Sprintf("write settings as in `%s trim_blocks: True, lstrip_blocks: True`", headerMark)})
}
