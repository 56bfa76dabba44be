package library

import (
	"slices"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/value"
)

// combiningFilters are those that Salt takes from Python's itertools.
func combiningFilters() rows {
	return rows{
		def("combinations(r)", choosing(func(chosen []int, next int) bool { return len(chosen) == 0 || next > chosen[len(chosen)-1] })),
		def("combinations_with_replacement(r)", choosing(func(chosen []int, next int) bool { return len(chosen) == 0 || next >= chosen[len(chosen)-1] })),
		def("compress(selectors)", compress),
		def("permutations(r=None)", choosing(func(chosen []int, next int) bool { return !slices.Contains(chosen, next) })),
		def("product(*others, **repeat)", product),
		def("zip(*others)", func(c *call) value.Value { return zip(c, nil) }),
		def("zip_longest(*others, **fillvalue)", func(c *call) value.Value { return zip(c, onlyKeyword(c, "fillvalue", value.None{})) }),
	}
}

func onlyKeyword(c *call, name string, otherwise value.Value) value.Value {
	v, given := c.Rest.Keywords.Get(name)
	if count := c.Rest.Keywords.Len(); count > 1 || (count == 1 && !given) {
		panic(python.Failf("the only argument of %s that has a name is %q", c.Name, name))
	} else if !given {
		return otherwise
	}
	return v
}

func allInputs(c *call) [][]value.Value {
	inputs := [][]value.Value{c.SelfItems()}
	for _, other := range c.Rest.Positional {
		inputs = append(inputs, c.Items(other))
	}
	return inputs
}

// tuples gives every way of taking one item from each of count pools, in turn, that allowed accepts.
func tuples(c *call, pools [][]value.Value, count int64, allowed func(chosen []int, next int) bool) value.Value {
	if count < 0 || count > python.MaxDepth {
		panic(python.Failf("%s makes tuples of 0 to %d items", c.Name, python.MaxDepth))
	}
	var results []value.Value
	var extend func(chosen []int, items []value.Value)
	extend = func(chosen []int, items []value.Value) {
		if int64(len(chosen)) == count {
			results = c.Append(results, c.Tuple(items...))
			return
		}
		for i, item := range pools[len(chosen)%len(pools)] {
			if c.Tick(); allowed(chosen, i) {
				extend(append(chosen, i), append(items, item))
			}
		}
	}
	extend(nil, nil)
	return generator(c, results)
}

func choosing(allowed func(chosen []int, next int) bool) func(*call) value.Value {
	return func(c *call) value.Value {
		pools := allInputs(c)
		if !c.Has("r") {
			return tuples(c, pools, int64(len(pools[0])), allowed)
		}
		return tuples(c, pools, c.Int64("r"), allowed)
	}
}

func product(c *call) value.Value {
	repeat, ok := python.AsInt(onlyKeyword(c, "repeat", value.Int(1)))
	if !ok {
		panic(python.Failf("the argument \"repeat\" of product must be a whole number"))
	}
	pools := allInputs(c)
	return tuples(c, pools, python.Times(len(pools), repeat), func([]int, int) bool { return true })
}

// zip stops with the shortest input, or fills up to the longest if there is something to fill with.
func zip(c *call, fill value.Value) value.Value {
	var results []value.Value
	for inputs, i := allInputs(c), 0; ; i++ {
		row, ended := make([]value.Value, len(inputs)), 0
		for j, input := range inputs {
			if row[j] = fill; i < len(input) {
				row[j] = input[i]
			} else {
				ended++
			}
		}
		if ended == len(inputs) || (ended > 0 && fill == nil) {
			return generator(c, results)
		}
		results = c.Append(results, c.Tuple(row...))
	}
}

func compress(c *call) value.Value {
	var kept []value.Value
	items, selectors := c.SelfItems(), c.Items(c.Arg("selectors"))
	for i := range min(len(items), len(selectors)) {
		if python.Truthy(selectors[i]) {
			kept = c.Append(kept, items[i])
		}
	}
	return generator(c, kept)
}
