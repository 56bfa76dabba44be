package state

import (
	"cmp"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/value"
)

// High is the declarations of a set of SLS files, as they were written.
type High struct {
	blocks   []*block
	byID     map[string]*block
	extends  []*block
	excludes []target
	errors   Errors
}

// origin names an SLS.
type origin struct{ env, sls string }

func (o origin) String() string { return o.env + ":" + o.sls }

// block is one ID and the states under it.
type block struct {
	origin
	id       string
	pos      value.Pos
	states   []*declaration
	excluded bool
}

// declaration is one module's state under an ID.
type declaration struct {
	block            *block
	module, function string
	args             *value.Map
	pos              value.Pos
	warnings         []string
}

func (b *block) state(module string) *declaration {
	for _, d := range b.states {
		if d.module == module {
			return d
		}
	}
	return nil
}

// declare adds a rendered SLS, but for its includes, and returns its own blocks.
func (h *High) declare(from origin, sls *value.Map) (own []*block) {
	for _, e := range sls.View() {
		switch e.Key {
		case value.String("include"):
		case value.String("extend"):
			h.declareExtends(from, e)
		case value.String("exclude"):
			h.declareExcludes(from, e)
		default:
			b := h.readBlock(from, e)
			if first, taken := h.byID[b.id]; taken {
				h.errors.add(e.Pos, "Detected conflicting IDs, SLS IDs need to be globally unique.\n    "+
					"The conflicting ID is '%s' and is found in SLS '%s' (%s) and SLS '%s'", b.id, first.origin, first.pos, from)
				continue
			}
			h.byID[b.id] = b
			own = append(own, b)
		}
	}
	h.blocks = append(h.blocks, own...)
	return own
}

func (h *High) declareExtends(from origin, e value.Entry) {
	extends, ok := e.Value.(*value.Map)
	if !ok {
		h.errors.add(e.Pos, "Extension value in SLS '%s' is not a dictionary", from.sls)
	}
	for _, extend := range extends.View() {
		h.extends = append(h.extends, h.readBlock(from, extend))
	}
}

func (h *High) declareExcludes(from origin, e value.Entry) {
	if _, ok := e.Value.(*value.List); !ok {
		h.errors.add(e.Pos, "Exclude Declaration in SLS %s is not formed as a list", from.sls)
		return
	}
	for _, excluded := range targetsOf(e) {
		if excluded.kind = cmp.Or(excluded.kind, "sls"); excluded.kind != "sls" && excluded.kind != "id" {
			h.errors.add(excluded.pos, "exclude takes `sls: NAME` or `id: ID`, not `%s:`", excluded.kind)
		}
		h.excludes = append(h.excludes, excluded)
	}
}

func (h *High) readBlock(from origin, e value.Entry) *block {
	b := &block{origin: from, id: e.KeyText(), pos: e.Pos}
	if _, ok := e.Key.(value.String); !ok {
		h.errors.add(e.Pos, "ID '%s' in SLS '%s' is not formed as a string, but is %s. It may need to be quoted", b.id, from.sls, e.Key.TypeName())
	}
	body, ok := e.Value.(*value.Map)
	if short, isText := e.Value.(value.String); isText && strings.Contains(string(short), ".") {
		body = value.NewMap()
		body.SetEntry(value.Entry{Key: short, Value: value.NewList(), Pos: e.Pos})
	} else if !ok {
		h.errors.add(e.Pos, "ID %s in SLS %s is not a dictionary", b.id, from.sls)
	}
	// Salt numbers the states written as `pkg: [installed]` before those written as `pkg.installed`.
	for _, dotted := range []bool{false, true} {
		for _, state := range body.View() {
			if strings.Contains(state.KeyText(), ".") == dotted {
				h.readState(b, state)
			}
		}
	}
	return b
}

func (h *High) readState(b *block, e value.Entry) {
	d := &declaration{block: b, args: value.NewMap(), pos: cmp.Or(e.Pos, b.pos)}
	d.module, d.function, _ = strings.Cut(e.KeyText(), ".")
	switch _, isList := e.Value.(*value.List); {
	case d.module == "__env__":
		b.env = value.Text(e.Value)
	case d.module == "__sls__":
		b.sls = value.Text(e.Value)
	case e.Value == value.None{}:
		h.errors.add(d.pos, "ID '%s' in SLS '%s' contains a short declaration (%s) with a trailing colon. "+
			"When not passing any arguments to a state, the colon must be omitted.", b.id, b.sls, e.KeyText())
	case !isList:
		h.errors.add(d.pos, "State '%s' in SLS '%s' is not formed as a list", b.id, b.sls)
	case b.state(d.module) != nil:
		h.errors.add(d.pos, "ID '%s' in SLS '%s' contains multiple state declarations of the same type", b.id, b.sls)
	default:
		for _, item := range e.Items() {
			h.readArgument(d, item)
		}
		b.states = append(b.states, d)
	}
}

