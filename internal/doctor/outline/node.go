// Package outline shows what a template could render to, without running any of it.
//
// Every branch and every loop body is read once, one after the other, so a key may appear twice. A
// printed value that cannot be worked out from the file's own literals becomes a Hole. Reading never
// fails, and takes time in proportion to the template's size.
package outline

import (
	"strings"

	"github.com/natron-fleet/natron/value"
)

// Hole stands in a text for what only a render could tell.
const Hole = "\ue000"

// Known reports whether a text has no hole.
func Known(text string) bool { return !strings.Contains(text, Hole) }

// Shown is a text as a user would recognise it.
func Shown(text string) string { return strings.ReplaceAll(text, Hole, "{{ ... }}") }

// Reach says when a part of a template runs.
type Reach int

// From the surest to the least likely.
const (
	Always Reach = iota
	// Sometimes is in a branch, a loop or a macro.
	Sometimes
	// OffLinux is in a branch for another operating system.
	OffLinux
)

// Place is where something is written, and when it counts.
type Place struct {
	Line  int
	Reach Reach
}

// Node is a key or a list item, with what stands after and under it.
type Node struct {
	Place
	// Key is empty for an item.
	Key  string
	Item bool
	// Text is a scalar without its quotes.
	Text     string
	Children []*Node

	// parsed is the value, if YAML has read it.
	parsed value.Value
}

// FromValue returns the outline of data that needed no render.
func FromValue(data value.Value) *Node {
	root := &Node{}
	root.fill(value.Entry{Value: data}, func(e value.Entry) Place { return Place{Line: e.Pos.Line} })
	return root
}

func (n *Node) fill(e value.Entry, place func(value.Entry) Place) {
	add := func(child *Node, e value.Entry) {
		child.Place = place(e)
		child.fill(e, place)
		n.Children = append(n.Children, child)
	}
	switch n.parsed = e.Value; v := e.Value.(type) {
	case *value.Map:
		for inner := range v.All() {
			add(&Node{Key: inner.KeyText()}, inner)
		}
	case *value.List:
		for _, item := range v.Entries() {
			add(&Node{Item: true}, item)
		}
	default:
		n.Text, _ = e.Text()
	}
}

// Fields returns the keys under a node, whether they are written as a mapping or as a list of mappings.
func (n *Node) Fields() (fields []*Node) {
	for _, child := range n.Children {
		if !child.Item {
			fields = append(fields, child)
			continue
		}
		for _, field := range child.Children {
			if !field.Item {
				fields = append(fields, field)
			}
		}
	}
	return fields
}

// Named returns the fields that have a key.
func (n *Node) Named(key string) (named []*Node) {
	for _, field := range n.Fields() {
		if field.Key == key {
			named = append(named, field)
		}
	}
	return named
}

// Scalars returns the node itself if it is one, or else those of its items that are.
func (n *Node) Scalars() (scalars []*Node) {
	if n.Text != "" {
		return []*Node{n}
	}
	for _, child := range n.Children {
		if child.Item && child.Text != "" {
			scalars = append(scalars, child)
		}
	}
	return scalars
}

// Find returns the first node, from this one down, that passes a test, or nil.
func (n *Node) Find(passes func(*Node) bool) *Node {
	if passes(n) {
		return n
	}
	for _, child := range n.Children {
		if found := child.Find(passes); found != nil {
			return found
		}
	}
	return nil
}

// Certain reports whether a render that reaches the node gives just what the outline shows of it.
func (n *Node) Certain() bool {
	return n.Find(func(inner *Node) bool { return !Known(inner.Key) || !Known(inner.Text) || inner.Reach != n.Reach }) == nil
}

// Entry returns the node as data of a file. Of two keys with one name, the later stays.
func (n *Node) Entry(file string) value.Entry {
	e := value.Entry{Key: value.String(n.Key), Value: n.parsed, Pos: value.Pos{File: file, Line: n.Line}}
	switch {
	case len(n.Children) > 0 && n.Children[0].Item:
		list := value.NewList()
		for _, child := range n.Children {
			list.AppendEntry(child.Entry(file))
		}
		e.Value = list
	case len(n.Children) > 0:
		mapping := value.NewMap()
		for _, child := range n.Children {
			mapping.SetEntry(child.Entry(file))
		}
		e.Value = mapping
	case e.Value == nil:
		var err error
		if e.Value, err = value.ParseYAML(file, []byte(n.Text)); err != nil {
			e.Value = value.String(n.Text)
		}
	}
	return e
}
