package jinja

import (
	"fmt"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/internal/jinja/syntax"
	"github.com/natron-fleet/natron/value"
)

// module is a template that has been run for its variables and macros, or for its text.
type module struct {
	name string
	top  *scope
	text value.Value
}

func (*module) TypeName() string { return "an imported template" }

// FileName lets the load filters say in which file a mistake is.
func (m *module) FileName() string { return m.name }

func (m *module) Print(rt *python.Runtime) string { return rt.Str(m.text) }

func (m *module) Held(visit func(value.Value)) int64 {
	return python.HeldItems([]value.Value{m.top, m.text}, visit)
}

func (m *module) Attribute(_ *python.Runtime, name string) value.Value {
	if b := m.top.find(name); b != nil && b.exported {
		return b.value
	}
	return &python.Undefined{Holds: m, Why: func() string {
		var exported []string
		for _, b := range m.top.bindings {
			if b.exported {
				exported = append(exported, b.name)
			}
		}
		return fmt.Sprintf("%s does not set %q at its top level%s", m.name, name, python.DidYouMean(name, exported))
	}}
}

func (r *renderer) importModule(node *syntax.Module) *module {
	loaded := r.load(node.Name, "imported", false)
	if !node.WithContext {
		return r.sharedModule(loaded, "imported")
	}
	context := r.scope.snapshot()
	r.Spend(context.size())
	return r.runModule(loaded, "imported", context)
}

// sharedModule runs a template without context, which happens once in a render.
func (r *renderer) sharedModule(loaded *file, action string) *module {
	if loaded.module == nil {
		loaded.module = r.runModule(loaded, action, r.latest.scope())
	}
	return loaded.module
}

func (r *renderer) runModule(loaded *file, action string, context *scope) *module {
	m := &module{name: loaded.name}
	m.text = r.capture(func() {
		r.within(action, frame{file: loaded, scope: context}, func() { m.top = r.runFile() })
	})
	return m
}

func (r *renderer) fromImport(node *syntax.FromImport) {
	m := r.importModule(&node.Module)
	for i, name := range node.Names {
		r.scope.set(node.Aliases[i], m.Attribute(&r.Runtime, name))
	}
}

func (r *renderer) include(node *syntax.Include) {
	loaded := r.load(node.Name, "included", node.IgnoreMissing)
	switch {
	case loaded == nil:
	case node.WithContext:
		muted := r.out.muted
		r.out.muted = false
		r.within("included", frame{file: loaded, scope: r.scope}, func() { r.runFile() })
		r.out.muted = muted
	default:
		r.write(r.shown(r.sharedModule(loaded, "included")), false)
	}
}
