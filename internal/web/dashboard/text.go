package dashboard

import (
	"strings"

	"github.com/natron-fleet/natron/value"
)

// The most bytes of one text that the page is sent.
const (
	longestLine   = 200
	longestEvent  = 2 << 10
	longestResult = 256 << 10
)

func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// line returns the start of a text, for one row of a list.
func line(text string) string { return strings.Join(strings.Fields(cut(text, longestLine)), " ") }

func compact(v value.Value) string {
	if text, ok := v.(value.String); ok {
		return string(text)
	}
	return string(value.EncodeJSON(v, -1))
}

// readable returns a text as it is, and lays anything else out as YAML.
func readable(v value.Value, limit int) string {
	switch v.(type) {
	case *value.Map, *value.List:
		return cut(strings.TrimSpace(string(value.EncodeYAML(v))), limit)
	}
	return cut(value.Text(v), limit)
}
