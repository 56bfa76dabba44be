package syntax

import (
	"strings"

	"github.com/natron-fleet/natron/value"
)

func (p *parser) macroTag(tag token) Node {
	name := p.name()
	macro := &Macro{at: name.at, Name: name.Name}
	p.macroBody(macro, func() { p.parameters(macro) }, tag)
	return p.assignment(tag, name, macro)
}

// callTag reads a call whose body becomes the keyword argument `caller`.
func (p *parser) callTag(tag token) Node {
	caller := &Macro{at: at(tag.line), Name: "caller"}
	var call *Call
	p.macroBody(caller, func() {
		if p.sees("(") {
			p.parameters(caller)
		}
		inner, macros := p.scope, p.macros
		p.scope, p.macros = inner.outer, macros[:len(macros)-1]
		if call, _ = p.expression().(*Call); call == nil {
			fail(caller.Line(), "`call` needs a macro with its arguments in brackets, as in `call name()`")
		}
		p.scope, p.macros = inner, macros
	}, tag)
	call.Keywords = append(call.Keywords, Pair{&Constant{caller.at, value.String("caller")}, caller})
	return &Emit{caller.at, call}
}

func (p *parser) macroBody(macro *Macro, head func(), tag token) {
	inLoop, outer := p.inLoop, p.macros
	p.inLoop = false
	p.macros = append(p.macros, macro)
	p.body(&macro.Body, head, tag, "end"+tag.text)
	p.inLoop, p.macros = inLoop, outer
}

func (p *parser) parameters(macro *Macro) {
	p.expect("(")
	seen, defaulted := map[string]bool{}, false
	p.separated(")", func() {
		name := p.name()
		parameter := Parameter{Name: name.Name}
		switch {
		case len(seen) == maxParameters:
			exceed(name.Line(), "more than the limit of 1,000 parameters; pass a list or a mapping")
		case seen[name.Name]:
			fail(name.Line(), "the parameter `%s` is repeated", name.Name)
		case p.skip("="):
			parameter.Default, defaulted = p.expression(), true
		case defaulted:
			fail(name.Line(), "the parameter `%s` needs a default, as it follows one that has a default", name.Name)
		}
		seen[name.Name] = true
		p.scope.mention(name.Name)
		macro.Parameters = append(macro.Parameters, parameter)
	})
}

func (p *parser) blockTag(tag token) Node {
	block := &Block{at: at(tag.line), Name: p.expectKind(word).text, Scoped: p.skip("scoped"), Required: p.skip("required")}
	if line, repeated := p.blockLines[block.Name]; repeated {
		fail(block.Line(), "the block `%s` is already on line %d", block.Name, line)
	}
	if p.blockLines == nil {
		p.blockLines = map[string]int{}
	}
	p.blockLines[block.Name] = block.Line()
	p.blocks = append(p.blocks, block)

	inLoop, scope := p.inLoop, p.scope
	p.inLoop, p.scope = false, nil
	p.body(&block.Body, nil, tag, "endblock")
	p.inLoop, p.scope = inLoop, scope
	p.skip(block.Name)
	return block
}

// context reads `with context` or `without context`, if either follows.
func (p *parser) context(byDefault bool) bool {
	return p.skipPair("with", "context") || (!p.skipPair("without", "context") && byDefault)
}

func (p *parser) includeTag(line at) Node {
	node := &Include{Module: Module{at: line, Name: p.expression()}, IgnoreMissing: p.skipPair("ignore", "missing")}
	node.WithContext = p.context(true)
	return node
}

// importTag also reads Salt's import_yaml and its kin, which pass the module through a load filter.
func (p *parser) importTag(tag token) Node {
	module := &Module{at: at(tag.line), Name: p.expression()}
	p.expect("as")
	node := p.assignment(tag, p.name(), module)
	module.WithContext = p.context(false)
	if format, ok := strings.CutPrefix(tag.text, "import_"); ok {
		node.Value = &Filter{at: module.at, Subject: module, Name: "load_" + format}
	} else {
		node.Imported = true
	}
	return node
}

func (p *parser) fromTag(line at) Node {
	node := &FromImport{Module: Module{at: line, Name: p.expression()}}
	p.expect("import")
	for more := true; more && !p.secondIs("context"); more = p.skip(",") {
		name := p.name()
		if strings.HasPrefix(name.Name, "_") {
			fail(name.Line(), "`%s` cannot be imported, as its name starts with an underscore", name.Name)
		}
		node.Names = append(node.Names, name.Name)
		if p.skip("as") {
			name = p.name()
		}
		node.Aliases = append(node.Aliases, name.Name)
		p.noteAssignment(name)
	}
	node.WithContext = p.context(false)
	return node
}

func (p *parser) loadTag(tag token) Node {
	p.expect("as")
	target, capture := p.target(), &Capture{at: at(tag.line)}
	p.body(&capture.Body, nil, tag, "endload")
	return p.assignment(tag, target, &Filter{at: capture.at, Subject: capture, Name: tag.text})
}
