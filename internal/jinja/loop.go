package jinja

import (
	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/internal/jinja/syntax"
	"github.com/natron-fleet/natron/value"
)

// loop is a running for tag, and the variable `loop` inside it. As in Jinja, it sees what the body
// appends to its list, and tests each item only when it is needed, so the condition may depend on
// what earlier turns did.
type loop struct {
	r     *renderer
	node  *syntax.For
	start frame
	depth int

	source *value.List
	read   int            // how much of source has been tested
	ahead  []value.Value  // the items that passed and have not had their turn
	spare  [1]value.Value // backs ahead in the usual case

	index             int
	previous, current value.Value
	lastChanged       value.Value
}

func (r *renderer) loop(node *syntax.For, items value.Value, depth int) flow {
	source, isList := items.(*value.List)
	if !isList {
		source = value.NewList(r.Items(items)...)
	}
	l := &loop{r: r, node: node, start: r.frame, depth: depth, source: source, index: -1}
	completed := false
	for l.lookAhead(1) {
		l.index, l.previous, l.current = l.index+1, l.current, l.ahead[0]
		if l.ahead = l.ahead[1:]; len(l.ahead) == 0 {
			l.ahead = l.spare[:0]
		}
		mark := r.Mark()
		inner := l.turn(l.current)
		inner.set("loop", l)
		result := r.runIn(inner, &node.Body)
		if r.Settle(mark); result == broke {
			break
		}
		completed = completed || result == finished
	}
	if completed || node.Else.Nodes == nil {
		return finished
	}
	return r.runIn(r.scope.child(), &node.Else)
}

// turn returns a scope in which the loop's variables hold an item.
func (l *loop) turn(item value.Value) *scope {
	l.r.Tick()
	l.r.line = l.node.Line()
	inner := l.start.scope.child()
	l.r.assign(inner, l.node.Target, item, false)
	return inner
}

// lookAhead tests items until count of them wait, and reports whether there were that many.
func (l *loop) lookAhead(count int) bool {
	for len(l.ahead) < count && l.read < len(l.source.Items) {
		item := l.source.Items[l.read]
		if l.read++; l.node.Condition == nil || l.admits(item) {
			l.ahead = append(l.ahead, item)
		}
	}
	return len(l.ahead) >= count
}

func (l *loop) admits(item value.Value) bool {
	r := l.r
	mark, before := r.Mark(), r.frame
	r.frame = l.start
	r.scope = l.turn(item)
	r.waiting = append(r.waiting, before.scope)
	admitted := python.Truthy(r.eval(l.node.Condition))
	r.frame, r.waiting = before, r.waiting[:len(r.waiting)-1]
	r.Settle(mark)
	return admitted
}

func (l *loop) remaining() int {
	if l.node.Condition != nil {
		l.lookAhead(python.MaxMemory)
	}
	return len(l.ahead) + max(len(l.source.Items)-l.read, 0)
}

func (*loop) TypeName() string { return "the loop" }

func (l *loop) Held(visit func(value.Value)) int64 {
	return python.HeldItems([]value.Value{l.start.scope, l.source, l.previous, l.current, l.lastChanged}, visit) +
		python.HeldItems(l.ahead, visit)
}

func loopAttributes() []string {
	return []string{
		"changed", "cycle", "depth", "depth0", "first", "index", "index0", "last", "length", "nextitem", "previtem", "revindex", "revindex0",
	}
}

func (l *loop) Attribute(_ *python.Runtime, name string) value.Value {
	switch name {
	case "index":
		return value.Int(l.index + 1)
	case "index0":
		return value.Int(l.index)
	case "revindex":
		return value.Int(l.remaining() + 1)
	case "revindex0":
		return value.Int(l.remaining())
	case "first":
		return value.Bool(l.index == 0)
	case "last":
		return value.Bool(!l.lookAhead(1))
	case "length":
		return value.Int(l.index + 1 + l.remaining())
	case "depth":
		return value.Int(l.depth + 1)
	case "depth0":
		return value.Int(l.depth)
	case "previtem":
		if l.previous == nil {
			return python.Undefinedf("there is no previous item")
		}
		return l.previous
	case "nextitem":
		if !l.lookAhead(1) {
			return python.Undefinedf("there is no next item")
		}
		return l.ahead[0]
	case "cycle", "changed":
		return &python.Bound{Builtin: loopIndex.Of(loopMethods)[name], Name: name, Self: l}
	}
	return python.Undefinedf("the loop has no attribute %q%s", name, python.DidYouMean(name, loopAttributes()))
}

var loopIndex python.Index

func loopMethods() []*python.Builtin {
	return []*python.Builtin{python.Def("cycle(*items)", loopCycle), python.Def("changed(*values)", loopChanged)}
}

func loopCycle(c *python.Call) value.Value {
	items := c.Rest.Positional
	if len(items) == 0 {
		panic(python.Failf("loop.cycle needs at least one argument"))
	}
	return items[c.Self.(*loop).index%len(items)]
}

func loopChanged(c *python.Call) value.Value {
	l, values := c.Self.(*loop), c.Tuple(c.Rest.Positional...)
	changed := l.lastChanged == nil || !c.Equal(l.lastChanged, values)
	l.lastChanged = values
	return value.Bool(changed)
}

// Call runs a recursive loop one level down.
func (l *loop) Call(_ *python.Runtime, args python.Args) value.Value {
	if !l.node.Recursive || len(args.Positional) != 1 {
		panic(python.Failf("loop(items) takes one argument, and works only in a `for` tag that ends in `recursive`"))
	}
	return l.r.output(l.start, func() { l.r.loop(l.node, args.Positional[0], l.depth+1) })
}
