package outline

import (
	"slices"

	"github.com/natron-fleet/natron/internal/jinja/syntax"
	"github.com/natron-fleet/natron/value"
)

func (r *reader) use(kind Kind, node syntax.Node, names []string, call *Call) {
	at := r.at(node)
	if len(names) > 1 {
		at.Reach = max(at.Reach, Sometimes)
	}
	for _, name := range names {
		r.Uses = append(r.Uses, Use{at, kind, name, call})
	}
}

func (r *reader) load(name syntax.Node) {
	r.visit(name)
	r.use(Import, name, r.texts(name), nil)
}

// visit notes what some expressions use. Any may be nil.
func (r *reader) visit(nodes ...syntax.Node) {
	for _, node := range nodes {
		if names := r.functionNames(node); names != nil {
			r.function(node, names, nil)
			continue
		}
		switch node := node.(type) {
		case *syntax.Name:
			r.UsesSalt = r.UsesSalt || slices.Contains([]string{"salt", "pillar", "grains"}, node.Name)
		case *syntax.List:
			r.visit(node.Items...)
		case *syntax.Tuple:
			r.visit(node.Items...)
		case *syntax.Concat:
			r.visit(node.Items...)
		case *syntax.Dict:
			r.visitPairs(node.Pairs)
		case *syntax.Attribute:
			r.visit(node.Of)
		case *syntax.Index:
			r.visit(node.Of, node.Key)
		case *syntax.Slice:
			r.visit(node.Of, node.Start, node.Stop, node.Step)
		case *syntax.Unary:
			r.visit(node.Operand)
		case *syntax.Binary:
			r.binary(node)
		case *syntax.Comparison:
			r.comparison(node)
		case *syntax.Choice:
			r.visit(node.Condition)
			r.within(reachOf(node.Condition, true), func() { r.visit(node.Then) })
			r.within(reachOf(node.Condition, false), func() { r.visit(node.Otherwise) })
		case *syntax.Call:
			r.call(node)
		case *syntax.Filter:
			r.filter(node)
		case *syntax.Test:
			r.test(node)
		case *syntax.Module:
			r.load(node.Name)
		case *syntax.Capture:
			r.aside(node.Body)
		case *syntax.Macro:
			r.macro(node)
		}
	}
}

func (r *reader) visitPairs(pairs []syntax.Pair) {
	for _, pair := range pairs {
		r.visit(pair.Key, pair.Value)
	}
}

func (r *reader) visitArguments(args syntax.Arguments) {
	r.visit(args.Positional...)
	r.visitPairs(args.Keywords)
	r.visit(args.Star, args.DoubleStar)
}

func (r *reader) binary(node *syntax.Binary) {
	r.visit(node.Left)
	reach := Always
	if node.Operator == "and" || node.Operator == "or" {
		reach = reachOf(node.Left, node.Operator == "and")
	}
	r.within(reach, func() { r.visit(node.Right) })
}

func (r *reader) comparison(node *syntax.Comparison) {
	if r.visit(node.Operands...); r.isSalt(node.Operands[1]) {
		r.probe(r.texts(node.Operands[0]))
	}
}

func (r *reader) probe(names []string) {
	for _, name := range names {
		r.Probed[name] = true
	}
}

func (r *reader) isSalt(node syntax.Node) bool {
	name, ok := node.(*syntax.Name)
	return ok && name.Name == "salt" && r.variables["salt"] == nil
}

// functionNames reads salt['a.b'], salt.a.b and their mixtures. It is nil for any other expression.
func (r *reader) functionNames(node syntax.Node) []string {
	of, last := r.member(node)
	if r.isSalt(of) {
		if _, byDot := node.(*syntax.Attribute); byDot {
			return nil // a module, or a method such as get
		}
		return last
	}
	if top, module := r.member(of); r.isSalt(top) && !slices.ContainsFunc(module, isDotted) {
		return product(module, []string{"."}, last)
	}
	return nil
}

func (r *reader) member(node syntax.Node) (of syntax.Node, names []string) {
	switch node := node.(type) {
	case *syntax.Attribute:
		return node.Of, []string{node.Name}
	case *syntax.Index:
		return node.Of, r.texts(node.Key)
	}
	return nil, nil
}

func (r *reader) function(node syntax.Node, names []string, call *Call) {
	if index, ok := node.(*syntax.Index); ok {
		r.visit(index.Key)
	}
	r.UsesSalt = true
	r.use(Function, node, names, call)
}

func (r *reader) call(node *syntax.Call) {
	r.visitArguments(node.Arguments)
	names := r.functionNames(node.Function)
	if names == nil {
		if name, ok := node.Function.(*syntax.Name); ok && r.variables[name.Name] == nil {
			r.use(Global, node, []string{name.Name}, nil)
		}
		r.visit(node.Function)
		return
	}
	call := &Call{}
	for _, arg := range node.Positional {
		texts := r.texts(arg)
		if len(texts) > 1 {
			texts = []string{Hole}
		}
		call.Positional = append(call.Positional, texts[0])
	}
	for _, pair := range node.Keywords {
		call.Keywords = append(call.Keywords, value.Text(pair.Key.(*syntax.Constant).Value))
	}
	r.function(node.Function, names, call)
}

// filter also notes the filter or test that one such as map or select names.
func (r *reader) filter(node *syntax.Filter) {
	if node.Name == "default" || node.Name == "d" {
		r.probe(r.functionNames(node.Subject))
	}
	r.visit(node.Subject)
	r.visitArguments(node.Arguments)
	r.use(Filter, node, []string{node.Name}, nil)
	kind, position := Test, 0
	switch node.Name {
	case "map":
		kind = Filter
	case "select", "reject":
	case "selectattr", "rejectattr":
		position = 1
	default:
		return
	}
	if position < len(node.Positional) {
		r.use(kind, node, r.texts(node.Positional[position]), nil)
	}
}

func (r *reader) test(node *syntax.Test) {
	if node.Name == "defined" || node.Name == "undefined" {
		r.probe(r.functionNames(node.Subject))
	}
	r.visit(node.Subject)
	r.visitArguments(node.Arguments)
	r.use(Test, node, []string{node.Name}, nil)
}
