package grains

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/value"
)

// path is the place of one grain among all of them.
type path struct {
	name, delimiter string
}

// refusal is a change that would overwrite more than was meant.
type refusal string

func (r refusal) Error() string { return string(r) }

func (p path) get(all *value.Map) (value.Value, bool) {
	return value.Traverse(all, p.name, p.delimiter)
}

// top returns the top-level grain that holds the path, by name, which is what Salt reports as changed.
func (p path) top(all *value.Map) *value.Map {
	name, _, _ := strings.Cut(p.name, cmp.Or(p.delimiter, ":"))
	found, _ := all.Get(name)
	return single(name, cmp.Or[value.Value](found, value.None{}))
}

func single(key string, v value.Value) *value.Map { return value.MapOf(value.Pair(key, v)) }

func isCollection(v value.Value) bool {
	switch v.(type) {
	case *value.Map, *value.List:
		return true
	}
	return false
}

// set gives the grain a value, or removes it if v is nil, and reports whether that changed anything.
// Without force, it will not put a collection in place of a value or anything in place of a collection.
func (p path) set(all *value.Map, v value.Value, force bool) (bool, error) {
	old, exists := p.get(all)
	switch {
	case !exists && v == nil, exists && v != nil && value.Equal(old, v):
		return false, nil
	case force || !exists || old == value.None{}:
	case isCollection(old):
		return false, refusal(fmt.Sprintf("The key '%s' exists but is a dict or a list. Use 'force=True' to overwrite.", p.name))
	case isCollection(v):
		return false, refusal(fmt.Sprintf("The key '%s' exists and the given value is a dict or a list. Use 'force=True' to overwrite.", p.name))
	}
	return true, p.put(all, v, force)
}

func (p path) put(all *value.Map, v value.Value, force bool) error {
	if p.name == "" {
		return errors.New("the grain's name is missing")
	}
	_, err := put(all, strings.Split(p.name, cmp.Or(p.delimiter, ":")), v, force)
	return err
}

// put returns holder, or what replaces it, with v at the end of steps.
func put(holder value.Value, steps []string, v value.Value, force bool) (value.Value, error) {
	if len(steps) == 0 {
		return v, nil
	}
	key := steps[0]
	switch holder := holder.(type) {
	case *value.Map:
		inner, _ := holder.Get(key)
		inner, err := put(inner, steps[1:], v, force)
		if err == nil && inner == nil {
			holder.Delete(key)
		} else if err == nil {
			holder.Set(key, inner)
		}
		return holder, err
	case *value.List:
		i := slices.IndexFunc(holder.Items, func(item value.Value) bool {
			inner, _ := item.(*value.Map)
			_, has := inner.Get(key)
			return has || item == value.String(key)
		})
		items := slices.Clone(holder.Items)
		if i < 0 {
			if _, byIndex := value.Traverse(holder, key, "\x00"); byIndex {
				return nil, refusal("An item of a list cannot be set by its index. Set the whole list.")
			}
			i, items = len(items), append(items, value.NewMap())
		}
		var err error
		items[i], err = put(items[i], steps, v, force)
		return value.NewList(items...), err
	}
	if holder != nil && holder != (value.None{}) && holder != value.String(key) && !force {
		return nil, refusal(fmt.Sprintf("The key above '%s' has a value, which a mapping would replace. Use 'force=True' to overwrite.", key))
	}
	return put(value.NewMap(), steps, v, force)
}

// list returns a copy of the grain's items. With convert, a single value counts as a list of one.
func (p path) list(all *value.Map, convert bool) (*value.List, error) {
	found, exists := p.get(all)
	if list, ok := found.(*value.List); ok {
		return value.NewList(slices.Clone(list.Items)...), nil
	}
	switch {
	case !exists || found == value.None{}:
		return value.NewList(), nil
	case convert:
		return value.NewList(found), nil
	}
	return nil, refusal(fmt.Sprintf("Grain %s is not a valid list", p.name))
}

// add appends those of the values that the list lacks, and reports whether there were any.
func (p path) add(all *value.Map, values value.Value, convert bool) (bool, error) {
	list, err := p.list(all, convert)
	if err != nil {
		return false, err
	}
	for _, v := range each(values) {
		if !list.Contains(v) {
			list.Items = append(list.Items, v)
		}
	}
	if old, exists := p.get(all); exists && value.Equal(old, list) {
		return false, nil
	}
	return true, p.put(all, list, false)
}

// drop takes values out of the list, and returns those that were in it.
func (p path) drop(all *value.Map, values ...value.Value) (*value.List, error) {
	list, err := p.list(all, false)
	if err != nil {
		return nil, err
	}
	dropped := value.NewList(slices.DeleteFunc(slices.Clone(values), func(v value.Value) bool { return !list.Contains(v) })...)
	if len(dropped.Items) == 0 {
		return dropped, nil
	}
	list.Items = slices.DeleteFunc(list.Items, dropped.Contains)
	return dropped, p.put(all, list, false)
}

func each(values value.Value) []value.Value {
	if list, ok := values.(*value.List); ok {
		return list.Items
	}
	return []value.Value{values}
}
