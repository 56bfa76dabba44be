package vsphere

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/cloud/translate"
	"github.com/natron-fleet/natron/value"
)

const (
	freeSpaceProperty   = "summary.freeSpace"
	accessibleProperty  = "summary.accessible"
	maintenanceProperty = "summary.maintenanceMode"
)

// inventory holds objects by their ids.
type inventory map[string]object

// name undoes the escapes that a vCenter puts on %, / and \.
func (o object) name() string {
	name := property[string](o, "name")
	if plain, err := url.PathUnescape(name); err == nil {
		return plain
	}
	return name
}

func (o object) exists() bool { return o.ref.Value != "" }

func (i inventory) parent(o object) object {
	return i[cmp.Or(property[reference](o, "parent").Value, property[reference](o, vAppProperty).Value)]
}

// ancestry returns an object and all above it, the nearest first.
func (i inventory) ancestry(o object) (line []object) {
	for ; o.exists() && len(line) < len(i); o = i.parent(o) {
		line = append(line, o)
	}
	return line
}

// above returns the nearest object of some kinds that is, or holds, an object.
func (i inventory) above(o object, kinds ...string) object {
	for _, ancestor := range i.ancestry(o) {
		if slices.Contains(kinds, ancestor.ref.Type) {
			return ancestor
		}
	}
	return object{}
}

// within reports whether an object is, or lies below, another. Everything is within no object.
func (i inventory) within(o, outer object) bool {
	return !outer.exists() || slices.ContainsFunc(i.ancestry(o), func(ancestor object) bool { return ancestor.ref.Value == outer.ref.Value })
}

// path is the one that govc shows, such as /DC/vm/web/web1.
func (i inventory) path(o object) (path string) {
	line := i.ancestry(o)
	for _, step := range line[:max(len(line)-1, 0)] { // the root folder has no part in it
		path = "/" + step.name() + path
	}
	return path
}

// all returns the objects of some kinds within another, in a fixed order.
func (i inventory) all(outer object, kinds ...string) (found []object) {
	for _, o := range i {
		if slices.Contains(kinds, o.ref.Type) && i.within(o, outer) {
			found = append(found, o)
		}
	}
	slices.SortFunc(found, func(a, b object) int { return cmp.Compare(a.ref.Value, b.ref.Value) })
	return found
}

// pick returns the one candidate that a word names, by its name or by the end of its path.
func (i inventory) pick(word translate.Word, what string, candidates []object) (object, error) {
	var found []object
	var names, paths []string
	ending := "/" + strings.Trim(word.Text, "/")
	for _, o := range candidates {
		if path := i.path(o); strings.HasSuffix(path, ending) && (strings.Contains(word.Text, "/") || o.name() == word.Text) || property[string](o, "name") == word.Text {
			found, paths = append(found, o), append(paths, path)
		}
		names = append(names, o.name())
	}
	switch len(found) {
	case 0:
		return object{}, value.Errorf(word.Pos, "there is no %s called %q; %s", what, word.Text, translate.Try(translate.NearestNames(word.Text, names)))
	case 1:
		return found[0], nil
	}
	return object{}, value.Errorf(word.Pos, "more than one %s is called %q; give its path: %s", what, word.Text, strings.Join(paths, ", "))
}
