package outline

import (
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/jinja/syntax"
)

// Template is what one file could print, and what it would use on the way.
type Template struct {
	// Root is the file's own output, and Macros that of each macro.
	Root   *Node
	Macros []*Node
	Flaws
	Uses []Use
	// Probed has the functions that the template looks for before it calls them.
	Probed map[string]bool
	// UsesSalt says that it reads salt, pillar or grains.
	UsesSalt bool
}

// Kind is a sort of thing that a template names.
type Kind int

// The kinds of Use.
const (
	Function Kind = iota
	Filter
	Test
	Global
	// Import is another template, which may be read as data.
	Import
	// Include is one whose output becomes part of this one's.
	Include
)

// Use is one mention of a name, which may have holes.
type Use struct {
	Place
	Kind Kind
	Name string
	// Call is set for a function that is called where it is named.
	Call *Call
}

// Call describes arguments.
type Call struct {
	// Positional has the text of each argument, and Keywords the names of the others.
	Positional, Keywords []string
}

type reader struct {
	*Template
	page  *page
	reach Reach
	// variables has the texts that each name may hold. Any other name is a hole.
	variables map[string][]string
}

// Read outlines a template. The variables are those whose text is known, such as tpldir.
func Read(tree *syntax.Template, variables map[string]string) *Template {
	r := &reader{Template: &Template{Probed: map[string]bool{}}, page: newPage(), variables: map[string][]string{}}
	for name, text := range variables {
		r.variables[name] = []string{text}
	}
	r.run(tree.Body.Nodes)
	r.Root, r.Flaws = nest(r.page.finish())
	return r.Template
}

func (r *reader) at(node syntax.Node) Place { return Place{node.Line(), r.reach} }

// within runs a part that is reached no more surely than given.
func (r *reader) within(reach Reach, part func()) {
	outer := r.reach
	r.reach = max(outer, reach)
	part()
	r.reach = outer
}

// aside returns the lines of a body whose output does not go straight to the page.
func (r *reader) aside(body syntax.Scope) []*line {
	outer := r.page
	r.page = newPage()
	defer func() { r.page = outer }()
	r.run(body.Nodes)
	return r.page.finish()
}

func (r *reader) run(nodes []syntax.Node) {
	for _, node := range nodes {
		switch node := node.(type) {
		case *syntax.Text:
			r.page.write(node.Text, r.at(node))
		case *syntax.Print:
			r.print(node.Value)
		case *syntax.Emit:
			r.print(node.Value)
		case *syntax.Do:
			r.visit(node.Value)
		case *syntax.Extends:
			r.load(node.Value)
		case *syntax.Include:
			r.include(node)
		case *syntax.FromImport:
			r.load(node.Name)
			for _, alias := range node.Aliases {
				r.variables[alias] = []string{Hole}
			}
		case *syntax.If:
			r.branch(node)
		case *syntax.For:
			r.loop(node)
		case *syntax.Set:
			r.visit(node.Value)
			r.assign(node.Target, r.texts(node.Value))
		case *syntax.With:
			for _, pair := range node.Assignments {
				r.visit(pair.Value)
				r.assign(pair.Key, r.texts(pair.Value))
			}
			r.run(node.Body.Nodes)
		case *syntax.Autoescape:
			r.run(node.Body.Nodes)
		case *syntax.Block:
			r.run(node.Body.Nodes)
		}
	}
}

func (r *reader) print(node syntax.Node) {
	r.visit(node)
	texts := r.texts(node)
	if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, "\n") }) {
		texts = []string{Hole}
	}
	at := r.at(node)
	// A macro on a line of its own prints whole lines, even if {{- takes away the line break before it.
	if isMacroCall(node) && r.page.beganBefore(at.Line) {
		r.page.endLine()
	}
	if len(texts) > 1 {
		at.Reach = max(at.Reach, Sometimes)
	}
	r.page.add(texts, at)
}

func isMacroCall(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.Filter:
		return isMacroCall(node.Subject)
	case *syntax.Call:
		_, byName := node.Function.(*syntax.Name)
		return byName
	}
	return false
}

// include leaves no hole for a template that it can name, which is read by itself.
func (r *reader) include(node *syntax.Include) {
	r.visit(node.Name)
	names := r.texts(node.Name)
	if r.use(Include, node, names, nil); !Known(strings.Join(names, "")) {
		r.page.add([]string{Hole}, r.at(node))
	}
}

func (r *reader) branch(node *syntax.If) {
	var ways []func()
	// rest is the reach of the branches after one that Linux always takes.
	rest := Sometimes
	for _, branch := range node.Branches {
		before, reach := rest, max(rest, reachOf(branch.Condition, true))
		rest = max(rest, reachOf(branch.Condition, false))
		ways = append(ways, func() {
			if branch.Condition != node.Branches[0].Condition {
				r.within(before, func() { r.visit(branch.Condition) })
			} else {
				r.visit(branch.Condition)
			}
			r.within(reach, func() { r.run(branch.Nodes) })
		})
	}
	if node.Branches[len(node.Branches)-1].Condition != nil {
		ways = append(ways, func() {})
	}
	r.page.either(ways...)
}

func (r *reader) loop(node *syntax.For) {
	r.visit(node.Items)
	r.within(Sometimes, func() {
		r.forget(node.Target)
		if name, ok := node.Target.(*syntax.Name); ok && node.Condition == nil {
			r.variables[name.Name] = r.itemTexts(node.Items)
		}
		r.visit(node.Condition)
		r.page.either(func() { r.run(node.Body.Nodes) }, func() { r.run(node.Else.Nodes) })
		r.forget(node.Target)
	})
}

func (r *reader) macro(node *syntax.Macro) {
	outer := r.variables
	// It is called later, when any variable may have changed.
	r.variables = map[string][]string{}
	r.within(Sometimes, func() {
		for _, parameter := range node.Parameters {
			r.visit(parameter.Default)
			r.variables[parameter.Name] = []string{Hole}
		}
		root, _ := nest(r.aside(node.Body))
		r.Macros = append(r.Macros, root)
	})
	r.variables = outer
}

// assign keeps a variable's earlier texts where the assignment may not happen.
func (r *reader) assign(target syntax.Node, texts []string) {
	name, ok := target.(*syntax.Name)
	if !ok {
		r.forget(target)
		return
	}
	if r.reach == OffLinux {
		texts = []string{Hole}
	}
	if r.reach != Always {
		texts = union(r.variables[name.Name], texts)
	}
	r.variables[name.Name] = texts
}

func (r *reader) forget(target syntax.Node) {
	switch target := target.(type) {
	case *syntax.Name:
		r.variables[target.Name] = []string{Hole}
	case *syntax.Tuple:
		for _, item := range target.Items {
			r.forget(item)
		}
	}
}
