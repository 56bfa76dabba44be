package python

import "github.com/natron-fleet/natron/value"

func isSetLike(v value.Value) bool { return IsSequence(v, Set, DictKeys, DictItems) }

// Members answers which values it has been given, in constant time for scalars.
type Members struct {
	rt      *Runtime
	scalars *value.Map
	others  []value.Value
	// Items holds the distinct values in the order in which they came.
	Items []value.Value
}

// Members returns a collection of the distinct values among items.
func (rt *Runtime) Members(items []value.Value) *Members {
	m := &Members{rt: rt, scalars: value.NewMap()}
	for _, item := range items {
		m.Add(item)
	}
	return m
}

func isScalar(v value.Value) bool {
	_, isSequence := v.(*Sequence)
	return !isSequence && IsHashable(v)
}

// Has reports whether an equal value has been added.
func (m *Members) Has(v value.Value) bool {
	if m.rt.Tick(); isScalar(v) || isBlank(v) {
		return m.rt.Contains(m.scalars, v)
	}
	return m.rt.IndexOf(m.others, v) >= 0
}

// Add adds a value, unless an equal one is there.
func (m *Members) Add(v value.Value) {
	switch {
	case m.Has(v):
		return
	case isScalar(v):
		m.rt.SetItem(m.scalars, v, v)
	default:
		m.others = m.rt.Append(m.others, v)
	}
	m.Items = m.rt.Append(m.Items, v)
}

// SetOperation applies one of the operators | & - and ^ to two collections, keeping their order.
func (rt *Runtime) SetOperation(operator byte, a, b []value.Value) []value.Value {
	inA, inB := rt.Members(a), rt.Members(b)
	var result []value.Value
	for _, item := range inA.Items {
		if operator == '|' || inB.Has(item) == (operator == '&') {
			result = rt.Append(result, item)
		}
	}
	for _, item := range inB.Items {
		if (operator == '|' || operator == '^') && !inA.Has(item) {
			result = rt.Append(result, item)
		}
	}
	return result
}

func (rt *Runtime) isSubset(a, b value.Value) bool {
	rt.nesting = rt.Descend(rt.nesting)
	extra := rt.SetOperation('-', rt.Items(a), rt.Items(b))
	rt.nesting--
	return len(extra) == 0
}

func setMethods() []*Builtin {
	return []*Builtin{
		Def("union(*others)", setMethod('|')),
		Def("intersection(*others)", setMethod('&')),
		Def("difference(*others)", setMethod('-')),
		Def("symmetric_difference(*others)", setMethod('^')),
		Def("issubset(other)", func(c *Call) value.Value { return value.Bool(c.isSubset(c.Self, c.Arg("other"))) }),
		Def("issuperset(other)", func(c *Call) value.Value { return value.Bool(c.isSubset(c.Arg("other"), c.Self)) }),
		Def("isdisjoint(other)", func(c *Call) value.Value {
			return value.Bool(len(c.SetOperation('&', c.SelfItems(), c.Items(c.Arg("other")))) == 0)
		}),
	}
}

func setMethod(operator byte) func(*Call) value.Value {
	return func(c *Call) value.Value {
		items := c.SelfItems()
		for _, other := range c.Rest.Positional {
			items = c.SetOperation(operator, items, c.Items(other))
		}
		return c.Sequence(Set, items)
	}
}
