package syntax

import (
	"strings"

	"github.com/natron-fleet/natron/value"
)

// tuple reads items separated by commas. One item with no comma is that item.
func (p *parser) tuple(item func() Node) Node {
	line, first := p.here(), item()
	if !p.sees(",") {
		return first
	}
	items := []Node{first}
	for p.skip(",") && !p.sees(")") && !p.sees("in") && p.peek().kind != printEnd && p.peek().kind != tagEnd {
		items = append(items, item())
	}
	return &Tuple{line, items}
}

func (p *parser) expression() Node {
	defer p.restoreDepth(p.depth)
	p.deeper()
	node := p.or()
	for line := p.here(); p.skip("if"); line = p.here() {
		p.deeper()
		choice := &Choice{at: line, Then: node, Condition: p.or()}
		if p.skip("else") {
			choice.Otherwise = p.expression()
		}
		node = choice
	}
	return node
}

// binary reads operands joined by any of the operators, which group to the left.
func (p *parser) binary(operand func() Node, operators ...string) Node {
	depth, node := p.depth, operand()
	for p.seesAny(operators...) {
		p.deeper()
		node = &Binary{p.here(), p.next().text, node, operand()}
	}
	p.depth = depth
	return node
}

func (p *parser) or() Node      { return p.binary(p.and, "or") }
func (p *parser) and() Node     { return p.binary(p.not, "and") }
func (p *parser) sum() Node     { return p.binary(p.concat, "+", "-") }
func (p *parser) product() Node { return p.binary(p.power, "*", "/", "//", "%") }
func (p *parser) power() Node   { return p.binary(p.filtered, "**") }

func (p *parser) not() Node {
	if !p.sees("not") {
		return p.comparison()
	}
	return p.prefixed(p.not)
}

func (p *parser) prefixed(operand func() Node) Node {
	defer p.restoreDepth(p.depth)
	p.deeper()
	return &Unary{p.here(), p.next().text, operand()}
}

func (p *parser) comparison() Node {
	first := p.sum()
	var operators []string
	var operands []Node
	for {
		switch {
		case p.seesAny("==", "!=", "<", "<=", ">", ">=", "in"):
			operators = append(operators, p.next().text)
		case p.skipPair("not", "in"):
			operators = append(operators, "not in")
		case operators == nil:
			return first
		default:
			return &Comparison{at(first.Line()), operators, append([]Node{first}, operands...)}
		}
		operands = append(operands, p.sum())
	}
}

func (p *parser) concat() Node {
	first := p.product()
	if !p.sees("~") {
		return first
	}
	node := &Concat{p.here(), []Node{first}}
	for p.skip("~") {
		node.Items = append(node.Items, p.product())
	}
	return node
}

// filtered reads an operand with the filters and tests that follow it.
func (p *parser) filtered() Node {
	defer p.restoreDepth(p.depth)
	for node := p.signed(); ; p.deeper() {
		switch {
		case p.skip("|"):
			node = p.filter(node)
		case p.skip("is"):
			node = p.test(node)
		case p.sees("("):
			node = &Call{p.here(), node, p.arguments()}
		default:
			return node
		}
	}
}

func (p *parser) signed() Node {
	if p.sees("-") || p.sees("+") {
		return p.prefixed(p.signed)
	}
	return p.postfixed()
}

func (p *parser) postfixed() Node {
	defer p.restoreDepth(p.depth)
	for node := p.primary(); ; p.deeper() {
		switch line := p.here(); {
		case p.skip("."):
			if index, ok := p.peek().value.(value.Int); ok {
				node = &Index{line, node, &Constant{at(p.next().line), index}}
			} else {
				node = &Attribute{line, node, p.expectKind(word).text}
			}
		case p.skip("["):
			node = p.subscript(line, node)
		case p.sees("("):
			node = &Call{line, node, p.arguments()}
		default:
			return node
		}
	}
}

