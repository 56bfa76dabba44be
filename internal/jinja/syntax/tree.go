// Package syntax turns the text of a Jinja template into a tree. A tree is never changed once it is
// built, so any number of renders may share it.
package syntax

import "github.com/natron-fleet/natron/value"

// Template is a parsed file.
type Template struct {
	Source string // with no byte-order mark, and with LF line ends
	Body   Scope
	Blocks []*Block
	Size   int64 // roughly the bytes that the template occupies
}

// Node is a statement or an expression.
type Node interface{ Line() int }

type at int

func (a at) Line() int { return int(a) }

// Scope is a run of statements with variables of its own.
type Scope struct {
	Nodes []Node
	// Hidden lists the names that the scope assigns before it reads them. Until the assignment they
	// are undefined in inner scopes, even if the template was given a variable of that name.
	Hidden []string
}

// Arguments are those of a call, a filter or a test.
type Arguments struct {
	Positional       []Node
	Keywords         []Pair
	Star, DoubleStar Node
}

// Pair is a key with its value, a target with its value, or a parameter with its default.
type Pair struct{ Key, Value Node }

// Expressions. The target of an assignment is a Name, a Tuple of targets, or an Attribute of a Name.
type (
	// Constant is a literal scalar.
	Constant struct {
		at
		Value value.Value
	}
	// Name is a variable.
	Name struct {
		at
		Name string
	}
	// List is [a, b].
	List struct {
		at
		Items []Node
	}
	// Tuple is (a, b).
	Tuple struct {
		at
		Items []Node
	}
	// Dict is {a: b}.
	Dict struct {
		at
		Pairs []Pair
	}
	// Attribute is of.name.
	Attribute struct {
		at
		Of   Node
		Name string
	}
	// Index is of[key].
	Index struct {
		at
		Of, Key Node
	}
	// Slice is of[start:stop:step]. A part that was left out is nil.
	Slice struct {
		at
		Of, Start, Stop, Step Node
	}
	// Call is function(arguments).
	Call struct {
		at
		Function Node
		Arguments
	}
	// Filter is subject|name(arguments).
	Filter struct {
		at
		Subject Node
		Name    string
		Arguments
	}
	// Test is subject is name(arguments).
	Test Filter
	// Unary is not, - or + before an operand.
	Unary struct {
		at
		Operator string
		Operand  Node
	}
	// Binary is arithmetic, and, or or.
	Binary struct {
		at
		Operator    string
		Left, Right Node
	}
	// Concat is a ~ b ~ c.
	Concat struct {
		at
		Items []Node
	}
	// Comparison is a < b <= c, with one operator fewer than operands.
	Comparison struct {
		at
		Operators []string
		Operands  []Node
	}
	// Choice is then if condition else otherwise. Otherwise may be nil.
	Choice struct {
		at
		Condition, Then, Otherwise Node
	}
	// Module is the result of running another template, as the import tags do.
	Module struct {
		at
		Name        Node
		WithContext bool
	}
	// Capture is the output of the body of a set, filter or load tag.
	Capture struct {
		at
		Body Scope
	}
	// Macro is the function that a macro tag defines, or the body of a call tag.
	Macro struct {
		at
		Name                                string
		Parameters                          []Parameter
		Body                                Scope
		UsesCaller, UsesVarargs, UsesKwargs bool
	}
)

// Parameter belongs to a macro. Default may be nil.
type Parameter struct {
	Name    string
	Default Node
}

// Statements.
type (
	// Text is what stands between tags.
	Text struct {
		at
		Text string
	}
	// Print is {{ value }}.
	Print struct {
		at
		Value Node
	}
	// Emit writes what a call or filter tag gives, which is template text rather than data.
	Emit Print
	// Do evaluates a value and drops it.
	Do Print
	// Extends names the parent template.
	Extends Print
	// If runs the first branch whose condition holds.
	If struct {
		at
		Branches []Branch
	}
	// For is a loop. Condition may be nil.
	For struct {
		at
		Target, Items, Condition Node
		Recursive                bool
		Body, Else               Scope
	}
	// Break leaves a loop.
	Break struct{ at }
	// Continue starts a loop's next turn.
	Continue struct{ at }
	// Set assigns. What a template has imported, it does not export in turn.
	Set struct {
		at
		Target, Value Node
		Imported      bool
	}
	// With runs a body with some variables of its own.
	With struct {
		at
		Assignments []Pair
		Body        Scope
	}
	// Autoescape turns HTML escaping on or off for a body.
	Autoescape struct {
		at
		Enabled Node
		Body    Scope
	}
	// Include writes the output of another template.
	Include struct {
		Module
		IgnoreMissing bool
	}
	// FromImport takes names from another template.
	FromImport struct {
		Module
		Names, Aliases []string
	}
	// Block is a part that a child template may replace.
	Block struct {
		at
		Name             string
		Scoped, Required bool
		Body             Scope
	}
)

// Branch is one arm of an If. The else arm has no Condition.
type Branch struct {
	Condition Node
	Nodes     []Node
}
