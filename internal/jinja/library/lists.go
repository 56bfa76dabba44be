package library

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/value"
)

func listFilters() rows {
	return rows{
		def("batch(linecount, fill_with=None)", batch),
		def("dictsort(case_sensitive=False, by='key', reverse=False)", sortDict),
		def("first()", first),
		def("groupby(attribute, default=None, case_sensitive=False)", groupBy),
		def("items()", pairs),
		def("join(d='', attribute=None)", join),
		def("last()", pick(func(count int) int { return count - 1 })),
		def("length|count()", length),
		def("list()", func(c *call) value.Value { return c.List(c.SelfItems()...) }),
		def("map(*args, **kwargs)", mapItems),
		def("max(case_sensitive=True, attribute=None)", extreme(">")),
		def("min(case_sensitive=True, attribute=None)", extreme("<")),
		def("random()", pick(rand.IntN)),
		def("reject(*args, **kwargs)", sift(false, false)),
		def("rejectattr(*args, **kwargs)", sift(false, true)),
		def("reverse()", reverse),
		def("select(*args, **kwargs)", sift(true, false)),
		def("selectattr(*args, **kwargs)", sift(true, true)),
		def("slice(slices, fill_with=None)", columns),
		def("sort(reverse=False, case_sensitive=False, attribute=None)", sortItems),
		def("sum(attribute=None, start=0)", sum),
		def("unique(case_sensitive=True, attribute=None)", unique),
	}
}

type getter = func(value.Value) value.Value

// getterOf follows a path such as "address.lines.0". A fallback other than None replaces what is undefined.
func getterOf(c *call, path, fallback value.Value) getter {
	var steps []value.Value
	if text, ok := python.AsText(path); ok {
		for step := range strings.SplitSeq(text, ".") {
			steps = c.Append(steps, python.KeyOrIndex(step))
		}
	} else if !python.IsNone(path) {
		steps = append(steps, path)
	}
	return func(item value.Value) value.Value {
		for _, step := range steps {
			c.Tick()
			if item = c.Item(item, step); python.IsUndefined(item) && !python.IsNone(fallback) {
				item = fallback
			}
		}
		return item
	}
}

func byAttribute(c *call) getter { return getterOf(c, c.Arg("attribute"), value.None{}) }

// folded makes a key blind to case, unless the argument case_sensitive is true.
func folded(c *call, key getter) getter {
	if c.Flag("case_sensitive") {
		return key
	}
	return func(item value.Value) value.Value {
		item = key(item)
		if text, ok := python.AsText(item); ok {
			return c.Text(python.Lower(text))
		}
		return item
	}
}

func mapped(c *call, items []value.Value, change getter) (results []value.Value) {
	for _, item := range items {
		results = c.Append(results, change(item))
	}
	return results
}

func length(c *call) value.Value {
	count, ok := python.Length(c.Self)
	if !ok {
		panic(c.BadSelf("text, a list or a mapping"))
	}
	return value.Int(count)
}

func pick(position func(count int) int) func(*call) value.Value {
	return func(c *call) value.Value {
		if items := c.SelfItems(); len(items) > 0 {
			return items[position(len(items))]
		}
		return python.Undefinedf("there is no %s item, as the list is empty", c.Name)
	}
}

func first(c *call) value.Value {
	if s, ok := c.Self.(*python.Sequence); ok && s.Kind == python.Generator && len(s.Items) > 0 {
		item := s.Items[0]
		s.Items = s.Items[1:]
		return item
	}
	return pick(func(int) int { return 0 })(c)
}

func pairs(c *call) value.Value {
	if python.IsUndefined(c.Self) {
		return generator(c, nil)
	}
	return generator(c, c.Pairs(c.SelfDict()))
}

func join(c *call) value.Value {
	return value.String(c.Join(c.Str(c.Arg("d")), mapped(c, c.SelfItems(), byAttribute(c))))
}

func reverse(c *call) value.Value {
	items := c.Append(nil, c.SelfItems()...)
	slices.Reverse(items)
	switch {
	case python.IsText(c.Self):
		return value.String(c.Join("", items))
	case python.IsSequence(c.Self, python.Generator, python.Set):
		return value.NewList(items...)
	}
	return generator(c, items)
}

func sum(c *call) value.Value {
	total := c.Arg("start")
	for _, item := range mapped(c, c.SelfItems(), byAttribute(c)) {
		mark := c.Mark()
		total = c.Arithmetic("+", total, item)
		c.Settle(mark)
	}
	return c.Account(total)
}

// extreme is Salt's min or max, which heed case, with the arguments of Jinja's.
func extreme(operator string) func(*call) value.Value {
	return func(c *call) value.Value {
		items := c.SelfItems()
		if len(items) == 0 {
			panic(python.Failf("%s needs a list that is not empty", c.Name))
		}
		keys, best := mapped(c, items, folded(c, byAttribute(c))), 0
		for i := 1; i < len(keys); i++ {
			if c.Compare(operator, keys[i], keys[best]) {
				best = i
			}
		}
		return items[best]
	}
}