func (p *parser) subscript(line at, of Node) Node {
	var parts [3]Node
	colons := 0
	for ; ; colons++ {
		if !p.sees(":") && (colons == 0 || !p.sees("]")) {
			parts[colons] = p.tuple(p.expression)
		}
		if colons == 2 || !p.skip(":") {
			break
		}
	}
	if p.expect("]"); colons == 0 {
		return &Index{line, of, parts[0]}
	}
	return &Slice{line, of, parts[0], parts[1], parts[2]}
}

func (p *parser) primary() Node {
	switch line := p.here(); {
	case p.peek().kind == word:
		name := p.next().text
		if constant := namedConstant(name); constant != nil {
			return &Constant{line, constant}
		}
		p.noteRead(name)
		return &Name{line, name}
	case p.peek().kind == literal:
		return &Constant{line, p.literal()}
	case p.skipPair("(", ")"):
		return &Tuple{at: line}
	case p.skip("("):
		node := p.tuple(p.expression)
		p.expect(")")
		return node
	case p.skip("["):
		list := &List{at: line}
		p.separated("]", func() { list.Items = append(list.Items, p.expression()) })
		return list
	case p.skip("{"):
		return p.dict()
	}
	p.unexpected("a value")
	return nil
}

func namedConstant(name string) value.Value {
	switch name {
	case "true", "True":
		return value.Bool(true)
	case "false", "False":
		return value.Bool(false)
	case "none", "None":
		return value.None{}
	}
	return nil
}

// literal joins strings that stand side by side.
func (p *parser) literal() value.Value {
	isString := func(t *token) bool { _, ok := t.value.(value.String); return ok }
	if !isString(p.peek()) || !isString(&p.tokens[p.pos+1]) {
		return p.next().value
	}
	var joined strings.Builder
	for isString(p.peek()) {
		joined.WriteString(value.Text(p.next().value))
	}
	return value.String(joined.String())
}

func (p *parser) dict() *Dict {
	dict := &Dict{at: p.here()}
	doubled := p.pos > 1 && p.tokens[p.pos-2].is("{")
	p.separated("}", func() {
		key := p.expression()
		if doubled && p.sees("}") {
			fail(key.Line(), "`{{ }}` cannot stand inside a tag; write the expression without the braces")
		}
		p.expect(":")
		dict.Pairs = append(dict.Pairs, Pair{key, p.expression()})
	})
	return dict
}

// arguments reads a list in round brackets, if one follows.
func (p *parser) arguments() (args Arguments) {
	if !p.skip("(") {
		return args
	}
	p.separated(")", func() {
		switch line := p.here(); {
		case args.DoubleStar != nil:
			fail(line.Line(), "no argument can follow the one with `**`")
		case p.skip("**"):
			args.DoubleStar = p.expression()
		case args.Star == nil && p.skip("*"):
			args.Star = p.expression()
		case p.peek().kind == word && p.secondIs("="):
			name := &Constant{line, value.String(p.next().text)}
			p.next()
			args.Keywords = append(args.Keywords, Pair{name, p.expression()})
		case args.Star != nil || args.Keywords != nil:
			fail(line.Line(), "an argument without a name must come before those with a name or `*`")
		default:
			args.Positional = append(args.Positional, p.expression())
		}
	})
	return args
}

func (p *parser) dottedName() string {
	parts := []string{p.expectKind(word).text}
	for p.skip(".") {
		parts = append(parts, p.expectKind(word).text)
	}
	return strings.Join(parts, ".")
}

func (p *parser) filter(subject Node) Node {
	return &Filter{p.here(), subject, p.dottedName(), p.arguments()}
}

func (p *parser) test(subject Node) Node {
	negated := p.skip("not")
	test := &Test{at: p.here(), Subject: subject, Name: p.dottedName()}
	switch kind := p.peek().kind; {
	case p.sees("("):
		test.Arguments = p.arguments()
	case p.sees("is"):
		fail(test.Line(), "one test cannot follow another; join them with `and`")
	case p.sees("else"), p.sees("or"), p.sees("and"), p.sees("if"):
	case kind == word, kind == literal, p.sees("["), p.sees("{"):
		test.Positional = []Node{p.postfixed()}
	}
	if negated {
		return &Unary{test.at, "not", test}
	}
	return test
}
