package file

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/pyregexp"
	"github.com/natron-fleet/natron/internal/source"
	"github.com/natron-fleet/natron/value"
)

// pieces is the arguments that take text from several sources, which are templates by default.
type pieces struct {
	source.Spec
	Sources  []string    `salt:"sources"`
	Hashes   []string    `salt:"source_hashes"`
	Engine   value.Entry `salt:"template"`
	Defaults *value.Map  `salt:"defaults"`
	Context  *value.Map  `salt:"context"`
}

func (p pieces) read(ctx context.Context, host *execution.Host) ([]string, error) {
	var specs []source.Spec
	if p.Given() && len(p.Sources) > 0 {
		return nil, errors.New("source and sources are mutually exclusive")
	} else if p.Given() {
		specs = append(specs, p.Spec)
	}
	for i, address := range p.Sources {
		spec := p.Spec
		if spec.Source = value.String(address); i < len(p.Hashes) {
			spec.Hash = p.Hashes[i]
		}
		specs = append(specs, spec)
	}
	template := source.Template{Engine: value.Text(cmp.Or(p.Engine.Value, value.Value(value.String("jinja")))), Defaults: p.Defaults, Context: p.Context}
	rendered := make([]string, len(specs))
	for i, spec := range specs {
		found, err := spec.Find(ctx, host)
		if err == nil {
			rendered[i], err = template.Render(ctx, found, nil)
		}
		if err != nil {
			return nil, err
		}
	}
	return rendered, nil
}

// addition is the arguments that file.append and file.prepend share.
type addition struct {
	named
	Text value.Entry `salt:"text"`
	pieces
	Makedirs bool `salt:"makedirs"`
}

type appendParameters struct {
	addition
	IgnoreWhitespace *bool `salt:"ignore_whitespace"`
}

type prependParameters struct {
	addition
	Header bool `salt:"header"`
}

func appendState(ctx context.Context, host *execution.Host, p appendParameters) (execution.Outcome, error) {
	return p.apply(ctx, host, func(text string, chunks []string) (string, error) {
		lacking, err := lackingChunks(text, chunks, execution.UnlessOff(p.IgnoreWhitespace))
		return ifNotFound{Append: true}.add(text, lacking), err
	})
}

func prependState(ctx context.Context, host *execution.Host, p prependParameters) (execution.Outcome, error) {
	return p.apply(ctx, host, func(text string, chunks []string) (string, error) {
		if !p.Header {
			lacking, err := lackingChunks(text, chunks, true)
			return lacking + text, err
		}
		if header := strings.Join(chunks, ""); !strings.HasPrefix(withNewline(text), header) {
			return header + text, nil
		}
		return text, nil
	})
}

// apply gives rewrite chunks of whole lines.
func (p addition) apply(ctx context.Context, host *execution.Host, rewrite func(text string, chunks []string) (string, error)) (execution.Outcome, error) {
	chunks, err := p.read(ctx, host)
	if err == nil && len(chunks) == 0 {
		if chunks, err = texts("text", p.Text); err == nil && len(chunks) == 0 {
			err = errors.New("needs text or a source")
		}
	}
	if err != nil {
		return execution.Outcome{}, err
	}
	for i, chunk := range chunks {
		chunks[i] = withNewline(strings.ReplaceAll(chunk, "\r\n", "\n"))
	}
	return edit{name: p.Name, missing: choose(p.Makedirs, createWithParents, create)}.apply(host, func(text string) (string, error) {
		return rewrite(text, chunks)
	})
}

func lackingChunks(text string, chunks []string, ignoreWhitespace bool) (string, error) {
	var lacking strings.Builder
	for _, chunk := range chunks {
		present := strings.Contains(text, strings.TrimSuffix(chunk, "\n"))
		if ignoreWhitespace {
			var err error
			if present, err = hasLines(text, chunk); err != nil {
				return "", err
			}
		}
		if !present {
			lacking.WriteString(chunk)
		}
	}
	return lacking.String(), nil
}

// hasLines reports whether some whole lines of a text have the words of a chunk, however they are spaced.
func hasLines(text, chunk string) (bool, error) {
	words := strings.Fields(chunk)
	if len(words) == 0 || strings.Contains("\n"+text+"\n", "\n"+chunk) {
		return true, nil
	}
	for i, word := range words {
		words[i] = pyregexp.Escape(word)
	}
	compiled, err := compile(`^[ \t]*`+strings.Join(words, `\s*`)+`[ \t\r]*$`, pyregexp.Multiline)
	if err != nil {
		return false, err
	}
	return compiled.search(text)
}
