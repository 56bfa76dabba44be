package jinja

import (
	"slices"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/internal/jinja/syntax"
	"github.com/natron-fleet/natron/value"
)

// macro is a macro, or the body of a call tag, with the frame in which it was defined.
type macro struct {
	*syntax.Macro
	r    *renderer
	home frame
}

func (*macro) TypeName() string { return "a macro" }

func (m *macro) Print(*python.Runtime) string { return "<Macro '" + m.Name + "'>" }

func (m *macro) Held(visit func(value.Value)) int64 {
	visit(m.home.scope)
	return bindingSize
}

func (m *macro) Attribute(rt *python.Runtime, name string) value.Value {
	switch name {
	case "name":
		return value.String(m.Name)
	case "arguments":
		return rt.Tuple(value.Strings(m.parameterNames()).Items...)
	case "caller":
		return value.Bool(m.UsesCaller)
	case "catch_varargs":
		return value.Bool(m.UsesVarargs)
	case "catch_kwargs":
		return value.Bool(m.UsesKwargs)
	}
	return python.Missing(m, value.String(name))
}

func (m *macro) parameterNames() (names []string) {
	for _, parameter := range m.Parameters {
		names = append(names, parameter.Name)
	}
	return names
}

// output calls template code and returns what it writes.
func (r *renderer) output(next frame, run func()) value.Value {
	return r.capture(func() { r.within("called", next, run) })
}

func (m *macro) Call(_ *python.Runtime, args python.Args) value.Value {
	r, next := m.r, m.home
	next.scope = m.bind(args)
	return r.output(next, func() {
		m.fillDefaults(next.scope)
		r.runIn(next.scope, &m.Body)
	})
}

// bind leaves the parameters that got no argument hidden. The keywords belong to this call alone.
func (m *macro) bind(args python.Args) *scope {
	inner, keywords := m.home.scope.child(), args.Keywords
	take := func(name string) value.Value {
		v, _ := keywords.Get(name)
		keywords.Delete(name)
		return v
	}
	for i, parameter := range m.Parameters {
		if i < len(args.Positional) {
			inner.set(parameter.Name, args.Positional[i])
		} else {
			inner.set(parameter.Name, take(parameter.Name))
		}
	}
	if m.UsesCaller {
		caller := take("caller")
		if caller == nil {
			caller = python.Undefinedf("the macro %q has no caller; run it with a `call` tag", m.Name)
		}
		inner.set("caller", caller)
	}
	m.bindExtras(inner, args.Positional[min(len(m.Parameters), len(args.Positional)):], keywords)
	return inner
}

func (m *macro) bindExtras(inner *scope, positional []value.Value, keywords *value.Map) {
	if m.UsesVarargs {
		inner.set("varargs", m.r.Tuple(positional...))
	} else if len(positional) > 0 {
		panic(python.Failf("the macro %q takes at most %d arguments", m.Name, len(m.Parameters)))
	}
	if m.UsesKwargs {
		kwargs := m.r.Dict()
		m.r.Update(kwargs, keywords)
		inner.set("kwargs", kwargs)
		return
	}
	for _, e := range keywords.View() {
		name, known := e.KeyText(), m.parameterNames()
		if slices.Contains(known, name) {
			panic(python.Failf("the macro %q got the argument %q twice", m.Name, name))
		}
		panic(python.Failf("the macro %q has no parameter %q%s", m.Name, name, python.DidYouMean(name, known)))
	}
}

func (m *macro) fillDefaults(inner *scope) {
	for _, parameter := range m.Parameters {
		switch {
		case inner.find(parameter.Name).value != nil:
		case parameter.Default != nil:
			inner.set(parameter.Name, m.r.eval(parameter.Default))
		default:
			inner.set(parameter.Name, python.Undefinedf("the macro %q was called without its argument %q", m.Name, parameter.Name))
		}
	}
}
