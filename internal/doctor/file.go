package doctor

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/doctor/outline"
	"github.com/natron-fleet/natron/internal/jinja/syntax"
	"github.com/natron-fleet/natron/internal/render"
	"github.com/natron-fleet/natron/value"
)

// file is what has been read of one file of a tree.
type file struct {
	// name counts from the top of its environment, and path is on this host.
	name, path string
	// At most one of these is set: the file could not be read, names a renderer that Natron lacks, or is malformed.
	unreadable, refused, malformed error
	// template is nil for a file without Jinja.
	template *outline.Template
	// root outlines an SLS, and data is that of one without Jinja.
	root *outline.Node
	data value.Value
	// rendered says that a state or a template names the file as a template.
	rendered bool
	// pasted says that an SLS includes its text, and applied that the top file names it.
	pasted, applied bool
}

func (f *file) isSLS() bool { return strings.HasSuffix(f.name, ".sls") }

// isTemplate leaves out files that merely look like Jinja, such as another program's templates.
func (f *file) isTemplate() bool {
	return f.rendered || f.isSLS() || path.Ext(f.name) == ".jinja" || f.template != nil && f.template.UsesSalt
}

func (f *file) parse(ctx context.Context, options *value.Map, text string, sls bool) {
	steps := []string{"jinja"}
	if sls {
		if steps, f.refused = render.Renderers(ctx, options, f.path, text); f.refused != nil {
			return
		}
	}
	if slices.Contains(steps, "jinja") {
		if f.parseJinja(ctx, options, text, sls); f.malformed != nil {
			return
		}
	}
	switch format := steps[len(steps)-1]; {
	case format == "yaml" && f.template != nil:
		f.root = f.template.Root
	case format == "json" && f.template != nil:
		f.template.Computed = []outline.Place{{Line: 1}}
	case format != "jinja":
		// JSON is read as the YAML that it also is, which gives it lines.
		if f.data, f.malformed = value.ParseWrittenYAML(ctx, f.path, []byte(text)); f.malformed == nil {
			f.root = outline.FromValue(f.data)
		}
	}
}

func (f *file) parseJinja(ctx context.Context, options *value.Map, text string, sls bool) {
	settings, err := render.JinjaOptions(ctx, options, sls)
	if f.malformed = err; err != nil {
		return
	}
	tree, problem := syntax.Parse(text, settings)
	if problem != nil {
		f.malformed = value.Errorf(value.Pos{File: f.path, Line: problem.Line}, "%s", problem.Message)
	} else if !sls || !tree.IsPlain() {
		f.template = outline.Read(tree, f.variables())
	}
}

// variables returns those that say where a file is. Only an SLS is sure not to get them from its importer.
func (f *file) variables() map[string]string {
	folder := path.Dir(f.name)
	if folder == "." {
		return nil
	}
	dotted := strings.ReplaceAll(folder, "/", ".")
	known := map[string]string{"tpldir": folder, "tpldot": dotted}
	if f.isSLS() {
		known["slspath"], known["slsdotpath"] = folder, dotted
	}
	return known
}
