package jinja

import (
	"context"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/value"
)

// Func is a function that templates can call. Kwargs is never nil.
//
// Its lists and mappings are the template's own, so it may change them, as defaults.merge does, and
// must Clone what it keeps. Its result is copied, and may hold functions and objects; nil means None.
// Calling it with an undefined value is an error.
type Func func(ctx context.Context, args []value.Value, kwargs *value.Map) (value.Value, error)

// LookupFunc is a Func that only chooses among or merges its arguments, as pillar.get and
// grains.filter_by do. Formulas hand these undefined values in branches that are not taken, so such
// a value is passed on, as one of no known type, unless it is the first argument itself.
type LookupFunc Func

// Lazy is a variable that is computed when a render first reads it, and at most once in that render.
type Lazy func(ctx context.Context) (value.Value, error)

// Object is a value whose members are found on demand. A template reads one as object.name,
// object['name'] or object.get('name'), and tests for it with 'name' in object.
type Object interface {
	value.Value
	// Member returns an error if there is no such member. It shows only if the template goes on to use the member.
	Member(name string) (value.Value, error)
}

// TypeName implements value.Value.
func (Func) TypeName() string { return "a function" }

// TypeName implements value.Value.
func (LookupFunc) TypeName() string { return "a function" }

// TypeName implements value.Value.
func (Lazy) TypeName() string { return "a variable" }

// hostFunc is a Func inside a render. Unlike the function itself, a pointer can be compared.
type hostFunc struct {
	run      Func
	name     string
	isLookup bool
}

func (*hostFunc) TypeName() string { return "a function" }

func (f *hostFunc) Call(rt *python.Runtime, args python.Args) value.Value {
	out := exporter{rt: rt, inPlace: true, other: func(v value.Value) value.Value {
		if f.isLookup && python.IsUndefined(v) {
			return v
		}
		panic(python.Mismatch("an argument of "+f.name, "plain data", v))
	}}
	positional := make([]value.Value, len(args.Positional))
	for i, arg := range args.Positional {
		if i == 0 {
			python.Need(arg)
		}
		positional[i] = out.plain(arg, 0)
	}
	if args.Keywords == nil {
		args.Keywords = value.NewMap()
	}
	out.plain(args.Keywords, 0)
	result, err := f.run(rt.Context, positional, args.Keywords)
	checkCallback(rt, f.name, err)
	return importer{rt: rt}.adopt(result, f.name, 0)
}

func checkCallback(rt *python.Runtime, name string, err error) {
	if rt.Tick(); err != nil {
		panic(&python.Failure{Kind: CallbackFailed, Message: name + ": " + err.Error(), Cause: err})
	}
}

// hostObject is an Object inside a render.
type hostObject struct {
	Object
	name string
}

func (o *hostObject) Attribute(rt *python.Runtime, name string) value.Value {
	member, err := o.Member(name)
	switch {
	case err == nil:
		return importer{rt: rt}.adopt(member, o.name+"."+name, 0)
	case name == "get":
		return &python.Bound{Builtin: objectIndex.Of(objectMethods)[name], Name: name, Self: o}
	}
	return &python.Undefined{Why: err.Error}
}

var objectIndex python.Index

func objectMethods() []*python.Builtin {
	return []*python.Builtin{python.Def("get(name, default=None)", func(c *python.Call) value.Value {
		if member := c.Attribute(c.Self, c.TextArg("name")); !python.IsUndefined(member) {
			return member
		}
		return c.Arg("default")
	})}
}
