package jinja

import (
	"github.com/natron-fleet/natron/internal/jinja/library"
	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/internal/jinja/syntax"
	"github.com/natron-fleet/natron/value"
)

// maxNesting bounds the stack, since each of 200 nested calls may stand deep inside an expression.
const maxNesting = 25 * python.MaxDepth

func (r *renderer) descend() {
	if r.nesting++; r.nesting > maxNesting {
		panic(python.Fail(Limit, "expressions and calls are nested too deeply"))
	}
}

func (r *renderer) eval(node syntax.Node) value.Value {
	r.descend()
	v := r.expression(node)
	r.nesting--
	return v
}

func (r *renderer) expression(node syntax.Node) value.Value {
	switch node := node.(type) {
	case nil:
		return value.None{}
	case *syntax.Constant:
		return r.literal(node)
	case *syntax.Name, *syntax.Attribute, *syntax.Index, *syntax.Call:
		return r.own(node)
	case *syntax.List:
		return r.List(r.evalAll(node.Items)...)
	case *syntax.Tuple:
		return r.Sequence(python.Tuple, r.evalAll(node.Items))
	case *syntax.Dict:
		return r.dict(node.Pairs)
	case *syntax.Slice:
		return r.Slice(r.eval(node.Of), r.eval(node.Start), r.eval(node.Stop), r.eval(node.Step))
	case *syntax.Filter:
		return r.filter(node)
	case *syntax.Test:
		subject, args := r.eval(node.Subject), r.arguments(&node.Arguments)
		r.line = node.Line()
		return value.Bool(library.Test(&r.Runtime, node.Name, subject, args))
	case *syntax.Unary:
		if node.Operator == "not" {
			return value.Bool(!python.Truthy(r.eval(node.Operand)))
		}
		return python.Sign(node.Operator, r.eval(node.Operand))
	case *syntax.Binary:
		return r.binary(node)
	case *syntax.Concat:
		return r.concat(node)
	case *syntax.Comparison:
		return value.Bool(r.compare(node))
	case *syntax.Choice:
		return r.choose(node)
	case *syntax.Module:
		return r.importModule(node)
	case *syntax.Capture:
		return r.capture(func() { r.interrupted = r.runIn(r.scope.child(), &node.Body) })
	case *syntax.Macro:
		return &macro{node, r, r.frame}
	}
	panic(node)
}

func (r *renderer) evalAll(nodes []syntax.Node) []value.Value {
	r.Spend(python.Times(len(nodes), python.ItemSize))
	values := make([]value.Value, len(nodes))
	for i, node := range nodes {
		values[i] = r.eval(node)
	}
	return values
}

func (r *renderer) dict(pairs []syntax.Pair) *value.Map {
	m := r.Dict()
	for _, pair := range pairs {
		r.SetItem(m, r.eval(pair.Key), r.eval(pair.Value))
	}
	return m
}

func (r *renderer) arguments(node *syntax.Arguments) python.Args {
	args := python.Args{Positional: r.evalAll(node.Positional)}
	if node.Star != nil {
		args.Positional = r.Append(args.Positional, r.Items(r.eval(node.Star))...)
	}
	if node.Keywords == nil && node.DoubleStar == nil {
		return args
	}
	args.Keywords = r.dict(node.Keywords)
	given := len(node.Keywords)
	if node.DoubleStar != nil {
		more := r.eval(node.DoubleStar)
		if !python.IsDict(more) {
			panic(python.Mismatch("what follows **", "a mapping", more))
		}
		given += more.(*value.Map).Len()
		r.Update(args.Keywords, more)
	}
	if args.Keywords.Len() != given {
		panic(python.Failf("two arguments have the same name"))
	}
	return args
}

func (r *renderer) filter(node *syntax.Filter) value.Value {
	subject := r.eval(node.Subject)
	if r.interrupted != finished {
		return subject
	}
	args := r.arguments(&node.Arguments)
	r.line = node.Line()
	if r.env.Guard != nil {
		return r.guardedFilter(node.Name, subject, args)
	}
	return library.Filter(&r.Runtime, node.Name, subject, args)
}

func (r *renderer) binary(node *syntax.Binary) value.Value {
	left := r.eval(node.Left)
	if node.Operator == "and" || node.Operator == "or" {
		if python.Truthy(left) == (node.Operator == "or") {
			return left
		}
		return r.eval(node.Right)
	}
	right := r.eval(node.Right)
	r.line = node.Line()
	r.Tick()
	result := r.Arithmetic(node.Operator, left, right)
	if _, isPlain := result.(value.String); isPlain && node.Operator == "+" {
		return r.concatenated(result, left, right)
	}
	return result
}

func (r *renderer) concat(node *syntax.Concat) value.Value {
	items := r.evalAll(node.Items)
	if !r.escaping {
		return r.concatenated(r.Text(r.Join("", items)), items...)
	}
	for i, item := range items {
		items[i] = r.Escape(item)
	}
	return python.Markup(r.Join("", items))
}

func (r *renderer) compare(node *syntax.Comparison) bool {
	left := r.eval(node.Operands[0])
	for i, operator := range node.Operators {
		var right value.Value
		if _, isText := left.(value.String); isText && operator[len(operator)-1] == 'n' && len(node.Operators) == 1 {
			right = r.peek(node.Operands[1]) // `in` and `not in` only read
		} else {
			right = r.eval(node.Operands[i+1])
		}
		if r.Tick(); !r.Compare(operator, left, right) {
			return false
		}
		left = right
	}
	return true
}

func (r *renderer) choose(node *syntax.Choice) value.Value {
	switch {
	case python.Truthy(r.eval(node.Condition)):
		return r.eval(node.Then)
	case node.Otherwise != nil:
		return r.eval(node.Otherwise)
	}
	return &python.Undefined{Blank: true, Why: func() string { return "an inline `if` was false and has no `else`" }}
}
