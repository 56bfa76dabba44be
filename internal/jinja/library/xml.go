package library

import (
	"strings"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/value"
)

// toXML is Salt's: a mapping's scalars become attributes, and its mappings and lists become elements.
func toXML(c *call) value.Value {
	entries := c.SelfDict().Entries()
	if len(entries) != 1 || python.IsList(entries[0].Value) {
		panic(python.Failf("xml needs a mapping with one key, which names the root element"))
	}
	out := c.Builder()
	out.Add("<?xml version=\"1.0\" ?>\n")
	writeElement(c, out, xmlName(c, entries[0].Key), entries[0].Value, 0)
	return out.Value()
}

func xmlName(c *call, key value.Value) string {
	name := c.Str(key)
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return !isWordRune(r) && !strings.ContainsRune(":.-", r) }) {
		panic(python.Failf("%.100q cannot be the name of an element or an attribute", name))
	}
	return name
}

func xmlText(c *call, v value.Value) string {
	return c.Replace(c.Replace(string(c.Escape(value.String(c.Str(v)))), "&#34;", "&quot;", -1), "&#39;", "'", -1)
}

func writeElement(c *call, out *python.Builder, name string, content value.Value, depth int) {
	c.Descend(depth)
	if list, ok := content.(*value.List); ok {
		for _, item := range list.Items {
			if python.IsList(item) {
				panic(python.Failf("xml cannot write a list directly inside a list"))
			}
			writeElement(c, out, name, item, depth)
		}
		return
	}
	margin := strings.Repeat(" ", depth)
	out.Add(margin, "<", name)
	var children []value.Entry
	m, isDict := content.(*value.Map)
	for _, e := range m.View() {
		if python.IsDict(e.Value) || python.IsList(e.Value) {
			children = append(children, e)
		} else {
			out.Add(" ", xmlName(c, e.Key), `="`, xmlText(c, e.Value), `"`)
		}
	}
	switch {
	case len(children) > 0:
		out.Add(">\n")
		for _, child := range children {
			writeElement(c, out, xmlName(c, child.Key), child.Value, depth+1)
		}
		out.Add(margin, "</", name, ">\n")
	case isDict || c.Str(content) == "":
		out.Add("/>\n")
	default:
		out.Add(">", xmlText(c, content), "</", name, ">\n")
	}
}
