package jinja

import (
	"context"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/internal/jinja/syntax"
	"github.com/natron-fleet/natron/value"
)

// Templates may change any list or mapping, while the caller's variables must stay as they are.
// Copying a large pillar for each render would cost more than the render, so a path such as
// pillar.get('a').b is followed through the caller's own values, and only what it ends at is copied.

// own evaluates a path to a value that the template may keep.
func (r *renderer) own(node syntax.Node) value.Value {
	v, borrowed := r.follow(node)
	if borrowed {
		return r.copyOf(v, lastName(node))
	}
	return v
}

func (r *renderer) copyOf(v value.Value, name string) value.Value {
	if r.copies == nil {
		r.copies = map[value.Value]value.Value{}
	}
	return importer{&r.Runtime, r.copies}.adopt(v, name, 0)
}

func lastName(node syntax.Node) string {
	switch node := node.(type) {
	case *syntax.Name:
		return node.Name
	case *syntax.Attribute:
		return node.Name
	case *syntax.Index:
		if key, ok := node.Key.(*syntax.Constant); ok {
			return value.Text(key.Value)
		}
	}
	return "a function"
}

// peek evaluates an expression whose value will only be read.
func (r *renderer) peek(node syntax.Node) value.Value {
	v, _ := r.mapping(node)
	return v
}

// mapping evaluates a step of a path. Only a mapping of which there is no copy yet stays borrowed.
func (r *renderer) mapping(node syntax.Node) (v value.Value, borrowed bool) {
	r.descend()
	v, borrowed = r.follow(node)
	if r.nesting--; borrowed && (!python.IsDict(v) || r.copies[v] != nil) {
		return r.copyOf(v, lastName(node)), false
	}
	return v, borrowed
}

func (r *renderer) follow(node syntax.Node) (v value.Value, borrowed bool) {
	switch node := node.(type) {
	case *syntax.Name:
		r.line = node.Line()
		return r.variable(node.Name)
	case *syntax.Attribute:
		of, borrowed := r.mapping(node.Of)
		r.line = node.Line()
		return r.step(of, borrowed, r.Attribute(of, node.Name))
	case *syntax.Index:
		of, borrowed := r.mapping(node.Of)
		key := r.eval(node.Key)
		of, borrowed = r.current(of, borrowed)
		r.line = node.Line()
		return r.step(of, borrowed, r.Item(of, key))
	case *syntax.Call:
		return r.call(node)
	}
	return r.eval(node), false
}

// current swaps a borrowed mapping for its copy, if one has been made since.
func (r *renderer) current(of value.Value, borrowed bool) (value.Value, bool) {
	if borrowed && r.copies[of] != nil {
		return r.copies[of], false
	}
	return of, borrowed
}

// step passes on what was found in a mapping. A method has to work on the copy.
func (r *renderer) step(of value.Value, borrowed bool, found value.Value) (value.Value, bool) {
	if method, ok := found.(*python.Bound); ok && borrowed {
		method.Self = r.copyOf(of, method.Name)
		return method, false
	}
	return found, borrowed
}

func (r *renderer) call(node *syntax.Call) (v value.Value, borrowed bool) {
	var function, of value.Value
	if method, ok := node.Function.(*syntax.Attribute); ok && method.Name == "get" && len(node.Positional) > 0 {
		if of, borrowed = r.mapping(method.Of); !borrowed {
			function = r.Attribute(of, method.Name)
		}
	} else {
		function = r.eval(node.Function)
	}
	args := r.arguments(&node.Arguments)
	r.line = node.Line()
	if function == nil {
		of, borrowed = r.current(of, borrowed)
		function, borrowed = r.Attribute(of, "get"), borrowed && r.Contains(of, args.Positional[0])
	}
	return r.called(r.Call(function, args), function, args), borrowed
}

// fullContext is Salt's show_full_context(), which gives every variable as plain data.
func (r *renderer) fullContext(context.Context, []value.Value, *value.Map) (value.Value, error) {
	all := value.NewMap()
	for _, e := range r.vars.View() {
		all.Set(e.KeyText(), r.plainCopy(r.eval(&syntax.Name{Name: e.KeyText()})))
	}
	for _, b := range r.scope.snapshot().bindings {
		all.Set(b.name, r.plainCopy(b.value))
	}
	return all, nil
}
