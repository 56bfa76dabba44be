package syntax

import (
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/value"
)

// TagNames lists the tags that start a statement.
func TagNames() []string {
	return strings.Fields(`autoescape block break call continue do extends filter for from if import import_json
		import_text import_yaml include load_json load_text load_yaml macro print profile raw set with`)
}

// statements reads up to a tag that starts with one of the given words, and returns that word.
// The last of them closes the tag that opened the run.
func (p *parser) statements(opened token, ends ...string) (nodes []Node, end string) {
	defer p.restoreDepth(p.depth)
	if len(ends) > 0 {
		p.deeper()
		p.skip(":")
		p.expectKind(tagEnd)
	}
	for {
		switch t := p.next(); t.kind {
		case data:
			nodes = append(nodes, &Text{at(t.line), t.text})
		case printStart:
			nodes = append(nodes, &Print{at(t.line), p.tuple(p.expression)})
			p.expectKind(printEnd)
		case tagStart:
			tag := p.expectKind(word)
			if slices.Contains(ends, tag.text) {
				return nodes, tag.text
			}
			node := p.statement(tag)
			if node == nil {
				unknownTag(tag, opened, ends)
			}
			nodes = append(nodes, node)
			p.expectKind(tagEnd)
		default:
			if len(ends) > 0 {
				fail(int(opened.line), "this `%s` is never closed; add `%s`", opened.text, ends[len(ends)-1])
			}
			return nodes, ""
		}
	}
}

func unknownTag(tag, opened token, ends []string) {
	advice := ""
	if meant, ok := value.Suggest(tag.text, append(TagNames(), ends...)); ok {
		advice = fmt.Sprintf("; did you mean `%s`?", meant)
	} else if len(ends) > 0 {
		advice = fmt.Sprintf("; the `%s` on line %d still needs its `%s`", opened.text, opened.line, ends[len(ends)-1])
	}
	fail(int(tag.line), "unexpected tag `%s`%s", tag.text, advice)
}

// body reads statements into a new scope, after head has read what else belongs to that scope.
func (p *parser) body(scope *Scope, head func(), opened token, ends ...string) (end string) {
	p.inScope(scope, func() {
		if head != nil {
			head()
		}
		scope.Nodes, end = p.statements(opened, ends...)
	})
	return end
}

// statement returns nil for a tag that it does not know.
func (p *parser) statement(tag token) Node {
	switch line := at(tag.line); tag.text {
	case "if":
		return p.ifTag(tag)
	case "for":
		return p.forTag(tag)
	case "break", "continue":
		return p.loopControl(tag)
	case "set":
		return p.setTag(tag)
	case "do":
		return &Do{line, p.tuple(p.expression)}
	case "print":
		return p.printTag(line)
	case "with":
		return p.withTag(tag)
	case "macro":
		return p.macroTag(tag)
	case "call":
		return p.callTag(tag)
	case "filter":
		return &Emit{line, p.filteredBody(tag, true)}
	case "autoescape":
		node := &Autoescape{at: line, Enabled: p.expression()}
		p.body(&node.Body, nil, tag, "endautoescape")
		return node
	case "block":
		return p.blockTag(tag)
	case "extends":
		return &Extends{line, p.expression()}
	case "include":
		return p.includeTag(line)
	case "from":
		return p.fromTag(line)
	case "import", "import_yaml", "import_json", "import_text":
		return p.importTag(tag)
	case "load_yaml", "load_json", "load_text":
		return p.loadTag(tag)
	case "profile":
		return p.profileTag(tag)
	}
	return nil
}

func (p *parser) ifTag(tag token) Node {
	node := &If{at: at(tag.line)}
	p.scope.openIfs++
	for end := "elif"; end != "endif"; {
		var branch Branch
		if end == "elif" {
			branch.Condition = p.tuple(p.or)
			branch.Nodes, end = p.statements(tag, "elif", "else", "endif")
		} else {
			branch.Nodes, end = p.statements(tag, "endif")
		}
		node.Branches = append(node.Branches, branch)
	}
	p.scope.openIfs--
	return node
}

