package jinja

import (
	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/value"
)

// importer copies the caller's values into a render, where templates are free to change them.
type importer struct {
	rt *python.Runtime
	// copies, if not nil, makes a list or mapping that is adopted twice give the same copy.
	copies map[value.Value]value.Value
}

// adopt takes the name by which errors call a function or an object.
func (im importer) adopt(v value.Value, name string, depth int) value.Value {
	switch v := v.(type) {
	case nil:
		return value.None{}
	case *value.List, *value.Map:
		return im.container(v, name, depth)
	case Func:
		return &hostFunc{run: v, name: name}
	case LookupFunc:
		return &hostFunc{run: Func(v), name: name, isLookup: true}
	case Lazy:
		panic(python.Fail(Internal, "%s is computed lazily, but is not itself a variable", name))
	case Object:
		return &hostObject{v, name}
	case value.String:
		if im.copies == nil {
			im.rt.Spend(int64(len(v)))
		}
	}
	return v
}

func (im importer) container(v value.Value, name string, depth int) value.Value {
	if known, ok := im.copies[v]; ok {
		return known
	}
	depth = im.rt.Descend(depth)
	copied := rebuild(im.rt, v, func(item value.Value) value.Value { return im.adopt(item, name, depth) })
	if im.copies != nil {
		im.copies[v] = copied
	}
	return copied
}

// rebuild copies a list or a mapping, with its positions, converting each value.
func rebuild(rt *python.Runtime, v value.Value, convert func(value.Value) value.Value) value.Value {
	if list, ok := v.(*value.List); ok {
		copied := rt.List()
		rt.Spend(python.Times(len(list.Items), python.ItemSize))
		for _, e := range list.Entries() {
			e.Value = convert(e.Value)
			copied.AppendEntry(e)
		}
		return copied
	}
	copied := rt.Dict()
	for _, e := range v.(*value.Map).View() {
		rt.Spend(python.EntrySize)
		e.Value = convert(e.Value)
		copied.SetEntry(e)
	}
	return copied
}

// exporter turns a render's values into plain ones. It counts shared parts as often as they occur,
// so the caller gets nothing that is cyclic, too deep, or too large to copy.
type exporter struct {
	rt *python.Runtime
	// inPlace keeps lists and mappings themselves, and converts what they hold.
	inPlace bool
	// other deals with a value that has no plain form.
	other func(value.Value) value.Value
}

func (ex exporter) plain(v value.Value, depth int) value.Value {
	inner := func(item value.Value) value.Value { return ex.plain(item, depth+1) }
	switch v := v.(type) {
	case value.None, value.Bool, value.Int, value.Float:
		return v
	case value.String, python.Markup:
		return ex.rt.Text(ex.rt.Str(v))
	case *python.Sequence:
		return ex.plain(ex.rt.List(v.Items...), depth)
	case *value.List:
		if ex.rt.Descend(depth); !ex.inPlace {
			return rebuild(ex.rt, v, inner)
		}
		ex.rt.Spend(python.Times(len(v.Items)+1, python.ItemSize))
		for i, item := range v.Items {
			v.Items[i] = inner(item)
		}
		return v
	case *value.Map:
		return ex.mapping(v, ex.rt.Descend(depth))
	}
	return ex.other(v)
}

func (ex exporter) mapping(m *value.Map, depth int) value.Value {
	result := m
	if !ex.inPlace {
		result = ex.rt.Dict()
	}
	for _, e := range m.View() {
		ex.rt.Spend(python.EntrySize)
		if python.IsSequence(e.Key, python.Tuple) {
			return ex.other(e.Key)
		}
		ex.plain(e.Key, depth)
		e.Value = ex.plain(e.Value, depth)
		result.SetEntry(e)
	}
	return result
}

// plainCopy never fails for a value that has no plain form, but describes it.
func (r *renderer) plainCopy(v value.Value) value.Value {
	return exporter{rt: &r.Runtime, other: func(v value.Value) value.Value { return r.Text(r.Repr(v)) }}.plain(v, 0)
}
