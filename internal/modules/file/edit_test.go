package file

import (
	"errors"
	"flag"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/internal/textfile"
	"github.com/natron-fleet/natron/value"
)

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

func TestEditsGiveTheSameResultWithCRLFAndAMark(t *testing.T) {
	for _, c := range [][4]string{
		{"replace", `pattern: '^port .*$', repl: port 2, backup: false`, "port 1\nx\n", "port 2\nx\n"},
		{"replace", `pattern: ^b, repl: 'c:\d', backslash_literal: true, prepend_if_not_found: true, backup: false`, "a\n", "c:\\d\na\n"},
		{"line", `mode: ensure, content: b, after: a`, "  a\nc\n", "  a\n  b\nc\n"},
		{"line", `mode: ensure, content: b, after: a, before: c`, "a\nx\nc\n", "a\nb\nc\n"},
		{"line", `mode: insert, content: b, location: end`, "x\na", "x\na\nb\n"},
		{"line", `mode: delete, match: ^a`, "a1\nb\na2\n", "b\n"},
		{"line", `mode: replace, match: ^a=, content: a=2`, "a=1\nb", "a=2\nb"},
		{"append", `text: [a  b, c]`, "a b\nx", "a b\nx\nc\n"},
		{"prepend", `text: [a, b], header: true`, "b\na\n", "a\nb\nb\na\n"},
		{"comment", `regex: a$, char: ";", backup: false`, "a\n;a\nab\n", ";a\n;a\nab\n"},
		{"uncomment", `regex: ^a, backup: false`, "# a\n#b\n", " a\n#b\n"},
		{"blockreplace", `marker_start: "#<", marker_end: "#>", content: new, backup: false`, "#< mine\nold\n#> end\n", "#< mine\nnew\n#> end\n"},
		{"blockreplace", `marker_start: "#<", marker_end: "#>", content: new, insert_after_match: ^a, backup: false`, "a\nb\n", "a\n#<\nnew\n#>\nb\n"},
		{"keyvalue", `key_values: {Port: 2, New: x}, separator: " ", uncomment: "# ", append_if_not_found: true`, "# Port 1\nPorts 5\nPort\t3\n", "Port 2\nPorts 5\nNew x\n"},
		{"keyvalue", `key: a, value: 2, key_ignore_case: true, count: -1`, "A = 1\na=2\n", "A=2\na=2\n"},
	} {
		for _, form := range []func(string) string{
			func(text string) string { return text },
			func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		} {
			s := newScene(t, files{"f": form(c[2])}, nil)
			s.converge("file."+c[0], "{name: $R/f, "+c[1]+"}")
			if got := s.listing(false); got != "f="+form(c[3]) {
				t.Errorf("%s %s on %q: got %q", c[0], c[1], form(c[2]), got)
			}
		}
	}
}

func TestASecondRunOfAnEditChangesNothing(t *testing.T) {
	line := rapid.SampledFrom([]string{"a", "b", "  a", "ab", "a=1", "a = 2", "#a", "# a=1", "##b", "", "x(", "<", ">", "b c"})
	word := rapid.SampledFrom([]string{"a", "b", "ab", "a=1", "c", "x(", "b  c", "  a"})
	expression := rapid.SampledFrom([]string{"a", "^a", "b$", "^a=.*", ".*b", "^c", `\s*a`})
	text := rapid.OneOf(word, rapid.Just("b\nc"), rapid.Just("c\n"))
	choice := func(options ...string) *rapid.Generator[string] { return rapid.SampledFrom(options) }
	either, maybe := choice("true", "false"), rapid.OneOf(expression, rapid.Just(""))
	for function, arguments := range map[string]map[string]*rapid.Generator[string]{
		"line":         {"mode": choice("ensure", "insert", "replace", "delete"), "content": text, "match": maybe, "before": maybe, "after": maybe, "location": choice("", "start", "end"), "indent": either},
		"append":       {"text": text, "ignore_whitespace": either},
		"prepend":      {"text": text, "header": either},
		"comment":      {"regex": expression},
		"uncomment":    {"regex": expression},
		"replace":      {"pattern": choice("^a=.*$", "^#? *a *=.*"), "repl": choice("a=1", "a=3", "c"), "append_if_not_found": either},
		"blockreplace": {"marker_start": choice("<"), "marker_end": choice(">"), "content": text, "append_if_not_found": either, "append_newline": either},
		"keyvalue":     {"key": choice("a", "b"), "value": choice("1", "c"), "separator": choice("=", " "), "count": choice("-1", "0", "1", "2"), "uncomment": choice("", "# "), "append_if_not_found": either},
	} {
		t.Run(function, func(t *testing.T) {
			s := newScene(t, nil, nil)
			state, err := s.host.Table.State("file." + function)
			s.must(err)
			rapid.Check(t, func(r *rapid.T) {
				content := strings.TrimSuffix(textfile.Join(rapid.SliceOfN(line, 0, 6).Draw(r, "lines")), choice("", "\n").Draw(r, "cut"))
				s.must(os.WriteFile(s.root+"/f", []byte(content), 0o644))
				drawn := value.NewMap()
				drawn.Set("name", value.String(s.root+"/f"))
				drawn.Set("backup", value.Bool(false))
				for _, name := range state.Parameters() {
					if generator := arguments[name]; generator != nil {
						drawn.Set(name, value.String(generator.Draw(r, name)))
					}
				}
				_, firstErr := state.Apply(t.Context(), s.host, drawn)
				first := s.listing(false)
				if firstErr != nil && first != "f="+content {
					r.Fatalf("failed with %v, and left %q", firstErr, first)
				}
				second, err := state.Apply(t.Context(), s.host, drawn)
				if second.Changes.Len() > 0 || s.listing(false) != first || firstErr == nil && err != nil {
					r.Fatalf("%q became %q and then %q, %v", content, first, s.listing(false), err)
				}
			})
		})
	}
}
