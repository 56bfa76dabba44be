package library

import (
	"fmt"
	"slices"
	"strings"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/value"
)

func dumpYAML(c *call, v value.Value) value.Value {
	style := value.YAMLStyle{Flow: c.Flag("flow_style"), FlowLeaves: !c.Has("flow_style")}
	return value.String(strings.TrimSpace(string(style.Encode(forYAML(c, v, 0)))))
}

// forYAML returns a plain copy with sorted keys, and accounts for the text that it will become.
func forYAML(c *call, v value.Value, depth int) value.Value {
	c.Spend(int64(2 * depth))
	switch v := v.(type) {
	case value.None, value.Bool, value.Int, value.Float:
		return v
	case value.String, python.Markup:
		text := c.Str(v)
		c.Spend(int64(len(text)) + python.Times(strings.Count(text, "\n")+strings.Count(text, " "), 2*depth))
		return value.String(text)
	case *python.Undefined:
		return value.None{}
	case *value.List, *python.Sequence:
		inner := c.Descend(depth)
		return c.List(mapped(c, c.Items(v), func(item value.Value) value.Value { return forYAML(c, item, inner) })...)
	case *value.Map:
		sorted, inner := c.Dict(), c.Descend(depth)
		for _, e := range sortedEntries(c, v) {
			c.SetItem(sorted, forYAML(c, e.Key, inner), forYAML(c, e.Value, inner))
		}
		return sorted
	}
	panic(python.Mismatch("what is written as YAML", "plain data", v))
}

func dictToParameters(c *call) value.Value {
	parameters := c.List()
	for _, e := range c.SelfDict().View() {
		parameter := c.Dict()
		c.SetItem(parameter, e.Key, e.Value)
		parameters.Items = c.Append(parameters.Items, parameter)
	}
	return dumpYAML(c, parameters)
}

func yamlScalar(c *call) value.Value {
	switch c.Self.(type) {
	case value.String, python.Markup:
		return doubleQuoted(c, c.SelfText())
	case value.None, value.Bool, value.Int, value.Float:
		return value.String(strings.TrimSpace(string(value.EncodeYAML(c.Self))))
	}
	panic(c.BadSelf("text, a number, a boolean or None"))
}

// doubleQuoted stays on one line and within ASCII.
func doubleQuoted(c *call, text string) value.Value {
	return value.String(`"` + c.MapRunes(text, func(r rune) (string, bool) {
		const named, names = "\x00\a\b\t\n\v\f\r\x1b\"\\\u0085\u00a0\u2028\u2029", `0abtnvfre"\N_LP`
		if r >= ' ' && r <= '~' && r != '"' && r != '\\' {
			return "", false
		}
		switch i := slices.Index([]rune(named), r); {
		case i >= 0:
			return `\` + names[i:i+1], true
		case r <= 0xff:
			return fmt.Sprintf(`\x%02X`, r), true
		case r <= 0xffff:
			return fmt.Sprintf(`\u%04X`, r), true
		}
		return fmt.Sprintf(`\U%08X`, r), true
	}) + `"`)
}

// singleQuoted doubles the first line break of each run, since YAML reads a lone one as a space.
func singleQuoted(c *call) value.Value {
	previous := ' '
	return value.String("'" + c.MapRunes(c.Str(c.Self), func(r rune) (string, bool) {
		startsRun := r == '\n' && previous != '\n'
		previous = r
		return string(r) + string(r), startsRun || r == '\''
	}) + "'")
}
