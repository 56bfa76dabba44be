package value

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/natron-fleet/natron/value/plaintext"
)

// EncodeJSON writes v as Python's json module lays it out, with no final newline. A negative indent
// gives one line. The result is always valid JSON: keys become text, infinities and NaN become null,
// and bytes that are not UTF-8 become U+FFFD.
func EncodeJSON(v Value, indent int) []byte {
	w := jsonWriter{indent: indent}
	w.value(v, 0)
	return w.out
}

type jsonWriter struct {
	out    []byte
	indent int
}

func (w *jsonWriter) value(v Value, depth int) {
	switch v := v.(type) {
	case String:
		w.text(string(v))
	case *List:
		w.collection("[]", len(v.Items), depth, func(i int) { w.value(v.Items[i], depth+1) })
	case *Map:
		entries := v.Entries()
		w.collection("{}", len(entries), depth, func(i int) {
			w.text(jsonScalar(entries[i].Key))
			w.out = append(w.out, ": "...)
			w.value(entries[i].Value, depth+1)
		})
	default:
		w.out = append(w.out, jsonScalar(v)...)
	}
}

func jsonScalar(v Value) string {
	switch v := v.(type) {
	case None, nil:
		return "null"
	case Bool:
		return strings.ToLower(Repr(v))
	case Float:
		if math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) {
			return "null"
		}
	}
	return Text(v)
}

func (w *jsonWriter) collection(brackets string, count, depth int, item func(i int)) {
	w.out = append(w.out, brackets[0])
	for i := range count {
		if i > 0 {
			w.out = append(w.out, ',')
			if w.indent < 0 {
				w.out = append(w.out, ' ')
			}
		}
		w.startLine(depth + 1)
		item(i)
	}
	if count > 0 {
		w.startLine(depth)
	}
	w.out = append(w.out, brackets[1])
}

func (w *jsonWriter) startLine(depth int) {
	if w.indent < 0 {
		return
	}
	w.out = append(w.out, '\n')
	for range depth * w.indent {
		w.out = append(w.out, ' ')
	}
}

func (w *jsonWriter) text(text string) {
	const named, names = "\"\\\b\f\n\r\t", `"\bfnrt`
	w.out = append(w.out, '"')
	for _, r := range text {
		if r != '"' && r != '\\' && !unicode.IsControl(r) {
			w.out = utf8.AppendRune(w.out, r)
		} else if i := strings.IndexRune(named, r); i >= 0 {
			w.out = append(w.out, '\\', names[i])
		} else {
			w.out = fmt.Appendf(w.out, `\u%04x`, r)
		}
	}
	w.out = append(w.out, '"')
}

// ParseJSON reads one JSON document, keeping the order of its objects. As in Python, the last of a
// repeated key wins. As in ParseYAML, a whole number beyond 64 bits becomes text.
func ParseJSON(data []byte) (Value, error) {
	v, offset, err := parseJSON(plaintext.Decode(string(data)))
	if err != nil {
		return nil, fmt.Errorf("invalid JSON near byte %d: %w", offset, err)
	}
	return v, nil
}

func parseJSON(text string) (v Value, offset int64, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	v, err = readJSON(decoder, 0)
	if err == nil {
		if _, err = decoder.Token(); errors.Is(err, io.EOF) {
			return v, 0, nil
		}
		err = errors.New("more follows the first value")
	} else if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return nil, decoder.InputOffset(), err
}

func readJSON(decoder *json.Decoder, depth int) (Value, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case bool:
		return Bool(token), nil
	case string:
		return String(token), nil
	case json.Number:
		return jsonNumber(token), nil
	case json.Delim:
		return readJSONCollection(decoder, token == '{', depth+1)
	}
	return None{}, nil
}

func jsonNumber(number json.Number) Value {
	if strings.ContainsAny(string(number), ".eE") {
		return Float(parseFloat(string(number)))
	}
	return plainScalar(string(number))
}

func readJSONCollection(decoder *json.Decoder, isObject bool, depth int) (Value, error) {
	if depth > maxDepth {
		return nil, errors.New(tooDeep)
	}
	var items []Value
	for decoder.More() {
		item, err := readJSON(decoder, depth)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	if !isObject {
		return NewList(items...), nil
	}
	object := NewMap()
	for i := 0; i < len(items); i += 2 { // the decoder has checked that keys and values alternate
		object.SetEntry(Entry{Key: items[i], Value: items[i+1]})
	}
	return object, nil
}
