package source

import (
	"cmp"
	"context"
	"fmt"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/value"
)

// Template is the arguments that make a source a template. A state embeds it in its own.
type Template struct {
	Engine   string     `salt:"template"`
	Defaults *value.Map `salt:"defaults"`
	Context  *value.Map `salt:"context"`
}

// IsSet reports whether there is anything to render with. Templates print None and False as text.
func (t Template) IsSet() bool {
	return t.Engine != "" && t.Engine != "None" && t.Engine != "False" && t.Engine != "false"
}

// Render returns a file's content, rendered if it is a template. The template sees source and vars,
// which may be nil, with defaults and then context over them.
func (t Template) Render(ctx context.Context, file *File, vars *value.Map) (string, error) {
	text, err := file.Text(ctx)
	if err != nil || !t.IsSet() {
		return text, err
	}
	vars = vars.Clone()
	vars.Set("source", value.String(file.URL))
	host := *file.host
	host.Env = cmp.Or(file.Env, host.Env)
	return t.RenderText(ctx, &host, cmp.Or(file.Served.Path, Redact(file.URL)), text, vars)
}

// RenderText is Render for text that came from no source.
func (t Template) RenderText(ctx context.Context, host *execution.Host, name, text string, vars *value.Map) (string, error) {
	if !t.IsSet() {
		return text, nil
	}
	if t.Engine != "jinja" {
		return "", fmt.Errorf("template: %s is not supported; Natron renders only jinja", t.Engine)
	}
	vars = vars.Clone()
	for _, e := range value.Merge(t.Defaults, t.Context).View() {
		vars.SetEntry(e)
	}
	return host.Render(ctx, host, name, text, vars)
}
