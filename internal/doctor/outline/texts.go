package outline

import (
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/jinja/syntax"
	"github.com/natron-fleet/natron/value"
)

// texts returns what an expression may print as: at least one text, and at most maxVariants.
func (r *reader) texts(node syntax.Node) []string {
	switch node := node.(type) {
	case *syntax.Constant:
		return []string{value.Text(node.Value)}
	case *syntax.Name:
		if known := r.variables[node.Name]; known != nil {
			return known
		}
	case *syntax.Concat:
		parts := make([][]string, len(node.Items))
		for i, item := range node.Items {
			parts[i] = r.texts(item)
		}
		return product(parts...)
	case *syntax.Binary:
		// Numbers add up in another way.
		if node.Operator == "+" && (isText(node.Left) || isText(node.Right)) {
			return product(r.texts(node.Left), r.texts(node.Right))
		}
	case *syntax.Choice:
		if node.Otherwise == nil {
			return union(r.texts(node.Then), []string{""})
		}
		return union(r.texts(node.Then), r.texts(node.Otherwise))
	case *syntax.Index:
		if table, ok := node.Of.(*syntax.Dict); ok {
			return r.valueTexts(table, nil)
		}
		return r.firstFolder(node)
	case *syntax.Call:
		if method, ok := node.Function.(*syntax.Attribute); ok && method.Name == "get" && len(node.Positional) > 0 {
			if table, ok := method.Of.(*syntax.Dict); ok {
				return r.valueTexts(table, node.Positional[1:])
			}
		}
	}
	return []string{Hole}
}

// valueTexts returns what a look-up in a table that is written out may give.
func (r *reader) valueTexts(table *syntax.Dict, defaults []syntax.Node) []string {
	values := slices.Clone(defaults)
	for _, pair := range table.Pairs {
		values = append(values, pair.Value)
	}
	return r.itemTexts(&syntax.List{Items: values})
}

func isText(node syntax.Node) bool {
	constant, ok := node.(*syntax.Constant)
	if ok {
		_, ok = constant.Value.(value.String)
	}
	return ok
}

func isConstant(node syntax.Node, v value.Value) bool {
	constant, ok := node.(*syntax.Constant)
	return ok && constant.Value == v
}

func isDotted(text string) bool { return strings.Contains(text, ".") }

// firstFolder works out tpldir.split('/')[0], with which most formulas find their own files.
func (r *reader) firstFolder(node *syntax.Index) []string {
	call, ok := node.Of.(*syntax.Call)
	if ok && isConstant(node.Key, value.Int(0)) && len(call.Positional) == 1 && isConstant(call.Positional[0], value.String("/")) {
		if method, ok := call.Function.(*syntax.Attribute); ok && method.Name == "split" {
			if whole := r.texts(method.Of); len(whole) == 1 && Known(whole[0]) {
				return strings.SplitN(whole[0], "/", 2)[:1]
			}
		}
	}
	return []string{Hole}
}

// itemTexts returns what the variable of a loop over some items may print as.
func (r *reader) itemTexts(items syntax.Node) (texts []string) {
	var written []syntax.Node
	switch items := items.(type) {
	case *syntax.List:
		written = items.Items
	case *syntax.Tuple:
		written = items.Items
	}
	if len(written) == 0 || len(written) > maxVariants {
		return []string{Hole}
	}
	for _, item := range written {
		texts = union(texts, r.texts(item))
	}
	return texts
}

func union(a, b []string) []string {
	both := slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
	if len(both) > maxVariants {
		return []string{Hole}
	}
	return both
}

// product joins one text of each part, in every way.
func product(parts ...[]string) []string {
	joined := []string{""}
	for _, part := range parts {
		var longer []string
		for _, start := range joined {
			for _, end := range part {
				if longer = append(longer, start+end); len(longer) > maxVariants || len(start)+len(end) > maxLine {
					return []string{Hole}
				}
			}
		}
		joined = longer
	}
	return joined
}

// reachOf says when a condition comes out as wanted. It may be nil, as that of an else is.
func reachOf(condition syntax.Node, wanted bool) Reach {
	switch node := condition.(type) {
	case *syntax.Unary:
		if node.Operator == "not" {
			return reachOf(node.Operand, !wanted)
		}
	case *syntax.Binary:
		switch {
		case node.Operator != "and" && node.Operator != "or":
		case (node.Operator == "and") == wanted:
			return max(reachOf(node.Left, wanted), reachOf(node.Right, wanted))
		default:
			return min(reachOf(node.Left, wanted), reachOf(node.Right, wanted))
		}
	case *syntax.Comparison:
		equal := slices.Contains([]string{"==", "in"}, node.Operators[0])
		unequal := slices.Contains([]string{"!=", "not in"}, node.Operators[0])
		if len(node.Operators) == 1 && (equal && wanted || unequal && !wanted) && slices.ContainsFunc(node.Operands, namesOtherSystems) ||
			len(node.Operators) == 1 && (equal && !wanted || unequal && wanted) && isConstant(node.Operands[1], value.String("Linux")) {
			return OffLinux
		}
	}
	return Sometimes
}

// namesOtherSystems reports whether a literal holds only values of os, os_family or kernel that no Linux has.
func namesOtherSystems(node syntax.Node) bool {
	all := func(items []syntax.Node) bool {
		return len(items) > 0 && !slices.ContainsFunc(items, func(item syntax.Node) bool { return !namesOtherSystems(item) })
	}
	switch node := node.(type) {
	case *syntax.Constant:
		return slices.Contains(strings.Fields("windows macos darwin freebsd openbsd netbsd solaris sunos smartos aix"), strings.ToLower(value.Text(node.Value)))
	case *syntax.List:
		return all(node.Items)
	case *syntax.Tuple:
		return all(node.Items)
	}
	return false
}