// unique is Salt's, which heeds case and gives a list for a list, with the arguments of Jinja's.
func unique(c *call) value.Value {
	var kept []value.Value
	seen, key := c.Members(nil), folded(c, byAttribute(c))
	for _, item := range c.SelfItems() {
		if seen.Add(key(item)); len(seen.Items) > len(kept) {
			kept = c.Append(kept, item)
		}
	}
	return listOrSet(c, kept, c.Self)
}

// listOrSet follows Salt, whose filters give a set if none of their inputs is a list or a mapping.
func listOrSet(c *call, items []value.Value, inputs ...value.Value) value.Value {
	if slices.ContainsFunc(inputs, func(v value.Value) bool { return !python.IsHashable(v) }) {
		return value.NewList(items...)
	}
	return c.Sequence(python.Set, items)
}

func sortItems(c *call) value.Value {
	paths := []value.Value{c.Arg("attribute")}
	if text, ok := python.AsText(paths[0]); ok {
		paths = value.Strings(strings.SplitN(text, ",", python.MaxDepth)).Items
	}
	var keys []getter
	for _, path := range paths {
		keys = append(keys, folded(c, getterOf(c, path, value.None{})))
	}
	return value.NewList(c.Sorted(c.SelfItems(), func(item value.Value) value.Value {
		key := c.List()
		for _, part := range keys {
			key.Items = c.Append(key.Items, part(item))
		}
		return key
	}, c.Flag("reverse"))...)
}

func sortDict(c *call) value.Value {
	position := slices.Index([]string{"key", "value"}, c.TextArg("by"))
	if position < 0 {
		panic(python.Failf("dictsort sorts by 'key' or by 'value'"))
	}
	key := folded(c, getterOf(c, value.Int(position), value.None{}))
	return value.NewList(c.Sorted(c.Pairs(c.SelfDict()), key, c.Flag("reverse"))...)
}

func groupBy(c *call) value.Value {
	label := getterOf(c, c.Arg("attribute"), c.Arg("default"))
	key, groups := folded(c, label), c.List()
	var members *value.List
	for _, item := range c.Sorted(c.SelfItems(), key, false) {
		if members == nil || !c.Equal(key(members.Items[0]), key(item)) {
			members = c.List()
			group := c.Tuple(label(item), members)
			group.Fields = []string{"grouper", "list"}
			groups.Items = c.Append(groups.Items, group)
		}
		members.Items = c.Append(members.Items, item)
	}
	return groups
}

func positiveArg(c *call, name string) int {
	if c.Int(name) < 1 {
		panic(python.Failf("the argument %q of %s must be at least 1", name, c.Name))
	}
	return c.Int(name)
}

func filled(c *call, items []value.Value, size int) value.Value {
	row := c.List(items...)
	for c.Has("fill_with") && len(row.Items) < size {
		row.Items = c.Append(row.Items, c.Arg("fill_with"))
	}
	return row
}

func batch(c *call) value.Value {
	var batches []value.Value
	size := positiveArg(c, "linecount")
	for items := range slices.Chunk(c.SelfItems(), size) {
		batches = c.Append(batches, filled(c, items, size))
	}
	return generator(c, batches)
}

func columns(c *call) value.Value {
	items, count := c.SelfItems(), positiveArg(c, "slices")
	height, taller := len(items)/count, len(items)%count
	var result []value.Value
	for i := range count {
		size := height
		if i < taller {
			size++
		}
		result, items = c.Append(result, filled(c, items[:size], height+1)), items[size:]
	}
	return generator(c, result)
}

// itemsIfAny follows Jinja's map and select, for which a false value such as None has no items.
func itemsIfAny(c *call) []value.Value {
	if !python.Truthy(c.Self) {
		return nil
	}
	return c.SelfItems()
}

func mapItems(c *call) value.Value {
	args := c.Rest
	if len(args.Positional) > 0 {
		name := c.Str(args.Positional[0])
		args.Positional = args.Positional[1:]
		return generator(c, mapped(c, itemsIfAny(c), func(item value.Value) value.Value { return Filter(c.Runtime, name, item, args) }))
	}
	path, hasPath := args.Keywords.Get("attribute")
	fallback, hasFallback := args.Keywords.Get("default")
	if !hasPath || (args.Keywords.Len() > 1 && !hasFallback) {
		panic(python.Failf("map needs the name of a filter, or attribute='name' with an optional default"))
	}
	if !hasFallback {
		fallback = value.None{}
	}
	return generator(c, mapped(c, itemsIfAny(c), getterOf(c, path, fallback)))
}

func sift(wanted, hasPath bool) func(*call) value.Value {
	return func(c *call) value.Value {
		args, path := c.Rest, value.Value(value.None{})
		if hasPath && len(args.Positional) == 0 {
			panic(python.Failf("%s needs the name of an attribute", c.Name))
		} else if hasPath {
			path, args.Positional = args.Positional[0], args.Positional[1:]
		}
		get, passes := getterOf(c, path, value.None{}), python.Truthy
		if len(args.Positional) > 0 {
			name := c.Str(args.Positional[0])
			args.Positional = args.Positional[1:]
			passes = func(v value.Value) bool { return Test(c.Runtime, name, v, args) }
		}
		var kept []value.Value
		for _, item := range itemsIfAny(c) {
			if passes(get(item)) == wanted {
				kept = c.Append(kept, item)
			}
		}
		return generator(c, kept)
	}
}
