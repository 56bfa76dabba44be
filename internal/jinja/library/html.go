package library

import (
	"html"
	"net/url"
	"strings"

	"github.com/natron-fleet/natron/internal/jinja/python"
	"github.com/natron-fleet/natron/internal/pyregexp"
	"github.com/natron-fleet/natron/value"
)

func htmlFilters() rows {
	return rows{
		def("escape|e()", func(c *call) value.Value { return c.Escape(c.Self) }),
		def("forceescape()", func(c *call) value.Value { return c.Escape(value.String(c.Str(c.Self))) }),
		def("safe()", func(c *call) value.Value { return c.Account(python.Markup(c.Str(c.Self))) }),
		def("striptags()", stripTags),
		def("urlencode()", encodeURL),
		def("urlize(trim_url_limit=None, nofollow=False, target=None, rel=None, extra_schemes=None)", linkURLs),
		def("xmlattr(autospace=True)", xmlAttributes),
	}
}

func stripTags(c *call) value.Value {
	text := substitute(c, compile(c, `<!--.*?-->|<.*?>`, pyregexp.DotAll), "", c.Str(c.Self))
	return value.String(html.UnescapeString(strings.TrimSpace(substitute(c, compile(c, `\s+`, 0), " ", text))))
}

func encodeURL(c *call) value.Value {
	escape := func(v value.Value) string {
		text := c.Str(v)
		c.Afford(python.Times(len(text), 3))
		return url.QueryEscape(text)
	}
	if python.IsText(c.Self) || !python.IsIterable(c.Self) {
		return value.String(strings.NewReplacer("+", "%20", "%2F", "/").Replace(escape(c.Self)))
	}
	items := c.SelfItems()
	if m, ok := c.Self.(*value.Map); ok {
		items = c.Pairs(m)
	}
	return value.String(c.Join("&", mapped(c, items, func(item value.Value) value.Value {
		pair := c.Unpack(item, 2)
		return c.Text(escape(pair[0]) + "=" + escape(pair[1]))
	})))
}

func xmlAttributes(c *call) value.Value {
	out := c.Builder()
	for _, e := range c.SelfDict().View() {
		if !python.IsNone(e.Value) && !python.IsUndefined(e.Value) {
			out.Add(" ", xmlName(c, e.Key), `="`, string(c.Escape(e.Value)), `"`)
		}
	}
	if c.Flag("autospace") {
		return out.Value()
	}
	return value.String(strings.TrimPrefix(out.String(), " "))
}

const (
	webAddress = `(?i)(?:(?:https?://|www\.)(?:[\w%-]+\.)*(?:[a-z]{2,63}|xn--[\w%]{2,59})` +
		`|(?:[\w%-]{2,63}\.)+(?:com|net|int|edu|gov|org|info|mil)` +
		`|https?://(?:\d{1,3}(?:\.\d{1,3}){3}|\[[\da-f:]+\]))(?::\d{1,5})?(?:[/?#]\S*)?`
	mailAddress   = `\S+@\w[\w.-]*\.\w+`
	punctuatedURL = `((?:[(<]|&lt;)*)(\S+?)((?:[)>.,]|&gt;)*)(?=\s|\Z)`
)

func linkURLs(c *call) value.Value {
	text, out, done := string(c.Escape(c.Self)), c.Builder(), 0
	checkPattern(compile(c, punctuatedURL, 0).Each(text, func(m *pyregexp.Match) bool {
		start, end := m.Span(2)
		_, wordEnd := m.Span(0)
		for end < wordEnd && text[end] == ')' && strings.Count(text[start:end], "(") > strings.Count(text[start:end], ")") {
			c.Tick()
			end++
		}
		out.Add(text[done:start], link(c, text[start:end]))
		done = end
		return true
	}))
	out.Add(text[done:])
	return out.Value()
}

func link(c *call, word string) string {
	fits := func(pattern, text string) bool { return found(compile(c, pattern, 0).FullMatch(text)) != nil }
	if fits(webAddress, word) {
		target, label := word, word
		if !strings.HasPrefix(word, "http://") && !strings.HasPrefix(word, "https://") {
			target = "https://" + word
		}
		if c.Has("trim_url_limit") && width(word) > c.Int("trim_url_limit") {
			label = python.Substring(word, 0, c.Int("trim_url_limit")) + "..."
		}
		return `<a href="` + target + `"` + linkAttributes(c) + ">" + label + "</a>"
	}
	if address, explicit := strings.CutPrefix(word, "mailto:"); fits(mailAddress, address) && (explicit || !strings.Contains(word, ":")) {
		return `<a href="mailto:` + address + `">` + address + "</a>"
	}
	if c.Has("extra_schemes") {
		for _, scheme := range c.Items(c.Arg("extra_schemes")) {
			if rest, ok := strings.CutPrefix(word, c.Str(scheme)); ok && rest != "" {
				return `<a href="` + word + `"` + linkAttributes(c) + ">" + word + "</a>"
			}
		}
	}
	return word
}

func linkAttributes(c *call) string {
	relations := []value.Value{value.String("noopener")}
	if c.Flag("nofollow") {
		relations = append(relations, value.String("nofollow"))
	}
	if c.Flag("rel") {
		for relation := range strings.FieldsSeq(c.TextArg("rel")) {
			relations = c.Append(relations, value.String(relation))
		}
	}
	attributes := ` rel="` + string(c.Escape(value.String(c.Join(" ", c.Sorted(c.Members(relations).Items, nil, false))))) + `"`
	if c.Flag("target") {
		attributes += ` target="` + string(c.Escape(c.Arg("target"))) + `"`
	}
	return attributes
}
