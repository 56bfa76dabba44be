package jinja

import (
	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/internal/jinja/syntax"
	"github.com/natron-fleet/natron/value"
)

// family is a template together with those that it extends.
type family struct {
	top *scope
	// versions holds each block's definitions, the youngest template's first.
	versions map[string][]blockVersion
	// parent is what the template that is running has asked to extend, and on which line.
	parent     *file
	parentLine int
}

type blockVersion struct {
	*syntax.Block
	file *file
}

// runFile runs the current file inside the current scope, and returns its top-level variables.
func (r *renderer) runFile() *scope {
	r.family = &family{top: r.scope.detachedChild()}
	r.family.addBlocks(r.file)
	r.runGeneration()
	return r.family.top
}

func (r *renderer) runGeneration() {
	f := r.family
	r.runIn(f.top, &r.file.Body)
	if f.parent == nil {
		return
	}
	next := frame{file: f.parent, scope: r.scope, family: f}
	r.line, r.out.muted, f.parent = f.parentLine, false, nil
	r.within("extended", next, r.runGeneration)
}

func (f *family) addBlocks(from *file) {
	for _, block := range from.Blocks {
		if f.versions == nil {
			f.versions = map[string][]blockVersion{}
		}
		f.versions[block.Name] = append(f.versions[block.Name], blockVersion{block, from})
	}
}

func (r *renderer) extend(node *syntax.Extends) {
	f := r.family
	if f.parent != nil || r.scope != f.top {
		panic(python.Failf("a template can have only one `extends`, and not inside a loop, macro or block"))
	}
	f.parent, f.parentLine = r.load(node.Value, "extended", false), node.Line()
	r.Spend(python.Times(len(f.parent.Blocks), python.EntrySize))
	f.addBlocks(f.parent)
	r.out.muted = true
}

func (r *renderer) block(node *syntax.Block) {
	if r.out.muted {
		return
	}
	call := &blockCall{r: r, versions: r.family.versions[node.Name], from: r.frame}
	if node.Required && len(call.versions) == 1 {
		panic(python.Failf("the block %q is required, but no template that extends this one defines it", node.Name))
	}
	if !node.Scoped {
		call.from.scope = r.family.top
	}
	r.within("called", call.frame(), call.run)
}

// blockCall is a block that can be run: what super and self.name stand for.
type blockCall struct {
	r        *renderer
	versions []blockVersion // the first is run
	from     frame
}

func (b *blockCall) frame() frame {
	return frame{file: b.versions[0].file, scope: b.from.scope.detachedChild(), family: b.from.family}
}

func (b *blockCall) run() {
	b.r.scope.set("super", b.Attribute(nil, "super"))
	b.r.runIn(b.r.scope, &b.versions[0].Body)
}

func (*blockCall) TypeName() string { return "a block" }

func (b *blockCall) Held(visit func(value.Value)) int64 {
	visit(b.from.scope)
	return bindingSize
}

func (b *blockCall) Attribute(_ *python.Runtime, name string) value.Value {
	if name != "super" {
		return python.Missing(b, value.String(name))
	}
	if len(b.versions) == 1 {
		return python.Undefinedf("no parent template has a block %q", b.versions[0].Name)
	}
	return &blockCall{b.r, b.versions[1:], b.from}
}

func (b *blockCall) Call(*python.Runtime, python.Args) value.Value {
	return b.r.output(b.frame(), b.run)
}

// self is the variable through which a template runs its blocks again.
type self struct {
	r    *renderer
	from frame
}

func (*self) TypeName() string { return "the template" }

func (s *self) Held(visit func(value.Value)) int64 {
	visit(s.from.scope)
	return bindingSize
}

func (s *self) Attribute(_ *python.Runtime, name string) value.Value {
	from := s.from
	from.scope = from.family.top
	if versions := from.family.versions[name]; versions != nil {
		return &blockCall{s.r, versions, from}
	}
	return python.Undefinedf("the template has no block %q", name)
}
