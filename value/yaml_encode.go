package value

import (
	"strings"
	"unicode/utf8"
)

// YAMLStyle is a layout for YAML. The zero style is block style with an indent of 2.
type YAMLStyle struct {
	// Indent is the width of one level. Anything outside 2 to 9 means 2.
	Indent int
	// Flow writes lists and mappings in brackets.
	Flow bool
	// FlowLeaves does so only for those that hold nothing but scalars.
	FlowLeaves bool
}

// EncodeYAML writes v in block style. ParseYAML gives the same value back, whatever its text holds.
func EncodeYAML(v Value) []byte { return YAMLStyle{}.Encode(v) }

// Encode writes v with its maps in order. Quoting and folding are those of Salt's dumper, which the
// YAML library cannot be set to match.
func (s YAMLStyle) Encode(v Value) []byte {
	if s.Indent < 2 || s.Indent > 9 {
		s.Indent = 2
	}
	switch v.(type) {
	case *List, *Map:
	default:
		s.Flow = false // a lone scalar stands in no brackets, and so needs fewer quotes
	}
	w := yamlWriter{style: s, spaced: true, inMargin: true}
	w.node(v, -1, false)
	return append(w.out, '\n')
}

const (
	foldColumn       = 80
	longestSimpleKey = 128
)

type yamlWriter struct {
	style    YAMLStyle
	out      []byte
	column   int
	spaced   bool // what comes next needs no space before it
	inMargin bool // the line holds only indentation and the marks of enclosing blocks
}

// node writes v inside a collection whose indentation is outer, or -1 for none.
func (w *yamlWriter) node(v Value, outer int, afterKey bool) {
	hanging, block := max(outer, 0)+w.style.Indent, 0
	if outer >= 0 {
		block = hanging
	}
	if w.style.FlowLeaves && !w.style.Flow && isLeaf(v) {
		w.style.Flow = true
		defer func() { w.style.Flow = false }()
	}
	switch v := v.(type) {
	case *List:
		switch {
		case w.style.Flow || len(v.Items) == 0:
			w.flowList(v, hanging)
		case afterKey:
			w.blockList(v, outer)
		default:
			w.blockList(v, block)
		}
	case *Map:
		if w.style.Flow || v.Len() == 0 {
			w.flowMap(v, hanging)
		} else {
			w.blockMap(v, block)
		}
	default:
		w.scalar(v, hanging)
	}
}

// isLeaf reports whether v is a list or a mapping of scalars.
func isLeaf(v Value) bool {
	var entries []Entry
	switch v := v.(type) {
	case *List:
		entries = v.Entries()
	case *Map:
		entries = v.Entries()
	}
	for _, e := range entries {
		switch e.Value.(type) {
		case *List, *Map:
			return false
		}
	}
	return len(entries) > 0
}

func (w *yamlWriter) blockList(list *List, indent int) {
	for _, item := range list.Items {
		w.blockMark("-", indent)
		w.node(item, indent, false)
	}
}

func (w *yamlWriter) blockMap(m *Map, indent int) {
	for _, e := range m.View() {
		simple := isSimpleKey(e.Key)
		if simple {
			w.startLine(indent)
			w.simpleKey(e.Key)
		} else {
			w.blockMark("?", indent)
			w.node(e.Key, indent, false)
			w.blockMark(":", indent)
		}
		w.node(e.Value, indent, simple)
	}
}

func (w *yamlWriter) flowList(list *List, indent int) {
	w.openBracket("[")
	for i, item := range list.Items {
		w.startFlowItem(i > 0, indent)
		w.node(item, indent, false)
	}
	w.write("]")
}

func (w *yamlWriter) flowMap(m *Map, indent int) {
	w.openBracket("{")
	for i, e := range m.Entries() {
		w.startFlowItem(i > 0, indent)
		if isSimpleKey(e.Key) {
			w.simpleKey(e.Key)
		} else {
			w.word("?")
			w.node(e.Key, indent, false)
			w.startFlowItem(false, indent)
			w.word(":")
		}
		w.node(e.Value, indent, false)
	}
	w.write("}")
}

// isSimpleKey reports whether a key can stand directly before its colon.
func isSimpleKey(key Value) bool {
	switch key := key.(type) {
	case *List, *Map:
		return false
	case String:
		return len(key) <= longestSimpleKey && !strings.ContainsAny(string(key), "\n\r\u0085\u2028\u2029")
	}
	return true
}

func (w *yamlWriter) simpleKey(key Value) {
	w.scalar(key, neverFold)
	w.write(":")
}

func (w *yamlWriter) openBracket(bracket string) {
	w.word(bracket)
	w.spaced = true
}

func (w *yamlWriter) startFlowItem(comma bool, indent int) {
	if comma {
		w.write(",")
	}
	if w.column > foldColumn {
		w.startLine(indent)
	}
}

func (w *yamlWriter) blockMark(mark string, indent int) {
	w.startLine(indent)
	w.word(mark)
	w.inMargin = true
}

// startLine moves to the given column, on a new line unless this one is still in its margin.
func (w *yamlWriter) startLine(indent int) {
	if !w.inMargin || w.column > indent || (w.column == indent && !w.spaced) {
		w.lineBreak()
	}
	for ; w.column < indent; w.column++ {
		w.out = append(w.out, ' ')
	}
	w.spaced = true
}

func (w *yamlWriter) lineBreak() {
	w.out = append(w.out, '\n')
	w.column, w.spaced, w.inMargin = 0, true, true
}

// word writes text with a space before it where one is needed.
func (w *yamlWriter) word(text string) {
	if !w.spaced {
		w.write(" ")
	}
	w.write(text)
}

func (w *yamlWriter) write(text string) {
	w.out = append(w.out, text...)
	w.column += utf8.RuneCountInString(text)
	w.spaced, w.inMargin = false, false
}
