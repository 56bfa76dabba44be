package render

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/natron-fleet/natron/internal/jinja/guard"
	"github.com/natron-fleet/natron/value"
	"github.com/natron-fleet/natron/value/plaintext"
)

// pipelineOf returns the renderers for a file, and its normalized text.
func (j *job) pipelineOf(text, fallback string) (steps []string, body string, err error) {
	text = plaintext.Normalize(text)
	pipeline, pos := cmp.Or(fallback, "jinja|yaml"), value.Pos{File: j.name}
	if configured, ok := j.host.Options.Entry("renderer"); ok && fallback == "" && value.Truthy(configured.Value) {
		pipeline, pos = value.Text(configured.Value), configured.Pos
	}
	// A line such as #!/bin/sh belongs to the file's content.
	if first, _, _ := strings.Cut(text, "\n"); strings.HasPrefix(first, "#!") && !strings.HasPrefix(first, "#!/") {
		pipeline, pos = first[2:], value.Pos{File: j.name, Line: 1}
	}
	if format, ok := strings.CutSuffix(strings.TrimSpace(pipeline), "_jinja"); ok { // the spelling before Salt 0.9.8
		pipeline = "jinja|" + format
	}
	for step := range strings.SplitSeq(pipeline, "|") {
		step = strings.TrimSpace(step)
		if !slices.Contains([]string{"jinja", "yaml", "json"}, step) {
			return nil, "", value.Errorf(pos, "the renderer %q is not supported, so %s cannot be read; write it for jinja, yaml or json", step, j.name)
		}
		steps = append(steps, step)
	}
	if slices.ContainsFunc(steps[:len(steps)-1], func(step string) bool { return step != "jinja" }) {
		return nil, "", value.Errorf(pos, "yaml or json must come last among the renderers of %s, as in jinja|yaml", j.name)
	}
	return steps, text, nil
}

// parse reads the last page of a pipeline as data, with the positions that its lines came from.
func (j *job) parse(format string, p page) (value.Value, error) {
	if err := value.AffordDocument(j.ctx, p.text); err != nil {
		return nil, err
	}
	parse := func(name, text string) (value.Value, error) {
		return j.cache().yaml(j.ctx, name, []byte(text), j.typedLines(p))
	}
	if j.guard != nil && guard.Hides(p.text) {
		parse = j.guard.Parse // JSON has no place for a placeholder, but can be read as YAML
	} else if format == "json" {
		parse = parseJSON
	}
	data, err := parse(j.name, p.text)
	if p.origin == nil {
		return data, err
	}
	if located, ok := err.(*value.Error); ok { //nolint:errorlint // only the parser's own error has a rendered line
		return nil, value.Errorf(p.origin(located.Pos.Line), "%s", located.Message)
	} else if err != nil {
		return nil, err
	}
	value.Relocate(data, func(pos value.Pos) value.Pos { return p.origin(pos.Line) })
	return data, nil
}

// typedLines tells where a page's lookalikes of YAML's punctuation may be the author's slips. One that
// came of a line in plain ASCII was printed from data.
func (j *job) typedLines(p page) func(line int) bool {
	if p.origin == nil {
		return nil
	}
	sources := map[string][]string{}
	return func(line int) bool {
		at := p.origin(line)
		if sources[at.File] == nil {
			sources[at.File] = strings.Split(plaintext.Normalize(j.sources[at.File]), "\n")
		}
		lines := sources[at.File]
		return at.Line >= 1 && at.Line <= len(lines) && strings.ContainsFunc(lines[at.Line-1], func(r rune) bool { return r >= utf8.RuneSelf })
	}
}

func parseJSON(name, text string) (value.Value, error) {
	if first, _, _ := strings.Cut(text, "\n"); strings.HasPrefix(first, "#!") {
		text = text[len(first):]
	}
	if strings.TrimSpace(text) == "" {
		return value.None{}, nil
	}
	return value.ParseWrittenJSON(name, []byte(text))
}