func (p *parser) forTag(tag token) Node {
	node := &For{at: at(tag.line), Target: p.target()}
	p.expect("in")
	node.Items = p.tuple(p.or)
	inLoop := p.inLoop
	p.inLoop = true
	end := p.body(&node.Body, func() {
		p.noteAssignment(node.Target)
		if p.skip("if") {
			node.Condition = p.expression()
		}
		node.Recursive = p.skip("recursive")
	}, tag, "else", "endfor")
	if p.inLoop = inLoop && !node.Recursive; end == "else" {
		p.body(&node.Else, nil, tag, "endfor")
	}
	p.inLoop = inLoop
	return node
}

func (p *parser) loopControl(tag token) Node {
	if !p.inLoop {
		fail(int(tag.line), "`%s` can stand only in a loop", tag.text)
	}
	if tag.text == "break" {
		return &Break{at(tag.line)}
	}
	return &Continue{at(tag.line)}
}

func (p *parser) name() *Name {
	t := p.expectKind(word)
	if namedConstant(t.text) != nil {
		fail(int(t.line), "cannot assign to `%s`", t.text)
	}
	return &Name{at(t.line), t.text}
}

// target reads what is assigned to: a name, or several to unpack into.
func (p *parser) target() Node {
	defer p.restoreDepth(p.depth)
	p.deeper()
	return p.tuple(func() Node {
		if !p.skip("(") {
			return p.name()
		}
		inner := p.target()
		p.expect(")")
		return inner
	})
}

func (p *parser) assignment(tag token, target, v Node) *Set {
	p.noteAssignment(target)
	return &Set{at: at(tag.line), Target: target, Value: v}
}

func (p *parser) setTag(tag token) Node {
	var target Node
	if p.secondIs(".") {
		namespace := p.name()
		p.noteRead(namespace.Name)
		p.next()
		target = &Attribute{namespace.at, namespace, p.expectKind(word).text}
	} else {
		target = p.target()
	}
	if p.skip("=") {
		return p.assignment(tag, target, p.tuple(p.expression))
	}
	if !p.sees("|") && !p.sees(":") && p.peek().kind != tagEnd {
		p.unexpected("`=`")
	}
	return p.assignment(tag, target, p.filteredBody(tag, p.skip("|")))
}

// filteredBody reads any filters, and then the body whose output they apply to.
func (p *parser) filteredBody(tag token, hasFilter bool) Node {
	defer p.restoreDepth(p.depth)
	capture := &Capture{at: at(tag.line)}
	var node Node = capture
	for ; hasFilter; hasFilter = p.skip("|") {
		p.deeper()
		node = p.filter(node)
	}
	p.body(&capture.Body, nil, tag, "end"+tag.text)
	return node
}

func (p *parser) printTag(line at) Node {
	all := &Concat{at: line}
	for more := p.peek().kind != tagEnd; more; more = p.skip(",") {
		all.Items = append(all.Items, p.expression())
	}
	return &Print{line, all}
}

func (p *parser) withTag(tag token) Node {
	node := &With{at: at(tag.line)}
	for more := p.peek().kind != tagEnd; more; more = p.skip(",") {
		target := p.target()
		p.expect("=")
		node.Assignments = append(node.Assignments, Pair{target, p.expression()})
	}
	p.body(&node.Body, func() {
		for _, assignment := range node.Assignments {
			p.noteAssignment(assignment.Key)
		}
	}, tag, "endwith")
	return node
}

// profileTag keeps the body and drops the label, under which Salt logs the time taken.
func (p *parser) profileTag(tag token) Node {
	p.expect("as")
	p.expression()
	nodes, _ := p.statements(tag, "endprofile")
	return &If{at(tag.line), []Branch{{Nodes: nodes}}}
}
