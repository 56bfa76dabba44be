package library

import (
	"cmp"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/value"
)

func saltDataFilters() rows {
	const nested = "(keys, value, delimiter=':', ordered_dict=False)"
	return rows{
		def("append_dict_key_value"+nested, changeNested("append")),
		def("avg()", average),
		def("compare_dicts(new)", compareDicts),
		def("compare_lists(new)", compareLists),
		def("difference(other)", setFilter('-')),
		def("exactly_n_true(amount=1)", func(c *call) value.Value { return value.Bool(countTrue(c) == c.Int("amount")) }),
		def("exactly_one_true()", func(c *call) value.Value { return value.Bool(countTrue(c) == 1) }),
		def("extend_dict_key_value"+nested, changeNested("extend")),
		def("flatten(levels=None, preserve_nulls=False)", func(c *call) value.Value { return value.NewList(flatten(c, nil, c.SelfItems(), 0)...) }),
		def("intersect(other)", setFilter('&')),
		def("is_iter()", predicate(isCollection)),
		def("is_list()", predicate(python.IsList)),
		def("json_encode_dict|json_decode_dict|json_encode_list|json_decode_list()", self),
		def("method_call(f_name, *args, **kwargs)", callMethod),
		def("mysql_to_dict(key)", mysqlToDict),
		def("sequence()", ensureSequence),
		def("set_dict_key_value"+nested, setNested),
		def("sorted_ignorecase()", func(c *call) value.Value { return Filter(c.Runtime, "sort", c.Self, python.Args{}) }),
		def("substring_in_list(list_to_search)", isSubstringInList),
		def("symmetric_difference(other)", setFilter('^')),
		def("traverse(key, default=None, delimiter=':')", traverse),
		def("union(other)", setFilter('|')),
		def("update_dict_key_value"+nested, changeNested("update")),
	}
}

func isCollection(v value.Value) bool { return !python.IsText(v) && python.IsIterable(v) }

func ensureSequence(c *call) value.Value {
	if python.IsList(c.Self) || python.IsDict(c.Self) || python.IsSequence(c.Self, python.Tuple, python.Set) {
		return c.Self
	}
	return c.List(c.Self)
}

func setFilter(operator byte) func(*call) value.Value {
	return func(c *call) value.Value {
		other := c.Arg("other")
		return listOrSet(c, c.SetOperation(operator, c.SelfItems(), c.Items(other)), c.Self, other)
	}
}

func average(c *call) value.Value {
	if f, ok := parsedFloat(c.Self); ok {
		return value.Float(f)
	}
	items := c.List(c.SelfItems()...)
	return c.Arithmetic("/", Filter(c.Runtime, "sum", items, python.Args{}), value.Int(len(items.Items)))
}

func countTrue(c *call) (count int) {
	for _, item := range c.SelfItems() {
		if python.Truthy(item) {
			count++
		}
	}
	return count
}

func isSubstringInList(c *call) value.Value {
	return value.Bool(slices.ContainsFunc(c.Items(c.Arg("list_to_search")), func(item value.Value) bool {
		c.Tick()
		return c.Contains(item, c.Self)
	}))
}

func flatten(c *call, flat, items []value.Value, depth int) []value.Value {
	inner := c.Descend(depth)
	for _, item := range items {
		switch isNull := python.IsNone(item) || item == value.String("None") || item == value.String("null"); {
		case isNull && !c.Flag("preserve_nulls"):
		case isCollection(item) && (!c.Has("levels") || depth < c.Int("levels")):
			flat = flatten(c, flat, c.Items(item), inner)
		default:
			flat = c.Append(flat, item)
		}
	}
	return flat
}

func callMethod(c *call) value.Value {
	method := c.OwnAttribute(c.Self, c.TextArg("f_name"))
	if method == nil {
		return value.None{}
	}
	return c.Call(method, c.Rest)
}

func traverse(c *call) value.Value {
	python.Need(c.Self)
	path, delimiter := c.Str(c.Arg("key")), c.TextArg("delimiter")
	if isCollection(c.Arg("key")) {
		path, delimiter = c.Join("\x00", c.Items(c.Arg("key"))), "\x00"
	}
	c.Descend(strings.Count(path, cmp.Or(delimiter, ":")))
	if found, ok := value.Traverse(c.Self, path, delimiter); ok {
		return found
	}
	return c.Arg("default")
}

// nestedOwner returns the mapping that holds the last key of a path, making the mappings on the way.
func nestedOwner(c *call) (*value.Map, value.Value) {
	owner, steps := c.SelfDict(), c.Items(c.Call(c.Attribute(value.String(c.TextArg("keys")), "split"), positional(c.Arg("delimiter"))))
	for _, step := range steps[:len(steps)-1] {
		next, _ := owner.Lookup(step)
		if !python.IsDict(next) {
			next = c.Dict()
			c.SetItem(owner, step, next)
		}
		owner = next.(*value.Map)
	}
	return owner, steps[len(steps)-1]
}

func setNested(c *call) value.Value {
	owner, key := nestedOwner(c)
	c.SetItem(owner, key, c.Arg("value"))
	return c.Self
}

func changeNested(method string) func(*call) value.Value {
	return func(c *call) value.Value {
		owner, key := nestedOwner(c)
		target, exists := owner.Lookup(key)
		if !exists || python.IsNone(target) {
			if target = c.List(); method == "update" {
				target = c.Dict()
			}
			c.SetItem(owner, key, target)
		}
		c.Call(c.Attribute(target, method), positional(c.Arg("value")))
		return c.Self
	}
}

func compareDicts(c *call) value.Value {
	changes := c.Dict()
	for _, key := range c.SetOperation('|', c.Items(c.SelfDict()), c.Items(c.Arg("new"))) {
		side := func(of value.Value) (value.Value, bool) {
			if c.Contains(of, key) {
				return c.Item(of, key), true
			}
			return value.String(""), false
		}
		before, had := side(c.Self)
		after, has := side(c.Arg("new"))
		if had && has && c.Equal(before, after) {
			continue
		}
		change := c.Dict()
		if !has {
			change.Set("new", after) // Salt lists this side first for a key that has gone
		}
		c.SetItem(change, value.String("old"), before)
		c.SetItem(change, value.String("new"), after)
		c.SetItem(changes, key, change)
	}
	return changes
}

func compareLists(c *call) value.Value {
	changes, before, after := c.Dict(), c.SelfItems(), c.Items(c.Arg("new"))
	note := func(name string, items, others []value.Value) {
		if only := slices.DeleteFunc(c.Append(nil, items...), c.Members(others).Has); len(only) > 0 {
			changes.Set(name, value.NewList(only...))
		}
	}
	note("new", after, before)
	note("old", before, after)
	return changes
}

// mysqlToDict reads the lines of a table as the mysql client draws it.
func mysqlToDict(c *call) value.Value {
	var headings []value.Value
	table := c.Dict()
	for _, item := range c.SelfItems() {
		line := strings.TrimSpace(c.Str(item))
		if !strings.HasPrefix(line, "|") {
			continue
		}
		var cells []value.Value
		for cell := range strings.SplitSeq(strings.TrimSuffix(line[1:], "|"), "|") {
			cells = c.Append(cells, c.Part(strings.TrimSpace(cell)))
		}
		if headings == nil {
			headings = cells
			continue
		}
		row := c.Dict()
		for i, cell := range c.Unpack(value.NewList(cells...), len(headings)) {
			c.SetItem(row, headings[i], toNumber(cell))
		}
		c.SetItem(table, c.Item(row, c.Arg("key")), row)
	}
	return table
}
