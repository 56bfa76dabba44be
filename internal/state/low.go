package state

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/natron-fleet/natron/value"
)

// Low is one call of one state function.
type Low struct {
	Module, Function, ID, Name, SLS, Env string
	// args holds every argument, with name and the runner's own, but not order or names.
	args     *value.Map
	pos      value.Pos
	warnings []string
	order    float64
	// place counts from 1 among the states that one `names` makes.
	place int
}

// Single returns the state that state.single runs. The arguments include name.
func Single(function, env string, args *value.Map) (*Low, error) {
	name, _ := args.Entry("name")
	low := &Low{ID: nameOf(name), Name: nameOf(name), Env: env, args: args}
	low.Module, low.Function, _ = strings.Cut(function, ".")
	if low.Function == "" || low.Name == "" {
		return nil, Errors{"state.single needs a function and a name, as in: state.single pkg.installed name=vim"}
	}
	return low, nil
}

// Key is the state's key in the results.
func (l *Low) Key() string {
	return l.Module + "_|-" + l.ID + "_|-" + l.Name + "_|-" + l.Function
}

func (l *Low) arg(name string) value.Entry {
	e, _ := l.args.Entry(name)
	return e
}

func (l *Low) isSet(name string) bool {
	given, ok := l.args.Get(name)
	return ok && value.Truthy(given)
}

// Value returns the state in the shape of Salt's state.show_low_sls.
func (l *Low) Value() *value.Map {
	m := value.NewMap()
	m.Set("state", value.String(l.Module))
	m.Set("name", l.arg("name").Value)
	m.Set("__sls__", value.String(l.SLS))
	m.Set("__env__", value.String(l.Env))
	m.Set("__id__", value.String(l.ID))
	for _, arg := range l.args.View() {
		m.SetEntry(arg)
	}
	if order := l.order + float64(l.place)/10000; order == float64(int64(order)) {
		m.Set("order", value.Int(order))
	} else {
		m.Set("order", value.Float(order))
	}
	m.Set("fun", value.String(l.Function))
	return m
}

// Low returns one state for each name of each declaration, sorted by order.
func (h *High) Low() ([]*Low, error) {
	var lows []*Low
	for _, b := range h.blocks {
		for _, d := range b.states {
			if d.function == "" {
				h.errors.add(d.pos, "No function declared in state '%s' of ID '%s' in SLS '%s'", d.module, b.id, b.sls)
			}
			lows = append(lows, h.expand(d)...)
		}
	}
	sortByOrder(lows)
	return lows, h.errors.orNil()
}

func (h *High) expand(d *declaration) (lows []*Low) {
	common := Low{Module: d.module, Function: d.function, ID: d.block.id, Name: d.block.id, SLS: d.block.sls, Env: d.block.env,
		args: value.NewMap(), pos: d.pos, warnings: d.warnings}
	common.args.SetEntry(value.Entry{Key: value.String("name"), Value: value.String(common.ID), Pos: d.pos})
	for _, arg := range d.args.View() {
		switch text, isText := arg.Value.(value.String); arg.KeyText() {
		case "names", "state", "fun":
		case "name":
			// Salt keeps the ID for a name that is not text, and formulas count on that for None.
			if isText {
				common.Name = string(text)
				common.args.SetEntry(arg)
			} else if arg.Value != (value.None{}) {
				common.warnings = append(slices.Clip(common.warnings),
					value.Errorf(arg.Pos, "name is %s, so the ID stands in for it; quote it to make it text", arg.Value.TypeName()).Error())
			}
		default:
			common.args.SetEntry(arg)
		}
	}
	names, _ := d.args.Entry("names")
	seen := map[string]bool{}
	for _, item := range names.Items() {
		if name := nameOf(item); !seen[name] {
			seen[name] = true
			low := common
			low.Name, low.place, low.args = name, len(seen), common.args.Clone()
			h.rename(&low, item)
			lows = append(lows, &low)
		}
	}
	if lows == nil {
		return []*Low{&common}
	}
	return lows
}

// rename gives a state the name, and any arguments, of one item of names.
func (h *High) rename(low *Low, item value.Entry) {
	if low.Name == "" {
		h.errors.add(item.Pos, "an item of names in state '%s' in SLS '%s' is empty or is not a name", low.ID, low.SLS)
		return
	}
	if m, ok := item.Value.(*value.Map); ok {
		own := m.Entries()[0]
		item = value.Entry{Value: own.Key, Pos: item.Pos}
		for _, args := range own.Items() {
			mapping, ok := args.Value.(*value.Map)
			if !ok {
				h.errors.add(args.Pos, "the arguments of name '%s' in state '%s' must each be written `- name: value`", low.Name, low.ID)
			}
			for _, arg := range mapping.View() {
				low.args.SetEntry(arg)
			}
		}
	}
	item.Key = value.String("name")
	low.args.SetEntry(item)
}

// sortByOrder uses Salt's numbers, since show_low_sls prints them.
func sortByOrder(lows []*Low) {
	unnumbered := 1.0
	for _, low := range lows {
		if order, ok := low.arg("order").Value.(value.Int); ok && float64(order) >= unnumbered {
			unnumbered = float64(order) + 100
		}
	}
	last := unnumbered + 1_000_000
	for _, low := range lows {
		low.order = unnumbered
		switch order := low.arg("order").Value.(type) {
		case value.Int:
			low.order = float64(order)
		case value.Float:
			low.order = float64(order)
		case value.String:
			switch order {
			case "first":
				low.order = 0
			case "last":
				low.order = last
			}
		}
		if low.order < 0 {
			low.order += last
		}
		low.args.Delete("order")
	}
	sort.SliceStable(lows, func(i, j int) bool {
		a, b := lows[i], lows[j]
		if byNumber := cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.place, b.place)); byNumber != 0 {
			return byNumber < 0
		}
		return a.Module+a.Name+a.Function < b.Module+b.Name+b.Function
	})
}

// nameOf reads an item of names, which is a name, or a name with arguments of its own.
func nameOf(item value.Entry) string {
	if m, ok := item.Value.(*value.Map); ok && m.Len() > 0 {
		return m.Entries()[0].KeyText()
	}
	text, _ := item.Text()
	return text
}
