package syntax

import "slices"

// scopeNotes records the names that a scope mentions, from which Jinja decides what they refer to.
type scopeNotes struct {
	scope         *Scope
	outer         *scopeNotes
	mentioned     map[string]bool
	assignedFirst []string
	openIfs       int
}

// inScope runs read with a new scope open.
func (p *parser) inScope(scope *Scope, read func()) {
	notes := &scopeNotes{scope: scope, outer: p.scope}
	p.scope = notes
	read()
	p.scope = notes.outer
	if len(notes.assignedFirst) > 0 {
		p.scopes = append(p.scopes, notes)
	}
}

func (s *scopeNotes) mention(name string) {
	if s.mentioned == nil {
		s.mentioned = map[string]bool{}
	}
	s.mentioned[name] = true
}

func (p *parser) noteRead(name string) {
	p.scope.mention(name)
	if name != "caller" && name != "varargs" && name != "kwargs" {
		return
	}
	for _, macro := range p.macros {
		if !slices.ContainsFunc(macro.Parameters, func(p Parameter) bool { return p.Name == name }) {
			macro.UsesCaller = macro.UsesCaller || name == "caller"
			macro.UsesVarargs = macro.UsesVarargs || name == "varargs"
			macro.UsesKwargs = macro.UsesKwargs || name == "kwargs"
		}
	}
}

func (p *parser) noteAssignment(target Node) {
	switch target := target.(type) {
	case *Name:
		if !p.scope.mentioned[target.Name] && p.scope.openIfs == 0 {
			p.scope.assignedFirst = append(p.scope.assignedFirst, target.Name)
		}
		p.scope.mention(target.Name)
	case *Tuple:
		for _, item := range target.Items {
			p.noteAssignment(item)
		}
	}
}

// findHiddenNames runs last, since a mention anywhere in an outer scope counts, even further down.
func (p *parser) findHiddenNames() {
	for _, notes := range p.scopes {
		notes.scope.Hidden = slices.DeleteFunc(notes.assignedFirst, notes.outer.knows)
	}
}

func (s *scopeNotes) knows(name string) bool {
	return s != nil && (s.mentioned[name] || s.outer.knows(name))
}
