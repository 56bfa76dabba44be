// Package output prints values as Salt's outputters do, so that scripts which read Salt's output keep working.
//
// Values may come from minions. No format lets a control character in them reach the terminal.
package output

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/natron-fleet/natron/value"
)

// Options are the command line's choices of layout.
type Options struct {
	// Indent is --out-indent, for json and yaml: nil for the format's own, negative for the compact form.
	Indent *int
	// Color turns on the colours of nested and highstate.
	Color  bool
	States StateLayout
}

// Printer prints in one format. It is safe for concurrent use.
type Printer struct {
	render func(value.Value) string
}

const maxIndent = 64

// New returns the printer for a format. An empty format is nested.
func New(format string, o Options) (*Printer, error) {
	indent := func(usual int) int {
		if o.Indent == nil {
			return usual
		}
		return *o.Indent
	}
	if indent(0) > maxIndent {
		return nil, fmt.Errorf("an output indent of %d is past the limit of %d", indent(0), maxIndent)
	}
	switch format {
	case "nested", "":
		return &Printer{func(v value.Value) string { return renderNested(v, o.Color) }}, nil
	case "highstate":
		if !slices.Contains([]string{"full", "terse", "mixed", "changes", "filter"}, o.States.mode()) {
			return nil, fmt.Errorf("unknown state output %q; use full, terse, mixed, changes or filter", o.States.Mode)
		}
		return &Printer{func(v value.Value) string { return renderHighstate(v, o) }}, nil
	case "json":
		return &Printer{func(v value.Value) string { return string(value.EncodeJSON(v, indent(4))) }}, nil
	case "yaml":
		style := value.YAMLStyle{Indent: indent(2), Flow: indent(2) < 0}
		return &Printer{func(v value.Value) string { return string(style.Encode(value.SortKeys(v))) }}, nil
	case "txt":
		return &Printer{renderText}, nil
	case "raw", "pprint":
		return &Printer{func(v value.Value) string { return Safe(value.Text(v)) }}, nil
	case "quiet":
		return &Printer{func(value.Value) string { return "" }}, nil
	}
	return nil, fmt.Errorf("unknown output format %q; use nested, json, yaml, txt, raw, quiet or highstate", format)
}

// Print writes v as one document, in one write. As in Salt, a document with no text writes nothing.
func (p *Printer) Print(w io.Writer, v value.Value) error {
	text := strings.TrimRightFunc(p.render(v), unicode.IsSpace)
	if text == "" {
		return nil
	}
	_, err := io.WriteString(w, text+"\n")
	return err
}