func (h *High) readArgument(d *declaration, item value.Entry) {
	switch v := item.Value.(type) {
	case value.None:
	case value.String:
		if d.function != "" || strings.Contains(strings.TrimSpace(string(v)), " ") {
			h.errors.add(item.Pos, "Too many functions declared in state '%s' in SLS '%s'; an argument is written `- name: value`, with a colon and a space",
				d.block.id, d.block.sls)
		}
		d.function = cmp.Or(d.function, string(v))
	case *value.Map:
		for _, arg := range v.View() {
			arg.Pos = cmp.Or(arg.Pos, item.Pos)
			h.checkArgument(d, arg)
			if arg.Key == value.String("names") {
				d.appendTo(arg)
			} else {
				d.set(arg)
			}
		}
	default:
		h.errors.add(item.Pos, "an argument of state '%s' in SLS '%s' is %s; write it as `- name: value`", d.block.id, d.block.sls, v.TypeName())
	}
}

func (h *High) checkArgument(d *declaration, arg value.Entry) {
	name := arg.KeyText()
	if _, isList := arg.Value.(*value.List); !isList && slices.Contains([]string{"names", "require", "watch", "prereq", "onchanges"}, name) {
		h.errors.add(arg.Pos, "The %s statement in state '%s' in SLS '%s' needs to be formed as a list", name, d.block.id, d.block.sls)
		return
	}
	if !isRequisite(strings.TrimSuffix(name, "_in")) {
		return
	}
	for _, t := range targetsOf(arg) {
		if module, _, dotted := strings.Cut(t.kind, "."); dotted && slices.Contains([]string{"require", "watch", "prereq", "onchanges"}, name) {
			h.errors.add(t.pos, "Invalid requisite type '%s' in state '%s', in SLS '%s'. Requisite types must not contain dots, did you mean '%s'?",
				t.kind, d.block.id, d.block.sls, module)
		} else if t.malformed {
			h.errors.add(t.pos, "Illegal requisite in %s of state '%s' in SLS '%s'; write each as `- MODULE: ID` or `- ID`", name, d.block.id, d.block.sls)
		}
	}
}

// set lets the last of a repeated argument win, as Salt does, but says so.
func (d *declaration) set(arg value.Entry) {
	if earlier, repeated := d.args.Entry(arg.KeyText()); repeated && !value.Equal(earlier.Value, arg.Value) {
		d.warnings = append(d.warnings, value.Errorf(arg.Pos, "%s is given twice, and this one replaces that of %s; join them", arg.KeyText(), earlier.Pos).Error())
	}
	d.args.SetEntry(arg)
}

// appendTo adds an argument's items to those that the state already has under that name.
func (d *declaration) appendTo(arg value.Entry) {
	had, ok := d.args.Entry(arg.KeyText())
	list, isList := had.Value.(*value.List)
	if !isList {
		list = value.NewList()
		for _, item := range had.Items() {
			list.AppendEntry(item)
		}
		if !ok {
			had = arg
		}
		d.args.SetEntry(value.Entry{Key: arg.Key, Value: list, Pos: had.Pos})
	}
	for _, item := range arg.Items() {
		list.AppendEntry(item)
	}
}

// Value returns the data in the shape of Salt's state.show_sls.
func (h *High) Value() *value.Map {
	all := value.NewMap()
	for _, b := range h.blocks {
		all.Set(b.id, b.value())
	}
	extends, excludes := value.NewList(), value.NewList()
	for _, b := range h.extends {
		extends.Items = append(extends.Items, pair(b.id, b.value()))
	}
	for _, excluded := range h.excludes {
		excludes.Items = append(excludes.Items, pair(excluded.kind, value.String(excluded.name)))
	}
	if len(extends.Items) > 0 {
		all.Set("__extend__", extends)
	}
	if len(excludes.Items) > 0 {
		all.Set("__exclude__", excludes)
	}
	return all
}

func (b *block) value() *value.Map {
	body := value.NewMap()
	for _, d := range b.states {
		list, order := value.NewList(), []value.Value(nil)
		for _, arg := range d.args.View() {
			if item := pair(arg.KeyText(), arg.Value); arg.Key == value.String("order") && arg.Pos == (value.Pos{}) {
				order = append(order, item)
			} else {
				list.Items = append(list.Items, item)
			}
		}
		if d.function != "" {
			list.Items = append(list.Items, value.String(d.function))
		}
		list.Items = append(list.Items, order...)
		body.Set(d.module, list)
	}
	body.Set("__sls__", value.String(b.sls))
	body.Set("__env__", value.String(b.env))
	return body
}

func pair(key string, v value.Value) *value.Map {
	m := value.NewMap()
	m.Set(key, v)
	return m
}
