package library

import (
	"math"
	"path"
	"slices"
	"strings"
	"unicode"

	"al.essio.dev/pkg/shellescape"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/internal/pyregexp"
	"github.com/natron-fleet/natron/value"
)

func saltTextFilters() rows {
	return rows{
		def("check_whitelist_blacklist(whitelist=None, blacklist=None)", checkLists),
		def("contains_whitespace()", func(c *call) value.Value { return value.Bool(strings.ContainsFunc(c.SelfText(), python.IsSpace)) }),
		def("date_format|strftime(format='%Y-%m-%d')", formatDate),
		def("human_to_bytes(default_unit='B', handle_metric=False)", humanToBytes),
		def("is_hex()", func(c *call) value.Value {
			return value.Bool(python.IsText(c.Self) && python.IsWholeNumber(c.SelfText(), 16))
		}),
		def("path_join(*parts, **options)", joinPaths),
		def("quote()", shellQuote),
		def("regex_escape()", func(c *call) value.Value { return value.String(pyregexp.Escape(c.SelfText())) }),
		def("regex_match(rgx, ignorecase=False, multiline=False)", groupsOf((*pyregexp.Regexp).Match)),
		def("regex_replace(rgx, val, ignorecase=False, multiline=False)", replaceMatches),
		def("regex_search(rgx, ignorecase=False, multiline=False)", groupsOf((*pyregexp.Regexp).Search)),
		def("skip()", func(*call) value.Value { return value.String("") }),
		def("str_to_num|to_num()", func(c *call) value.Value { return toNumber(c.Self) }),
		def("to_bool()", predicate(toBool)),
		def("to_bytes(encoding=None, errors='strict')", python.Encode),
		def("to_camelcase(uppercamel=False)", toCamelCase),
		def("to_snake_case()", toSnakeCase),
	}
}

func shellQuote(c *call) value.Value {
	if !python.Truthy(c.Self) {
		return value.String("''")
	}
	c.Afford(python.Times(strings.Count(c.SelfText(), "'"), 5))
	return value.String(shellescape.Quote(c.SelfText()))
}

func toBool(v value.Value) bool {
	if text, ok := python.AsText(v); ok {
		return slices.Contains([]string{"yes", "1", "true"}, strings.ToLower(text))
	}
	if n, ok := python.AsInt(v); ok {
		return n > 0
	}
	return !python.IsHashable(v) && python.Truthy(v)
}

func toNumber(v value.Value) value.Value {
	text, isText := python.AsText(v)
	if n, ok := python.AsInt(v); ok {
		return value.Int(n)
	} else if f, ok := v.(value.Float); ok {
		return value.Int(python.Truncate(float64(f)))
	} else if !isText {
		panic(python.Mismatch("what is read as a number", "text or a number", v))
	}
	if n, ok := python.ParseInt(text, 10); ok {
		return value.Int(n)
	} else if f, ok := python.ParseFloat(text); ok {
		return value.Float(f)
	}
	return v
}

func humanToBytes(c *call) value.Value {
	text := strings.TrimSpace(c.Str(c.Self))
	unit := strings.TrimLeft(text, "0123456789.")
	amount := toNumber(value.String(text[:len(text)-len(unit)]))
	if unit = strings.ToLower(strings.TrimSpace(unit)); unit == "" {
		unit = strings.ToLower(c.TextArg("default_unit"))
	}
	if unit == "" || !isNumber(amount) {
		return value.Int(0)
	}
	power, base := strings.IndexByte("bkmgtpezy", unit[0]), 1024.0
	if power < 0 || (len(unit) > 1 && (power == 0 || (unit[1:] != "b" && unit[1:] != "ib"))) {
		return value.Int(0)
	}
	if unit[1:] == "b" && c.Flag("handle_metric") {
		base = 1000
	}
	return toNumber(c.Arithmetic("*", amount, value.Int(python.Truncate(math.Pow(base, float64(power))))))
}

func joinPaths(c *call) value.Value {
	parts := []string{path.Clean(c.SelfText())}
	for _, part := range c.Rest.Positional {
		text, ok := python.AsText(part)
		if !ok {
			panic(python.Mismatch("a part of a path", "text", part))
		}
		c.Spend(int64(len(text)))
		parts = append(parts, path.Clean(text))
	}
	return value.String(path.Join(parts...))
}

func toCamelCase(c *call) value.Value {
	out, capital := c.Builder(), c.Flag("uppercamel")
	for word := range strings.SplitSeq(c.SelfText(), "_") {
		if capital {
			word = python.Capitalize(word)
		}
		out.Add(word)
		capital = true
	}
	return out.Value()
}

func toSnakeCase(c *call) value.Value {
	out, letters := c.Builder(), []rune(searchable(c, c.SelfText()))
	for i, letter := range letters {
		if i > 0 && unicode.IsUpper(letter) && (unicode.IsLower(letters[i-1]) || (i+1 < len(letters) && unicode.IsLower(letters[i+1]))) {
			out.Add("_")
		}
		out.Add(string(unicode.ToLower(letter)))
	}
	return out.Value()
}
