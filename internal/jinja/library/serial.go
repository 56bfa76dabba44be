package library

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf16"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/value"
)

func serialFilters() rows {
	return rows{
		def("dict_to_sls_yaml_params(flow_style=False)", dictToParameters),
		def("json(sort_keys=True, indent=None)", toJSON),
		def("load_json()", load(parseJSON)),
		def("load_text()", toText),
		def("load_yaml()", load(parseYAML)),
		def("pprint|python()", prettyPrint),
		def("tojson(indent=None, sort_keys=False, ensure_ascii=True, separators=None)", toSafeJSON),
		def("xml()", toXML),
		def("yaml(flow_style=True)", func(c *call) value.Value { return dumpYAML(c, c.Self) }),
		def("yaml_dquote()", func(c *call) value.Value { return doubleQuoted(c, c.Str(c.Self)) }),
		def("yaml_encode()", yamlScalar),
		def("yaml_squote()", singleQuoted),
	}
}

// parseYAML and parseJSON take an imported file for a person's work. Other text may be any program's output.
func parseYAML(c *call, file string, data []byte) (value.Value, error) {
	if file == "" {
		return value.ParseYAML(file, data)
	}
	return c.ParseYAML(c.Context, file, data)
}

func parseJSON(_ *call, file string, data []byte) (value.Value, error) {
	if file == "" {
		return value.ParseJSON(data)
	}
	return value.ParseWrittenJSON(file, data)
}

func load(parse func(c *call, file string, data []byte) (value.Value, error)) func(*call) value.Value {
	return func(c *call) value.Value {
		file, source := "", "the text given to "+c.Name
		if imported, ok := c.Self.(interface{ FileName() string }); ok {
			file, source = imported.FileName(), imported.FileName()
		} else if !python.IsText(c.Self) {
			panic(c.BadSelf("text"))
		}
		text := c.Str(c.Self)
		c.Afford(int64(len(text)) + python.Times(strings.Count(text, ",")+strings.Count(text, "[")+strings.Count(text, "{"), 2*python.ItemSize))
		v, err := parse(c, file, []byte(text))
		if located, ok := errors.AsType[*value.Error](err); ok && located.Pos.Line > 0 {
			panic(python.Failf("line %d of %s, as rendered: %s", located.Pos.Line, source, located.Message))
		} else if err != nil {
			panic(python.Failf("%s: %v", source, err))
		}
		if file == "" {
			value.Relocate(v, func(value.Pos) value.Pos { return value.Pos{} })
		}
		return c.Account(v)
	}
}

// sortedEntries puts a mapping in the order of its keys, if they have one.
func sortedEntries(c *call, m *value.Map) (entries []value.Entry) {
	keys, texts, numbers := c.Items(m), 0, 0
	for _, key := range keys {
		if python.IsText(key) {
			texts++
		} else if isNumber(key) {
			numbers++
		}
	}
	if len(keys) > 1 && max(texts, numbers) == len(keys) {
		keys = c.Sorted(keys, nil, false)
	}
	for _, key := range keys {
		v, _ := m.Lookup(key)
		entries = append(entries, value.Entry{Key: key, Value: v})
	}
	return entries
}

// jsonWriter writes what Python's json.dumps does, which unlike value.EncodeJSON is not always JSON.
type jsonWriter struct {
	*call
	out                  *python.Builder
	comma, colon, margin string
	indented, asciiOnly  bool
	escapesHTML          bool
}

func newJSONWriter(c *call) *jsonWriter {
	w := &jsonWriter{call: c, out: c.Builder(), comma: ", ", colon: ": ", indented: c.Has("indent")}
	if w.indented {
		var isText bool
		if w.margin, isText = python.AsText(c.Arg("indent")); !isText {
			w.margin = c.Repeat(" ", c.Int64("indent"))
		}
		w.comma = ","
	}
	return w
}

func toJSON(c *call) value.Value {
	w := newJSONWriter(c)
	w.value(c.Self, 0)
	return w.out.Value()
}

func toSafeJSON(c *call) value.Value {
	w := newJSONWriter(c)
	w.asciiOnly, w.escapesHTML = c.Flag("ensure_ascii"), true
	if c.Has("separators") {
		separators := c.Unpack(c.Arg("separators"), 2)
		w.comma, w.colon = c.Str(separators[0]), c.Str(separators[1])
	}
	w.value(c.Self, 0)
	return w.out.Value()
}

func (w *jsonWriter) value(v value.Value, depth int) {
	switch v := v.(type) {
	case value.String, python.Markup:
		w.text(w.Str(v))
	case *value.List:
		w.collection("[", len(v.Items), "]", depth, func(i int) { w.value(v.Items[i], depth+1) })
	case *python.Sequence:
		w.value(value.NewList(v.Items...), depth)
	case *value.Map:
		entries := v.Entries()
		if w.Flag("sort_keys") {
			entries = sortedEntries(w.call, v)
		}
		w.collection("{", len(entries), "}", depth, func(i int) {
			w.text(w.scalar(entries[i].Key))
			w.out.Add(w.colon)
			w.value(entries[i].Value, depth+1)
		})
	default:
		w.out.Add(w.scalar(v))
	}
}

func (w *jsonWriter) scalar(v value.Value) string {
	switch v := v.(type) {
	case value.String, value.Int:
		return value.Text(v)
	case value.None:
		return "null"
	case value.Bool:
		return strings.ToLower(value.Text(v))
	case value.Float:
		if math.IsNaN(float64(v)) {
			return "NaN"
		}
		return strings.Replace(value.Text(v), "inf", "Infinity", 1)
	}
	panic(python.Mismatch("what is written as JSON", "plain data", v))
}

func (w *jsonWriter) collection(opening string, count int, closing string, depth int, item func(int)) {
	w.Descend(depth)
	w.out.Add(opening)
	for i := range count {
		if i > 0 {
			w.out.Add(w.comma)
		}
		w.startLine(depth + 1)
		item(i)
	}
	if count > 0 {
		w.startLine(depth)
	}
	w.out.Add(closing)
}

func (w *jsonWriter) startLine(depth int) {
	if w.indented {
		w.out.Add("\n", w.Repeat(w.margin, int64(depth)))
	}
}

func (w *jsonWriter) text(text string) {
	const named, names = "\"\\\b\f\n\r\t", `"\bfnrt`
	w.out.Add(`"`, w.MapRunes(text, func(r rune) (string, bool) {
		switch i := strings.IndexRune(named, r); {
		case i >= 0:
			return `\` + names[i:i+1], true
		case r > 0xffff && w.asciiOnly:
			high, low := utf16.EncodeRune(r)
			return fmt.Sprintf(`\u%04x\u%04x`, high, low), true
		case r < ' ', r > '~' && w.asciiOnly, w.escapesHTML && strings.ContainsRune("<>&'", r):
			return fmt.Sprintf(`\u%04x`, r), true
		}
		return "", false
	}), `"`)
}
