package jinja

import (
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/jinja/library"
	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/internal/jinja/syntax"
	"github.com/natron-fleet/natron/value"
)

// scope holds the variables of a file, a macro call or one turn of a loop.
type scope struct {
	outer    *scope
	bindings []binding
	index    map[string]int // nil while scanning is quicker
	// detached marks the scope of a file or a block, to which an outer scope's hidden names mean nothing.
	detached bool
	first    [3]binding
}

type binding struct {
	name     string
	value    value.Value // nil while the name is hidden
	exported bool
}

const (
	largestUnindexedScope = 16
	scopeSize             = 192
	bindingSize           = 64
)

func (s *scope) child() *scope {
	inner := &scope{outer: s}
	inner.bindings = inner.first[:0]
	return inner
}

func (s *scope) detachedChild() *scope {
	inner := s.child()
	inner.detached = true
	return inner
}

func (s *scope) find(name string) *binding {
	if s.index != nil {
		if i, ok := s.index[name]; ok {
			return &s.bindings[i]
		}
		return nil
	}
	for i := range s.bindings {
		if s.bindings[i].name == name {
			return &s.bindings[i]
		}
	}
	return nil
}

func (s *scope) set(name string, v value.Value) { s.bind(binding{name: name, value: v}) }

func (s *scope) bind(b binding) {
	if known := s.find(b.name); known != nil {
		*known = b
		return
	}
	s.bindings = append(s.bindings, b)
	if s.index == nil && len(s.bindings) > largestUnindexedScope {
		s.index = map[string]int{}
	}
	for i := len(s.index); s.index != nil && i < len(s.bindings); i++ {
		s.index[s.bindings[i].name] = i
	}
}

func (s *scope) hide(names []string) {
	for _, name := range names {
		if s.find(name) == nil {
			s.set(name, nil)
		}
	}
}

// lookUp returns nil and true for a name that is hidden.
func (s *scope) lookUp(name string) (v value.Value, found bool) {
	for heedHidden := true; s != nil; s = s.outer {
		if b := s.find(name); b != nil && (b.value != nil || heedHidden) {
			return b.value, true
		}
		heedHidden = heedHidden && !s.detached
	}
	return nil, false
}

// snapshot returns a scope with what is visible now, which later assignments do not change.
func (s *scope) snapshot() *scope {
	flat := (*scope)(nil).child()
	for ; s != nil; s = s.outer {
		for _, b := range s.bindings {
			if b.value != nil && flat.find(b.name) == nil {
				flat.set(b.name, b.value)
			}
		}
	}
	return flat
}

func (s *scope) size() int64 { return scopeSize + python.Times(len(s.bindings), bindingSize) }

func (*scope) TypeName() string { return "a scope" }

func (s *scope) Held(visit func(value.Value)) int64 {
	if s.outer != nil {
		visit(s.outer)
	}
	for _, b := range s.bindings {
		visit(b.value)
	}
	return s.size()
}

// variable reports whether the value is still the caller's, and so must not be changed or handed on.
func (r *renderer) variable(name string) (v value.Value, borrowed bool) {
	v, found := r.scope.lookUp(name)
	if !found {
		if v, found = r.vars.Get(name); found {
			return r.computeOnce(name, v), true
		}
		v = r.global(name)
	}
	if v == nil {
		visible := r.scope
		return &python.Undefined{Holds: visible, Why: func() string {
			return fmt.Sprintf("the variable %q is not defined%s", name, python.DidYouMean(name, r.variableNames(visible)))
		}}, false
	}
	return v, false
}

func (r *renderer) computeOnce(name string, v value.Value) value.Value {
	compute, isLazy := v.(Lazy)
	if !isLazy {
		return v
	}
	if _, done := r.computed[name]; !done {
		result, err := compute(r.Context)
		checkCallback(&r.Runtime, name, err)
		if r.computed == nil {
			r.computed = map[string]value.Value{}
		}
		r.computed[name] = result
	}
	return r.computed[name]
}

func (r *renderer) global(name string) value.Value {
	switch name {
	case "self":
		return &self{r, r.frame}
	case "show_full_context":
		return &hostFunc{name: name, run: r.fullContext}
	}
	return library.Global(name)
}

func (r *renderer) variableNames(visible *scope) []string {
	var names []string
	for _, b := range visible.snapshot().bindings {
		names = append(names, b.name)
	}
	for _, e := range r.vars.View() {
		names = append(names, e.KeyText())
	}
	return slices.Concat(names, library.Globals().Names())
}

func (r *renderer) assign(into *scope, target syntax.Node, v value.Value, export bool) {
	switch target := target.(type) {
	case *syntax.Name:
		into.bind(binding{target.Name, v, export && !strings.HasPrefix(target.Name, "_")})
	case *syntax.Tuple:
		for i, item := range r.Unpack(v, len(target.Items)) {
			r.assign(into, target.Items[i], item, export)
		}
	case *syntax.Attribute:
		owner := r.eval(target.Of)
		namespace, ok := owner.(*library.Namespace)
		if !ok {
			python.Need(owner)
			panic(python.Failf("only a namespace() can have an attribute set, not %s; to change a mapping, use `do name.update(...)`", owner.TypeName()))
		}
		r.SetItem(namespace.Attributes, value.String(target.Name), v)
	}
}
