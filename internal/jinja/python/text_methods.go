package python

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/natron-fleet/natron/value"
)

func textMethods() []*Builtin {
	return []*Builtin{
		Def("capitalize()", recase(Capitalize)),
		Def("casefold()", recase(func(text string) string { return strings.ReplaceAll(Lower(Upper(text)), "ς", "σ") })),
		Def("center(width, fillchar=' ')", func(c *Call) value.Value {
			return value.String(c.Center(c.SelfText(), c.Int("width"), fillCharacter(c)))
		}),
		Def("count(sub, start=None, end=None)", countText),
		Def("encode|decode(encoding='utf-8', errors='strict')", Encode),
		Def("endswith(affix, start=None, end=None)", hasAffix(strings.HasSuffix)),
		Def("expandtabs(tabsize=8)", expandTabs),
		Def("find(sub, start=None, end=None)", find(strings.Index, false)),
		Def("format(*args, **kwargs)", format),
		Def("format_map(mapping)", formatMap),
		Def("index(sub, start=None, end=None)", find(strings.Index, true)),
		Def("isalnum()", every(func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }, false)),
		Def("isalpha()", every(unicode.IsLetter, false)),
		Def("isascii()", every(func(r rune) bool { return r < utf8.RuneSelf }, true)),
		Def("isdecimal()", every(unicode.IsDigit, false)),
		Def("isdigit()", every(func(r rune) bool {
			return unicode.IsDigit(r) || strings.ContainsRune("⁰¹²³⁴⁵⁶⁷⁸⁹₀₁₂₃₄₅₆₇₈₉", r)
		}, false)),
		Def("isidentifier()", isIdentifier),
		Def("islower()", func(c *Call) value.Value { return value.Bool(IsLower(c.SelfText())) }),
		Def("isnumeric()", every(unicode.IsNumber, false)),
		Def("isprintable()", every(unicode.IsPrint, true)),
		Def("isspace()", every(IsSpace, false)),
		Def("istitle()", func(c *Call) value.Value { return value.Bool(isTitle(c.SelfText())) }),
		Def("isupper()", func(c *Call) value.Value { return value.Bool(IsUpper(c.SelfText())) }),
		Def("join(items)", joinTexts),
		Def("ljust(width, fillchar=' ')", justify("<")),
		Def("lower()", recase(Lower)),
		Def("lstrip(chars=None)", Strip(strings.TrimLeftFunc)),
		Def("maketrans(x, y=None, z='')", makeTranslation),
		Def("partition(sep)", partition(strings.Index, false)),
		Def("removeprefix(affix)", func(c *Call) value.Value { return value.String(strings.TrimPrefix(c.SelfText(), c.TextArg("affix"))) }),
		Def("removesuffix(affix)", func(c *Call) value.Value { return value.String(strings.TrimSuffix(c.SelfText(), c.TextArg("affix"))) }),
		Def("replace(old, new, count=-1)", replaceText),
		Def("rfind(sub, start=None, end=None)", find(strings.LastIndex, false)),
		Def("rindex(sub, start=None, end=None)", find(strings.LastIndex, true)),
		Def("rjust(width, fillchar=' ')", justify(">")),
		Def("rpartition(sep)", partition(strings.LastIndex, true)),
		Def("rsplit(sep=None, maxsplit=-1)", splitFromRight),
		Def("rstrip(chars=None)", Strip(strings.TrimRightFunc)),
		Def("split(sep=None, maxsplit=-1)", split),
		Def("splitlines(keepends=False)", splitLines),
		Def("startswith(affix, start=None, end=None)", hasAffix(strings.HasPrefix)),
		Def("strip(chars=None)", Strip(strings.TrimFunc)),
		Def("swapcase()", recase(swapCase)),
		Def("title()", recase(title)),
		Def("translate(table)", translate),
		Def("upper()", recase(Upper)),
		Def("zfill(width)", zeroFill),
	}
}

// IsSpace reports whether Python takes r for a blank.
func IsSpace(r rune) bool { return unicode.IsSpace(r) || (r >= 0x1c && r <= 0x1f) }

func recase(change func(string) string) func(*Call) value.Value {
	return func(c *Call) value.Value { return value.String(change(c.SelfText())) }
}

func every(holds func(rune) bool, ifEmpty bool) func(*Call) value.Value {
	return func(c *Call) value.Value {
		text := c.SelfText()
		return value.Bool((text != "" || ifEmpty) && strings.TrimLeftFunc(text, holds) == "")
	}
}

func isIdentifier(c *Call) value.Value {
	first, _ := utf8.DecodeRuneInString(c.SelfText())
	rest := strings.TrimLeftFunc(c.SelfText(), func(r rune) bool { return r == '_' || unicode.In(r, unicode.L, unicode.Nd, unicode.M) })
	return value.Bool(rest == "" && (first == '_' || unicode.IsLetter(first)))
}

// Encode gives the text back, since text and bytes are one type here and both are UTF-8.
func Encode(c *Call) value.Value {
	text, encoding := c.SelfText(), "utf8"
	if c.Has("encoding") {
		encoding = strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(c.TextArg("encoding")))
	}
	isASCII := !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
	if encoding != "utf8" && (!isASCII || !slices.Contains([]string{"ascii", "latin1", "iso88591"}, encoding)) {
		panic(Failf("%s supports only the encoding utf-8", c.Name))
	}
	return c.Self
}

