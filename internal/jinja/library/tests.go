package library

import (
	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/value"
)

func tests() rows {
	return rows{
		def("boolean()", predicate(is[value.Bool])),
		def("callable()", predicate(func(v value.Value) bool { return is[python.Callable](v) || python.IsUndefined(v) })),
		def("defined()", predicate(func(v value.Value) bool { return !python.IsUndefined(v) })),
		def("divisibleby(num)", func(c *call) value.Value { return leaves(c, c.Arg("num"), 0) }),
		def("eq|equalto|==(other)", compares("==")),
		def("escaped()", predicate(is[python.Markup])),
		def("even()", func(c *call) value.Value { return leaves(c, value.Int(2), 0) }),
		def("false()", predicate(func(v value.Value) bool { return v == value.Bool(false) })),
		def("filter()", isFilter),
		def("float()", predicate(is[value.Float])),
		def("ge|>=(other)", compares(">=")),
		def("gt|greaterthan|>(other)", compares(">")),
		def("in(seq)", func(c *call) value.Value { return value.Bool(c.Contains(c.Arg("seq"), c.Self)) }),
		def("integer()", predicate(is[value.Int])),
		def("iterable()", predicate(python.IsIterable)),
		def("le|<=(other)", compares("<=")),
		def("list()", predicate(python.IsList)),
		def("lower()", func(c *call) value.Value { return value.Bool(python.IsLower(c.Str(c.Self))) }),
		def("lt|lessthan|<(other)", compares("<")),
		def("mapping()", predicate(python.IsDict)),
		def("match(rgx, ignorecase=False, multiline=False)", matches),
		def("ne|!=(other)", compares("!=")),
		def("none()", predicate(python.IsNone)),
		def("number()", predicate(isNumber)),
		def("odd()", func(c *call) value.Value { return leaves(c, value.Int(2), 1) }),
		def("sameas(other)", func(c *call) value.Value { return value.Bool(c.Self == c.Arg("other")) }),
		def("sequence()", predicate(isSequence)),
		def("string()", predicate(python.IsText)),
		def("test()", func(c *call) value.Value { return value.Bool(Tests()[c.Str(c.Self)] != nil) }),
		def("true()", predicate(func(v value.Value) bool { return v == value.Bool(true) })),
		def("undefined()", predicate(python.IsUndefined)),
		def("upper()", func(c *call) value.Value { return value.Bool(python.IsUpper(c.Str(c.Self))) }),
	}
}

func is[T any](v value.Value) bool {
	_, ok := v.(T)
	return ok
}

func isNumber(v value.Value) bool {
	_, ok := python.AsFloat(v)
	return ok
}

// isSequence is Jinja's: anything with a length and items, which takes in mappings and text.
func isSequence(v value.Value) bool {
	if undefined, ok := v.(*python.Undefined); ok {
		return undefined.Blank
	}
	return python.IsText(v) || python.IsList(v) || python.IsDict(v) || python.IsSequence(v, python.Tuple, python.Range)
}

func leaves(c *call, divisor value.Value, remainder value.Int) value.Value {
	return value.Bool(c.Equal(c.Arithmetic("%", c.Self, divisor), remainder))
}

func compares(operator string) func(*call) value.Value {
	return func(c *call) value.Value { return value.Bool(c.Compare(operator, c.Self, c.Arg("other"))) }
}

func isFilter(c *call) value.Value {
	return value.Bool(Filters()[c.Str(c.Self)] != nil)
}
