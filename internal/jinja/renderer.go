package jinja

import (
	"context"
	"strings"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/internal/jinja/syntax"
	"github.com/natron-fleet/natron/value"
)

// renderer is one render. It fails by panicking with a *python.Failure.
type renderer struct {
	python.Runtime
	frame
	env     *Environment
	callers []caller
	waiting []*scope // those of loop bodies, while the loop tests a later item
	out     *buffer
	nesting int // of expressions, through all calls
	// interrupted is how the body of the set or filter tag that is being evaluated ended.
	interrupted flow

	vars     *value.Map
	computed map[string]value.Value      // the results of Lazy variables
	copies   map[value.Value]value.Value // of the lists and mappings in vars

	files  map[string]*file // nil for a name that does not exist
	latest location         // of the template that was loaded last

	literals map[*syntax.Constant]value.Value // the guard's copies
}

// frame is where a render stands.
type frame struct {
	file     *file
	line     int
	scope    *scope
	family   *family
	escaping bool
}

// caller is a frame that waits for template code that it started.
type caller struct {
	frame
	action string
}

func newRenderer(ctx context.Context, env *Environment, vars *value.Map, out *buffer) *renderer {
	r := &renderer{env: env, vars: vars, out: out}
	r.Runtime = python.Runtime{Context: ctx, Roots: r, ParseYAML: env.ParseYAML}
	if r.ParseYAML == nil {
		r.ParseYAML = value.ParseWrittenYAML
	}
	return r
}

func (r *renderer) renderMain(name, text string) {
	r.latest = locate(name).overriddenBy(r.vars)
	main := newFile(name)
	r.frame = frame{file: main, scope: r.latest.scope()}
	r.parse(text)
	r.runFile()
	// Jinja drops the final newline of every file, and Salt restores that of the main one.
	if strings.HasSuffix(main.Source, "\n") {
		r.write("\n", false)
	}
}

// within runs template code in another frame.
func (r *renderer) within(action string, next frame, run func()) {
	if len(r.callers) >= python.MaxDepth {
		panic(python.Fail(Limit, "macros and includes are nested deeper than the limit of %d levels; does one call itself without end?", python.MaxDepth))
	}
	r.callers = append(r.callers, caller{r.frame, action})
	r.frame = next
	run()
	last := len(r.callers) - 1
	r.frame, r.callers = r.callers[last].frame, r.callers[:last]
}

// Held implements python.Holder.
func (r *renderer) Held(visit func(value.Value)) (size int64) {
	visit(r.scope)
	for _, c := range r.callers {
		visit(c.scope)
	}
	for _, s := range r.waiting {
		visit(s)
	}
	for _, v := range r.copies {
		visit(v)
	}
	for _, v := range r.computed {
		visit(v)
	}
	for _, f := range r.files {
		if f != nil && f.module != nil {
			visit(f.module)
		}
	}
	for out := r.out; out != nil; out = out.outer {
		size += out.size()
	}
	return size
}

// flow is how a run of statements ended.
type flow int

const (
	finished flow = iota
	broke
	continued
)

// statementSize covers the small values that nothing else accounts for, such as undefined ones.
const statementSize = 64

func (r *renderer) run(nodes []syntax.Node) flow {
	for _, node := range nodes {
		r.line = node.Line()
		r.Tick()
		mark := r.Mark()
		r.Spend(statementSize)
		result := r.statement(node)
		if r.Settle(mark); result != finished {
			return result
		}
	}
	return finished
}

// runIn runs a body in a scope that has been made for it.
func (r *renderer) runIn(inner *scope, body *syntax.Scope) flow {
	outer := r.scope
	r.scope = inner
	inner.hide(body.Hidden)
	result := r.run(body.Nodes)
	r.Spend(inner.size())
	r.scope = outer
	return result
}

func (r *renderer) statement(node syntax.Node) flow {
	switch node := node.(type) {
	case *syntax.Text:
		if !r.out.muted {
			r.write(node.Text, true)
		}
	case *syntax.Print:
		if !r.out.muted {
			r.print(node)
		}
	case *syntax.If:
		return r.branch(node)
	case *syntax.For:
		return r.loop(node, r.eval(node.Items), 0)
	case *syntax.Break:
		return broke
	case *syntax.Continue:
		return continued
	case *syntax.Set:
		return r.use(node.Value, func(v value.Value) { r.assign(r.scope, node.Target, v, !node.Imported) })
	case *syntax.Emit:
		return r.use(node.Value, func(v value.Value) { r.write(r.shown(v), false) })
	case *syntax.Do:
		r.eval(node.Value)
	case *syntax.With:
		return r.with(node)
	case *syntax.Autoescape:
		return r.autoescape(node)
	case *syntax.Include:
		r.include(node)
	case *syntax.FromImport:
		r.fromImport(node)
	case *syntax.Extends:
		r.extend(node)
	case *syntax.Block:
		r.block(node)
	}
	return finished
}

// use passes on the value of an expression, unless a break or continue in a captured body cut it short.
func (r *renderer) use(node syntax.Node, with func(value.Value)) flow {
	v := r.eval(node)
	result := r.interrupted
	if r.interrupted = finished; result == finished {
		with(v)
	}
	return result
}

func (r *renderer) branch(node *syntax.If) flow {
	for _, branch := range node.Branches {
		if branch.Condition == nil || python.Truthy(r.eval(branch.Condition)) {
			return r.run(branch.Nodes)
		}
	}
	return finished
}

func (r *renderer) with(node *syntax.With) flow {
	inner := r.scope.child()
	for _, assignment := range node.Assignments {
		r.assign(inner, assignment.Key, r.eval(assignment.Value), false)
	}
	return r.runIn(inner, &node.Body)
}

func (r *renderer) autoescape(node *syntax.Autoescape) flow {
	before := r.escaping
	r.escaping = python.Truthy(r.eval(node.Enabled))
	result := r.runIn(r.scope.child(), &node.Body)
	r.escaping = before
	return result
}
