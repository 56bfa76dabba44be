package library

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/value"
)

func textFilters() rows {
	return rows{
		def("attr(name)", attribute),
		def("capitalize()", onText(python.Capitalize)),
		def("center(width=80)", func(c *call) value.Value { return value.String(c.Center(c.Str(c.Self), c.Int("width"), " ")) }),
		def("default|d(default_value='', boolean=False)", orDefault),
		def("format(*args, **kwargs)", format),
		def("indent(width=4, first=False, blank=False)", indent),
		def("lower()", onText(python.Lower)),
		def("replace(old, new, count=None)", replace),
		def("string()", toText),
		def("title()", onText(title)),
		def("trim(chars=None)", python.Strip(strings.TrimFunc)),
		def("truncate(length=255, killwords=False, end='...', leeway=5)", truncate),
		def("upper()", onText(python.Upper)),
		def("wordcount()", countWords),
		def("wordwrap(width=79, break_long_words=True, wrapstring=None, break_on_hyphens=True)", wrapWords),
	}
}

func attribute(c *call) value.Value {
	if found := c.OwnAttribute(c.Self, c.TextArg("name")); found != nil {
		return found
	}
	return python.Undefinedf("%s has no attribute %q", c.Self.TypeName(), c.TextArg("name"))
}

func orDefault(c *call) value.Value {
	if python.IsUndefined(c.Self) || (c.Flag("boolean") && !python.Truthy(c.Self)) {
		return c.Arg("default_value")
	}
	return c.Self
}

func toText(c *call) value.Value {
	if python.IsText(c.Self) {
		return c.Self
	}
	return value.String(c.Str(c.Self))
}

func format(c *call) value.Value {
	if c.Rest.Keywords == nil {
		return value.String(c.Percent(c.Str(c.Self), c.Tuple(c.Rest.Positional...)))
	}
	if len(c.Rest.Positional) > 0 {
		panic(python.Failf("format takes arguments with names or without, but not both"))
	}
	return value.String(c.Percent(c.Str(c.Self), c.Rest.Keywords))
}

func indent(c *call) value.Value {
	margin, isText := python.AsText(c.Arg("width"))
	if !isText {
		margin = c.Repeat(" ", c.Int64("width"))
	}
	out, first, blank := c.Builder(), true, c.Flag("blank")
	for line := range python.Lines(c.SelfText() + "\n") {
		if !first {
			out.Add("\n")
		}
		if (first && c.Flag("first")) || (!first && (blank || line != "")) {
			out.Add(margin)
		}
		out.Add(line)
		first = false
	}
	return out.Value()
}

func replace(c *call) value.Value {
	count := -1
	if c.Has("count") {
		count = c.Int("count")
	}
	return value.String(c.Replace(c.Str(c.Self), c.Str(c.Arg("old")), c.Str(c.Arg("new")), count))
}

// title differs from the method of that name in where it takes a word to start.
func title(text string) string {
	startsWord := true
	return strings.Map(func(r rune) rune {
		change := unicode.ToLower
		if startsWord {
			change = unicode.ToUpper
		}
		startsWord = python.IsSpace(r) || strings.ContainsRune("-({[<", r)
		return change(r)
	}, text)
}

func truncate(c *call) value.Value {
	text, length, end, leeway := c.SelfText(), c.Int("length"), c.TextArg("end"), 5
	if c.Has("leeway") {
		leeway = c.Int("leeway")
	}
	room := length - utf8.RuneCountInString(end)
	if room < 0 || leeway < 0 {
		panic(python.Failf("truncate needs a length that has room for its ending, and a leeway that is not negative"))
	}
	if utf8.RuneCountInString(text) <= length+leeway {
		return c.Self
	}
	text = python.Substring(text, 0, room)
	if i := strings.LastIndexByte(text, ' '); i >= 0 && !c.Flag("killwords") {
		text = text[:i]
	}
	return value.String(text + end)
}

func isWordRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsNumber(r) }

func countWords(c *call) value.Value {
	count := 0
	for range strings.FieldsFuncSeq(c.Str(c.Self), func(r rune) bool { return !isWordRune(r) }) {
		count++
	}
	return value.Int(count)
}
