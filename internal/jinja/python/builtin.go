package python

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/natron-fleet/natron/value"
)

// Builtin is a filter, test, method or global function.
type Builtin struct {
	// Signature is its name and parameters as Python would write them, without the subject. Names that
	// mean the same are joined by |. A default is None, True, False, a whole number or 'text'.
	Signature string
	Run       func(c *Call) value.Value

	names     []string
	defaults  []value.Value // nil where there is none
	takesRest bool
	takesAny  bool
}

// Def returns a row for a table.
func Def(signature string, run func(c *Call) value.Value) *Builtin {
	return &Builtin{Signature: signature, Run: run}
}

// Index finds builtins by name. Its zero value is ready, and it is filled when first used.
type Index struct {
	once   sync.Once
	byName map[string]*Builtin
}

// Of returns the builtins of a table by name. An index serves one table.
func (x *Index) Of(table func() []*Builtin) Table {
	x.once.Do(func() {
		x.byName = Table{}
		for _, b := range table() {
			names, parameters, _ := strings.Cut(strings.TrimSuffix(b.Signature, ")"), "(")
			b.readParameters(parameters)
			for _, name := range strings.Split(names, "|") {
				x.byName[name] = b
			}
		}
	})
	return x.byName
}

// Table holds builtins by name.
type Table map[string]*Builtin

// Names lists the names in order.
func (t Table) Names() []string { return slices.Sorted(maps.Keys(t)) }

func (b *Builtin) readParameters(parameters string) {
	for _, parameter := range strings.Split(parameters, ", ") {
		switch name, literal, _ := strings.Cut(parameter, "="); {
		case strings.HasPrefix(name, "**"):
			b.takesAny = true
		case strings.HasPrefix(name, "*"):
			b.takesRest = true
		case name != "":
			b.names, b.defaults = append(b.names, name), append(b.defaults, readDefault(literal))
		}
	}
}

func readDefault(literal string) value.Value {
	switch literal {
	case "":
		return nil
	case "None":
		return value.None{}
	case "True", "False":
		return value.Bool(literal == "True")
	}
	if n, err := strconv.ParseInt(literal, 10, 64); err == nil {
		return value.Int(n)
	}
	return value.String(strings.Trim(literal, "'"))
}

// Call is one call of a builtin, with its arguments matched to its parameters. It is reused once the builtin returns.
type Call struct {
	*Runtime
	Name string
	// Self is the subject of a filter or test, or the owner of a method.
	Self value.Value
	// Rest holds the arguments that * and ** collected.
	Rest Args

	builtin *Builtin
	bound   [6]value.Value
}

// Apply calls the builtin under one of its names.
func (b *Builtin) Apply(rt *Runtime, name string, self value.Value, args Args) value.Value {
	rt.nesting = rt.Descend(rt.nesting)
	for len(rt.calls) < rt.nesting {
		rt.calls = append(rt.calls, &Call{})
	}
	c := rt.calls[rt.nesting-1]
	*c = Call{Runtime: rt, Name: name, Self: self, builtin: b}
	c.bind(args)
	result := b.Run(c)
	*c = Call{}
	rt.nesting--
	if text, ok := result.(value.String); ok {
		if whole, _ := AsText(self); len(text) < len(whole)/2 {
			return rt.Part(string(text))
		}
		rt.Spend(int64(len(text)))
	}
	return result
}

func (c *Call) bind(args Args) {
	b := c.builtin
	count := copy(c.bound[:len(b.names)], args.Positional)
	if c.Rest.Positional = args.Positional[count:]; len(c.Rest.Positional) > 0 && !b.takesRest {
		panic(Failf("too many arguments for %s", b.Signature))
	}
	for _, e := range args.Keywords.View() {
		switch name, i := e.KeyText(), slices.Index(b.names, e.KeyText()); {
		case i >= 0 && c.bound[i] != nil:
			panic(Failf("%s got the argument %q twice", c.Name, name))
		case i >= 0:
			c.bound[i] = e.Value
		case !b.takesAny:
			panic(Failf("%s has no parameter %q%s", b.Signature, name, DidYouMean(name, b.names)))
		default:
			if c.Rest.Keywords == nil {
				c.Rest.Keywords = value.NewMap()
			}
			c.Rest.Keywords.SetEntry(e)
		}
	}
	for i, name := range b.names {
		if c.bound[i] == nil && b.defaults[i] == nil {
			panic(Failf("%s needs the argument %q", b.Signature, name))
		}
	}
}

// Given reports whether the template passed an argument, and did not leave it to its default.
func (c *Call) Given(name string) bool { return c.bound[slices.Index(c.builtin.names, name)] != nil }

// Arg returns an argument.
func (c *Call) Arg(name string) value.Value {
	i := slices.Index(c.builtin.names, name)
	if c.bound[i] == nil {
		return c.builtin.defaults[i]
	}
	return c.bound[i]
}

// Has reports whether an argument is anything but None.
func (c *Call) Has(name string) bool { return !IsNone(c.Arg(name)) }

// Flag returns whether an argument is true.
func (c *Call) Flag(name string) bool { return Truthy(c.Arg(name)) }

// TextArg returns an argument that must be text.
func (c *Call) TextArg(name string) string {
	text, ok := AsText(c.Arg(name))
	if !ok {
		panic(c.BadArg(name, "text"))
	}
	return text
}

// Int64 returns an argument that must be a whole number.
func (c *Call) Int64(name string) int64 {
	n, ok := AsInt(c.Arg(name))
	if !ok {
		panic(c.BadArg(name, "a whole number"))
	}
	return n
}

// Int returns a count or a position. One beyond 30 bits is cut to that, which is still past every limit.
func (c *Call) Int(name string) int { return clamp(c.Int64(name)) }

func clamp(n int64) int { return int(min(max(n, math.MinInt32/2), math.MaxInt32/2)) }

// BadArg returns the failure of an argument that is not what is wanted.
func (c *Call) BadArg(name, wanted string) *Failure {
	return Mismatch("the argument "+strconv.Quote(name)+" of "+c.Name, wanted, c.Arg(name))
}

// BadSelf returns the failure of a subject that is not what is wanted.
func (c *Call) BadSelf(wanted string) *Failure {
	return Mismatch("the value given to "+c.Name, wanted, c.Self)
}

// SelfText returns a subject that must be text.
func (c *Call) SelfText() string {
	text, ok := AsText(c.Self)
	if !ok {
		panic(c.BadSelf("text"))
	}
	return text
}

// SelfDict returns a subject that must be a mapping.
func (c *Call) SelfDict() *value.Map {
	m, ok := c.Self.(*value.Map)
	if !ok {
		panic(c.BadSelf("a mapping"))
	}
	return m
}

// SelfItems returns the items of a subject that must be iterable.
func (c *Call) SelfItems() []value.Value {
	if !IsIterable(c.Self) {
		panic(c.BadSelf("a list"))
	}
	return c.Items(c.Self)
}

// Bound is a builtin that has been named but not yet called.
type Bound struct {
	Builtin *Builtin
	Name    string
	Self    value.Value
}

// TypeName implements value.Value.
func (*Bound) TypeName() string { return "a function" }

// Call implements Callable.
func (b *Bound) Call(rt *Runtime, args Args) value.Value {
	return b.Builtin.Apply(rt, b.Name, b.Self, args)
}

// Held implements Holder.
func (b *Bound) Held(visit func(value.Value)) int64 {
	visit(b.Self)
	return headSize
}

// Print implements Printable.
func (b *Bound) Print(*Runtime) string { return "<built-in method " + b.Name + ">" }
