package library

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/value"
)

// longestRange is the limit of Jinja's sandbox, in which Salt renders.
const longestRange = 100_000

func globals() rows {
	return rows{
		def("cycler(*items)", newCycler),
		def("dict|odict(*pairs, **items)", func(c *call) value.Value { return c.Fill(c.Dict()) }),
		def("joiner(sep=None)", newJoiner),
		def("lipsum(n=5, html=True, min=20, max=100)", fillerText),
		def("namespace(*pairs, **attributes)", func(c *call) value.Value { return &Namespace{c.Fill(c.Dict())} }),
		def("raise(msg)", func(c *call) value.Value { panic(python.Fail(python.Raised, "%s", c.Str(c.Arg("msg")))) }),
		def("range(start, stop=None, step=1)", makeRange),
	}
}

func makeRange(c *call) value.Value {
	start, stop, step := int64(0), c.Int64("start"), c.Int64("step")
	if c.Given("stop") {
		start, stop = stop, c.Int64("stop")
	}
	var count uint64 // the distance between two int64 values always fits
	switch {
	case step == 0:
		panic(python.Failf("the step of a range cannot be zero"))
	case step > 0 && start < stop:
		count = (uint64(stop-start)-1)/uint64(step) + 1
	case step < 0 && start > stop:
		count = (uint64(start-stop)-1)/-uint64(step) + 1
	}
	if count > longestRange {
		panic(python.Fail(python.Limit, "the range is longer than the limit of 100,000 numbers"))
	}
	c.Spend(int64(count) * python.ItemSize)
	numbers := c.Sequence(python.Range, make([]value.Value, count))
	for i := range numbers.Items {
		numbers.Items[i] = value.Int(start + int64(i)*step)
	}
	if numbers.Label = fmt.Sprintf("range(%d, %d)", start, stop); step != 1 {
		numbers.Label = fmt.Sprintf("range(%d, %d, %d)", start, stop, step)
	}
	return numbers
}

// Namespace is the one kind of value whose attributes a set tag can change.
type Namespace struct{ Attributes *value.Map }

// TypeName implements value.Value.
func (*Namespace) TypeName() string { return "a namespace" }

// Attribute implements python.Object.
func (n *Namespace) Attribute(_ *python.Runtime, name string) value.Value {
	if v, ok := n.Attributes.Get(name); ok {
		return v
	}
	return python.Missing(n, value.String(name))
}

// Print implements python.Printable.
func (n *Namespace) Print(rt *python.Runtime) string {
	return "<Namespace " + rt.Repr(n.Attributes) + ">"
}

// Held implements python.Holder.
func (n *Namespace) Held(visit func(value.Value)) int64 {
	visit(n.Attributes)
	return python.ItemSize
}

type cycler struct {
	items []value.Value
	at    int
}

func newCycler(c *call) value.Value {
	if len(c.Rest.Positional) == 0 {
		panic(python.Failf("cycler needs at least one argument"))
	}
	return &cycler{items: c.Append(nil, c.Rest.Positional...)}
}

func (*cycler) TypeName() string { return "a cycler" }

func (y *cycler) Held(visit func(value.Value)) int64 { return python.HeldItems(y.items, visit) }

var cyclerIndex python.Index

func (y *cycler) Attribute(_ *python.Runtime, name string) value.Value {
	if method := cyclerIndex.Of(cyclerMethods)[name]; method != nil {
		return &python.Bound{Builtin: method, Name: name, Self: y}
	} else if name == "current" {
		return y.items[y.at]
	}
	return python.Missing(y, value.String(name))
}

func cyclerMethods() rows {
	return rows{
		def("reset()", func(c *call) value.Value { c.Self.(*cycler).at = 0; return value.None{} }),
		def("next()", func(c *call) value.Value {
			y := c.Self.(*cycler)
			item := y.items[y.at]
			y.at = (y.at + 1) % len(y.items)
			return item
		}),
	}
}

// joiner gives nothing when it is first called, and its separator after that.
type joiner struct {
	separator value.Value
	used      bool
}

func newJoiner(c *call) value.Value {
	if c.Given("sep") {
		return &joiner{separator: c.Arg("sep")}
	}
	return &joiner{separator: value.String(", ")}
}

func (*joiner) TypeName() string { return "a joiner" }

func (j *joiner) Held(visit func(value.Value)) int64 {
	visit(j.separator)
	return python.ItemSize
}

func (j *joiner) Call(*python.Runtime, python.Args) value.Value {
	if j.used {
		return j.separator
	}
	j.used = true
	return value.String("")
}

func fillerText(c *call) value.Value {
	words := strings.Fields("lorem ipsum dolor sit amet consectetur adipiscing elit sed do eiusmod tempor ut labore et magna aliqua")
	opening, closing, gap := "", ".", "\n\n"
	if c.Flag("html") {
		opening, closing, gap = "<p>", ".</p>", "\n"
	}
	out := c.Builder()
	for paragraph := range c.Int("n") {
		if paragraph > 0 {
			out.Add(gap)
		}
		out.Add(opening, "Lorem")
		for range c.Int("min") + rand.IntN(max(c.Int("max")-c.Int("min"), 1)) - 1 {
			out.Add(" ", words[rand.IntN(len(words))])
		}
		out.Add(closing)
	}
	return out.Value()
}
