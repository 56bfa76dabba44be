package python

import (
	"slices"

	"github.com/natron-fleet/natron/value"
)

var textIndex, listIndex, dictIndex, tupleIndex, setIndex, intIndex, floatIndex Index

// Methods returns the methods of v's type.
func Methods(v value.Value) Table {
	switch v.(type) {
	case *value.Map:
		return dictIndex.Of(dictMethods)
	case value.String, Markup:
		return textIndex.Of(textMethods)
	case *value.List:
		return listIndex.Of(listMethods)
	case value.Int:
		return intIndex.Of(intMethods)
	case value.Float:
		return floatIndex.Of(floatMethods)
	}
	if IsSequence(v, Tuple, Range) {
		return tupleIndex.Of(tupleMethods)
	} else if isSetLike(v) {
		return setIndex.Of(setMethods)
	}
	return nil
}

func tupleMethods() []*Builtin {
	return []*Builtin{
		Def("count(item)", countItems),
		Def("index(item, start=None, end=None)", indexOfItem),
	}
}

func listMethods() []*Builtin {
	return append(tupleMethods(),
		Def("append(item)", changeList(func(c *Call, items []value.Value) []value.Value { return c.Append(items, c.Arg("item")) })),
		Def("clear()", changeList(func(*Call, []value.Value) []value.Value { return nil })),
		Def("copy()", func(c *Call) value.Value { return c.List(c.SelfItems()...) }),
		Def("extend(items)", changeList(func(c *Call, items []value.Value) []value.Value { return c.Append(items, c.Items(c.Arg("items"))...) })),
		Def("insert(index, item)", changeList(insertItem)),
		Def("pop(index=-1)", popItem),
		Def("remove(item)", changeList(removeItem)),
		Def("reverse()", changeList(func(_ *Call, items []value.Value) []value.Value { slices.Reverse(items); return items })),
		Def("sort(key=None, reverse=False)", changeList(sortItems)),
	)
}

func dictMethods() []*Builtin {
	return []*Builtin{
		Def("clear()", func(c *Call) value.Value { *c.SelfDict() = value.Map{}; return value.None{} }),
		Def("copy()", func(c *Call) value.Value { m := c.Dict(); c.Update(m, c.Self); return m }),
		Def("fromkeys(keys, value=None)", fromKeys),
		Def("get(key, default=None)", getKey),
		Def("items()", func(c *Call) value.Value { return c.Sequence(DictItems, c.Pairs(c.SelfDict())) }),
		Def("keys()", func(c *Call) value.Value { return c.Sequence(DictKeys, c.SelfItems()) }),
		Def("pop(key, default=None)", popKey),
		Def("popitem()", popLastPair),
		Def("setdefault(key, default=None)", setDefault),
		Def("update(*other, **items)", func(c *Call) value.Value { c.Fill(c.SelfDict()); return value.None{} }),
		Def("values()", dictValues),
	}
}

func countItems(c *Call) value.Value {
	count := 0
	for _, item := range c.SelfItems() {
		if c.Equal(item, c.Arg("item")) {
			count++
		}
	}
	return value.Int(count)
}

func indexOfItem(c *Call) value.Value {
	items := c.SelfItems()
	from, to := sliceRange(c.Arg("start"), c.Arg("end"), 1, len(items))
	return value.Int(from + c.findItem(items[from:max(from, to)]))
}

func (c *Call) findItem(items []value.Value) int {
	i := c.IndexOf(items, c.Arg("item"))
	if i < 0 {
		panic(Failf("the item given to %s is not in the list; test for it with `in` first", c.Name))
	}
	return i
}

func changeList(change func(c *Call, items []value.Value) []value.Value) func(*Call) value.Value {
	return func(c *Call) value.Value {
		list := c.Self.(*value.List)
		list.Items = change(c, list.Items)
		return value.None{}
	}
}

func insertItem(c *Call, items []value.Value) []value.Value {
	c.Spend(ItemSize)
	at, _ := sliceRange(value.Int(c.Int64("index")), value.None{}, 1, len(items))
	return slices.Insert(items, at, c.Arg("item"))
}

// withoutItem leaves no nil behind, unlike slices.Delete, as a filter may still be reading the old slice.
func withoutItem(items []value.Value, i int) []value.Value { return append(items[:i], items[i+1:]...) }

func removeItem(c *Call, items []value.Value) []value.Value {
	return withoutItem(items, c.findItem(items))
}

func popItem(c *Call) value.Value {
	list := c.Self.(*value.List)
	i, ok := position(c.Int64("index"), len(list.Items))
	if !ok {
		panic(Failf("cannot pop item %d from a list of length %d", c.Int64("index"), len(list.Items)))
	}
	item := list.Items[i]
	list.Items = withoutItem(list.Items, i)
	return item
}

func sortItems(c *Call, items []value.Value) []value.Value {
	var key func(value.Value) value.Value
	if c.Has("key") {
		key = func(item value.Value) value.Value { return c.Call(c.Arg("key"), Args{Positional: []value.Value{item}}) }
	}
	return c.Sorted(items, key, c.Flag("reverse"))
}

// Fill adds the arguments that * and ** collected to m, as dict() and update() do.
func (c *Call) Fill(m *value.Map) *value.Map {
	if len(c.Rest.Positional) > 1 {
		panic(Failf("%s takes at most one argument without a name", c.Name))
	}
	for _, other := range c.Rest.Positional {
		c.Update(m, other)
	}
	c.Update(m, c.Rest.Keywords)
	return m
}

func fromKeys(c *Call) value.Value {
	m := c.Dict()
	for _, key := range c.Items(c.Arg("keys")) {
		c.SetItem(m, key, c.Arg("value"))
	}
	return m
}

func getKey(c *Call) value.Value {
	if found, ok := c.SelfDict().Lookup(c.Key(c.Arg("key"))); ok {
		return found
	}
	return c.Arg("default")
}

func setDefault(c *Call) value.Value {
	if !c.Contains(c.Self, c.Arg("key")) {
		c.SetItem(c.SelfDict(), c.Arg("key"), c.Arg("default"))
	}
	return getKey(c)
}

func popKey(c *Call) value.Value {
	if !c.Given("default") && !c.Contains(c.Self, c.Arg("key")) {
		Need(Missing(c.Self, c.Arg("key")))
	}
	found := getKey(c)
	c.SelfDict().Remove(c.Key(c.Arg("key")))
	return found
}

func popLastPair(c *Call) value.Value {
	var last value.Entry
	for last = range c.SelfDict().All() {
		c.Tick()
	}
	if last.Key == nil {
		panic(Failf("cannot pop from an empty mapping"))
	}
	c.SelfDict().Remove(last.Key)
	return c.Tuple(last.Key, last.Value)
}

func dictValues(c *Call) value.Value {
	var values []value.Value
	for _, e := range c.SelfDict().View() {
		values = c.Append(values, e.Value)
	}
	return c.Sequence(DictValues, values)
}
