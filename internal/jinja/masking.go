package jinja

import (
	"strings"

	"github.com/natron-fleet/natron/internal/jinja/guard"
	"github.com/natron-fleet/natron/internal/jinja/library"
	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/internal/jinja/syntax"
	"github.com/natron-fleet/natron/value"
)

// Under a guard, any string is printed as a placeholder unless it is known to be the author's: a
// literal, or the output of a macro or a block. The few operations here that put such text together
// keep its parts apart. The result of any other is a value like the rest, so an omission is safe.

// maskSize is about what the guard keeps for one string, apart from its text.
const maskSize = 96

// masked returns what is written in the place of v.
func (r *renderer) masked(v value.Value) string {
	text := r.Str(v)
	// The text is put back later, however often it was printed.
	r.Pin(int64(len(text)) + maskSize)
	if masked, ok := r.env.Guard.Recall(text); ok {
		return masked
	}
	if python.IsList(v) || python.IsDict(v) || python.IsSequence(v, python.Generator) {
		return r.env.Guard.Hide(text, r.plainCopy(v))
	}
	return r.env.Guard.Hide(text, nil)
}

// shown is what is written for v, with or without a guard.
func (r *renderer) shown(v value.Value) string {
	if text := r.Str(v); r.env.Guard == nil || text == "" {
		return text
	}
	return r.masked(v)
}

// remember returns text, as the same kind of string, with its masked form noted.
func (r *renderer) remember(v value.Value, masked string) value.Value {
	text, ok := python.AsText(v)
	if !ok {
		return v
	}
	r.Pin(int64(len(text)+len(masked)) + maskSize)
	text = r.env.Guard.Remember(text, masked)
	if _, ok := v.(python.Markup); ok {
		return python.Markup(text)
	}
	return value.String(text)
}

func (r *renderer) literal(node *syntax.Constant) value.Value {
	text, ok := node.Value.(value.String)
	if !ok || r.env.Guard == nil {
		return node.Value
	}
	if r.literals == nil {
		r.literals = map[*syntax.Constant]value.Value{}
	}
	if r.literals[node] == nil {
		r.literals[node] = r.remember(text, string(text))
	}
	return r.literals[node]
}

// concatenated notes the parts of a text that was put together from them.
func (r *renderer) concatenated(result value.Value, parts ...value.Value) value.Value {
	if r.env.Guard == nil {
		return result
	}
	var masked strings.Builder
	for _, part := range parts {
		masked.WriteString(r.shown(part))
	}
	return r.remember(result, masked.String())
}

func (r *renderer) joined(result, separator, list value.Value) value.Value {
	items := r.Items(list)
	masked := make([]value.Value, len(items))
	for i, item := range items {
		masked[i] = value.String(r.masked(item))
	}
	between := r.shown(separator)
	r.Pin(python.Times(len(items), len(r.Str(separator))))
	return r.remember(result, r.Join(between, masked))
}

func (r *renderer) trimmed(result, subject value.Value) value.Value {
	masked, ok := r.env.Guard.Recall(r.Str(subject))
	if !ok {
		return result
	}
	return r.remember(result, r.env.Guard.Narrow(masked, r.Str(result)))
}

// called notes what a method of text has made.
func (r *renderer) called(result, function value.Value, args python.Args) value.Value {
	method, ok := function.(*python.Bound)
	if !ok || r.env.Guard == nil || !python.IsText(method.Self) {
		return result
	}
	switch method.Name {
	case "join":
		return r.joined(result, method.Self, args.Positional[0])
	case "strip", "lstrip", "rstrip":
		return r.trimmed(result, method.Self)
	}
	return result
}

func (r *renderer) guardedFilter(name string, subject value.Value, args python.Args) value.Value {
	if name == "load_yaml" || name == "load_json" {
		if masked, ok := r.env.Guard.Recall(r.Str(subject)); ok && guard.Hides(masked) {
			loaded, err := r.env.Guard.Parse("the text given to "+name, masked)
			python.Check(err)
			value.Relocate(loaded, func(value.Pos) value.Pos { return value.Pos{} })
			return r.Account(loaded)
		}
	}
	result := library.Filter(&r.Runtime, name, subject, args)
	switch name {
	case "indent":
		// A value's own lines need no indenting, since they are put back after parsing.
		if r.Str(result) == "" {
			return subject // a lone line break, of which nothing could be remembered
		}
		if _, byText := python.AsText(argument(args, 0, "width")); !byText {
			return r.remember(result, r.Str(library.Filter(&r.Runtime, name, value.String(r.shown(subject)), args)))
		}
	case "trim":
		return r.trimmed(result, subject)
	case "join":
		if separator := argument(args, 0, "d"); separator != nil && argument(args, 1, "attribute") == nil {
			return r.joined(result, separator, subject)
		}
	case "string", "safe", "pprint", "python":
		if python.IsList(subject) || python.IsDict(subject) {
			return r.remember(result, r.env.Guard.Hide(r.Str(result), r.plainCopy(subject)))
		}
	case "json", "tojson":
		parsed, _ := value.ParseJSON([]byte(r.Str(result)))
		return r.remember(result, r.env.Guard.Hide(r.Str(result), parsed))
	case "yaml", "yaml_encode", "yaml_dquote", "yaml_squote", "dict_to_sls_yaml_params":
		return r.remember(result, r.maskedYAML(r.Str(result)))
	}
	return result
}

// maskedYAML keeps the lines of a list or mapping in block style, which may stand among the author's own.
func (r *renderer) maskedYAML(text string) string {
	parsed, _ := value.ParseYAML("", []byte(text))
	if (python.IsList(parsed) || python.IsDict(parsed)) && text[0] != '[' && text[0] != '{' {
		r.Pin(python.Times(strings.Count(text, "\n")+1, 2*maskSize))
		return strings.TrimSpace(string(value.EncodeYAML(r.env.Guard.HideStrings(parsed))))
	}
	return r.env.Guard.Hide(text, parsed)
}

// argument returns nil for one that was not given.
func argument(args python.Args, index int, name string) value.Value {
	if index < len(args.Positional) {
		return args.Positional[index]
	}
	v, _ := args.Keywords.Get(name)
	return v
}