func fillCharacter(c *Call) string {
	fill := c.TextArg("fillchar")
	if utf8.RuneCountInString(fill) != 1 {
		panic(Failf("%s needs exactly one character to fill with", c.Name))
	}
	return fill
}

// Center is text.center(width, fill).
func (rt *Runtime) Center(text string, width int, fill string) string {
	missing := max(width-utf8.RuneCountInString(text), 0)
	left := missing/2 + (missing & width & 1)
	return rt.Repeat(fill, int64(left)) + text + rt.Repeat(fill, int64(missing-left))
}

func justify(align string) func(*Call) value.Value {
	return func(c *Call) value.Value {
		return value.String(c.pad("", c.SelfText(), spec{fill: fillCharacter(c), align: align, width: c.Int("width")}))
	}
}

func zeroFill(c *Call) value.Value {
	sign, digits := "", c.SelfText()
	if strings.HasPrefix(digits, "-") || strings.HasPrefix(digits, "+") {
		sign, digits = digits[:1], digits[1:]
	}
	return value.String(c.pad(sign, digits, spec{fill: "0", align: "=", width: c.Int("width")}))
}

func expandTabs(c *Call) value.Value {
	size, column := c.Int("tabsize"), 0
	return value.String(c.MapRunes(c.SelfText(), func(r rune) (string, bool) {
		switch column++; {
		case r == '\n' || r == '\r':
			column = 0
		case r == '\t' && size > 0:
			gap := size - (column-1)%size
			column = 0
			return c.Repeat(" ", int64(gap)), true
		}
		return "", r == '\t'
	}))
}

// window returns the part of the subject between the arguments start and end, and where it starts.
func window(c *Call) (text string, from int, exists bool) {
	text = c.SelfText()
	if !c.Has("start") && !c.Has("end") {
		return text, 0, true
	}
	length := utf8.RuneCountInString(text)
	from, to := sliceRange(c.Arg("start"), c.Arg("end"), 1, length)
	return Substring(text, from, to), from, from <= to && sliceBound(c.Arg("start"), 0) <= length
}

func countText(c *Call) value.Value {
	if text, _, exists := window(c); exists {
		return value.Int(strings.Count(text, c.TextArg("sub")))
	}
	return value.Int(0)
}

func find(search func(text, sub string) int, must bool) func(*Call) value.Value {
	return func(c *Call) value.Value {
		text, from, exists := window(c)
		if i := search(text, c.TextArg("sub")); i >= 0 && exists {
			return value.Int(from + utf8.RuneCountInString(text[:i]))
		}
		if must {
			panic(Failf("the text given to %s was not found; test for it with `in` first", c.Name))
		}
		return value.Int(-1)
	}
}

func hasAffix(has func(text, affix string) bool) func(*Call) value.Value {
	return func(c *Call) value.Value {
		text, _, exists := window(c)
		choices := []value.Value{c.Arg("affix")}
		if IsSequence(choices[0], Tuple) {
			choices = c.Items(choices[0])
		}
		return value.Bool(slices.ContainsFunc(choices, func(choice value.Value) bool {
			affix, ok := AsText(choice)
			if !ok {
				panic(Mismatch("the argument of "+c.Name, "text or a tuple of texts", choice))
			}
			return exists && has(text, affix)
		}))
	}
}

func joinTexts(c *Call) value.Value {
	items := c.Items(c.Arg("items"))
	if i := slices.IndexFunc(items, func(item value.Value) bool { return !IsText(item) }); i >= 0 {
		Need(items[i])
		panic(Failf("the join method takes only texts, but item %d is %s; the join filter takes anything", i, items[i].TypeName()))
	}
	return value.String(c.Join(c.SelfText(), items))
}

func replaceText(c *Call) value.Value {
	return value.String(c.Replace(c.SelfText(), c.TextArg("old"), c.TextArg("new"), c.Int("count")))
}

// Strip returns a builtin that trims the characters in the argument chars, or else blanks.
func Strip(trim func(string, func(rune) bool) string) func(*Call) value.Value {
	return func(c *Call) value.Value {
		unwanted := IsSpace
		if c.Has("chars") {
			chars := c.TextArg("chars")
			unwanted = func(r rune) bool { c.Tick(); return strings.ContainsRune(chars, r) }
		}
		return value.String(trim(c.Str(c.Self), unwanted))
	}
}

func makeTranslation(c *Call) value.Value {
	table := c.Dict()
	code := func(v value.Value) value.Value {
		r, _ := utf8.DecodeRuneInString(character(v))
		return value.Int(r)
	}
	if m, ok := c.Arg("x").(*value.Map); ok {
		for _, e := range m.View() {
			c.SetItem(table, code(e.Key), e.Value)
		}
		return table
	}
	from := c.Items(value.String(c.TextArg("x")))
	for i, to := range c.Unpack(value.String(c.TextArg("y")), len(from)) {
		c.SetItem(table, code(from[i]), code(to))
	}
	for _, dropped := range c.Items(c.Arg("z")) {
		c.SetItem(table, code(dropped), value.None{})
	}
	return table
}

func translate(c *Call) value.Value {
	return value.String(c.MapRunes(c.SelfText(), func(r rune) (string, bool) {
		switch to := c.Item(c.Arg("table"), value.Int(r)); {
		case IsUndefined(to), IsNone(to):
			return "", IsNone(to)
		case IsText(to):
			return c.Str(to), true
		default:
			return character(to), true
		}
	}))
}
