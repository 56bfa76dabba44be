package output

import (
	"strings"

	"github.com/natron-fleet/natron/value"
)

const (
	cyan   = "\x1b[0;36m"
	green  = "\x1b[0;32m"
	yellow = "\x1b[0;1;33m"
	reset  = "\x1b[0;0m"
)

type nestedWriter struct {
	out   strings.Builder
	color bool
}

func renderNested(v value.Value, color bool) string {
	w := nestedWriter{color: color}
	w.value(v, 0, "")
	return w.out.String()
}

// value writes v. The prefix is the dash before a scalar in a list.
func (w *nestedWriter) value(v value.Value, indent int, prefix string) {
	switch v := v.(type) {
	case value.String:
		for _, line := range safeLines(v) {
			w.line(indent, green, prefix+line, "")
			prefix = strings.Repeat(" ", len(prefix))
		}
	case *value.List:
		for _, item := range v.Items {
			w.item(item, indent)
		}
	case *value.Map:
		if indent > 0 {
			w.line(indent, cyan, "----------", "")
		}
		for _, e := range sortedEntries(v) {
			w.line(indent, cyan, safeKey(e.Key), ":")
			w.value(e.Value, indent+4, "")
		}
	default:
		w.line(indent, yellow, prefix+value.Repr(v), "")
	}
}

func (w *nestedWriter) item(v value.Value, indent int) {
	switch v.(type) {
	case *value.List, *value.Map:
		w.line(indent, green, "|_", "")
		w.value(v, indent+2, "")
	default:
		w.value(v, indent, "- ")
	}
}

func (w *nestedWriter) line(indent int, color, text, suffix string) {
	if w.color {
		text = color + text + reset
	}
	w.out.WriteString(strings.Repeat(" ", indent) + text + suffix + "\n")
}
