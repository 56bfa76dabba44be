package guard

import (
	"context"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/natron-fleet/natron/internal/lazy"
	"github.com/natron-fleet/natron/value"
)

// harmless matches words and numbers that are no syntax wherever they stand. They are parsed as they
// are, and so get the types that YAML gives them.
var harmless = lazy.Regexp(`^(~|[-+]?\.?[A-Za-z0-9_][A-Za-z0-9_./+-]*)$`)

// Parse reads masked text as YAML, and restores the values.
func (g *Guard) Parse(file, masked string) (value.Value, error) {
	anyAlone := false
	// A macro's output may have been printed twice, so each place gets a placeholder of its own.
	masked = g.replace(masked, func(h hidden) string {
		if harmless().MatchString(h.text) {
			return h.text
		}
		anyAlone = anyAlone || h.alone != nil
		return g.Hide(h.text, h.alone)
	})
	parsed, err := value.ParseWrittenYAML(context.Background(), file, []byte(masked))
	if err != nil {
		return nil, err
	}
	r := restorer{g, map[string]bool{}}
	if anyAlone {
		var document yaml.Node
		if err := yaml.Unmarshal([]byte(masked), &document); err != nil {
			return nil, value.Errorf(value.Pos{File: file}, "%v", err)
		}
		r.noteUnquoted(&document)
	}
	return r.restore(parsed, value.Pos{File: file})
}

// Keyword reads a parsed string as a NAME=VALUE argument, if its author wrote it as one.
func (g *Guard) Keyword(parsed string) (keyword value.Entry, ok bool) {
	masked, known := g.Recall(parsed)
	if !known {
		masked = parsed
	}
	_, keywords := value.ParseArguments([]string{masked}, nil)
	if keywords.Len() == 0 {
		return keyword, false
	}
	keyword = keywords.Entries()[0]
	if !known {
		return keyword, true
	}
	text, isText := keyword.Value.(value.String)
	if _, isAlone := g.find(string(text)); isText && !isAlone {
		keyword.Value = value.String(g.Reveal(string(text)))
		return keyword, true
	}
	_, written, _ := strings.Cut(masked, "=")
	typed, err := g.Parse("", written)
	keyword.Value = typed
	return keyword, err == nil
}

// HideStrings returns a copy of v with a placeholder for each string, to be written as YAML. Should
// that YAML end up inside a scalar, the strings are quoted there.
func (g *Guard) HideStrings(v value.Value) value.Value {
	return mapStrings(v, value.Pos{}, func(text string) string {
		// YAML has each of Go's escapes.
		return g.Hide(strconv.Quote(text), value.String(text))
	})
}

// mapStrings returns a copy of v, with all its entries at pos, in which each string is changed, keys too.
func mapStrings(v value.Value, pos value.Pos, change func(string) string) value.Value {
	switch v := v.(type) {
	case value.String:
		return value.String(change(string(v)))
	case *value.List:
		list := value.NewList()
		for _, item := range v.Items {
			list.AppendEntry(value.Entry{Value: mapStrings(item, pos, change), Pos: pos})
		}
		return list
	case *value.Map:
		mapping := value.NewMap()
		for _, e := range v.View() {
			mapping.SetEntry(value.Entry{Key: mapStrings(e.Key, pos, change), Value: mapStrings(e.Value, pos, change), Pos: pos})
		}
		return mapping
	}
	return v
}

type restorer struct {
	*Guard
	// unquoted has the scalars that were written without quotes and outside a block.
	unquoted map[string]bool
}

func (r restorer) noteUnquoted(node *yaml.Node) {
	if node.Kind == yaml.ScalarNode && node.Style == 0 {
		r.unquoted[node.Value] = true
	}
	for _, child := range node.Content {
		r.noteUnquoted(child)
	}
}

func (r restorer) restore(v value.Value, pos value.Pos) (_ value.Value, err error) {
	switch v := v.(type) {
	case value.String:
		return r.scalar(string(v), pos), nil
	case *value.List:
		for i, item := range v.Entries() {
			if v.Items[i], err = r.restore(item.Value, item.Pos); err != nil {
				return nil, err
			}
		}
	case *value.Map:
		return r.mapping(v)
	}
	return v, nil
}

func (r restorer) scalar(masked string, pos value.Pos) value.Value {
	if !Hides(masked) {
		return value.String(masked)
	}
	if h, ok := r.find(masked); ok && h.alone != nil && r.unquoted[masked] {
		return mapStrings(h.alone, pos, func(text string) string {
			if harmless().MatchString(text) {
				return text
			}
			if _, known := r.Recall(text); known {
				return text
			}
			return r.Remember(text, r.Hide(text, nil))
		})
	}
	return value.String(r.Remember(r.Reveal(masked), masked))
}

func (r restorer) mapping(m *value.Map) (_ value.Value, err error) {
	restored := value.NewMap()
	for _, e := range m.View() {
		if masked, ok := e.Key.(value.String); ok {
			switch e.Key = r.scalar(string(masked), e.Pos); e.Key.(type) {
			case *value.List, *value.Map:
				return nil, value.Errorf(e.Pos, "a key cannot be a list or a mapping")
			}
		}
		if _, repeated := restored.Lookup(e.Key); repeated {
			return nil, value.Errorf(e.Pos, "the key %.100q is there twice; keep one of them", e.KeyText())
		}
		if e.Value, err = r.restore(e.Value, e.Pos); err != nil {
			return nil, err
		}
		restored.SetEntry(e)
	}
	return restored, nil
}
