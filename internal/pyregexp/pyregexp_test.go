package pyregexp_test

import (
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/internal/pyregexp"
)

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

func compile(t interface{ Fatalf(string, ...any) }, pattern string, flags pyregexp.Flags) *pyregexp.Regexp {
	re, err := pyregexp.Compile(pattern, flags)
	if err != nil {
		t.Fatalf("%s: %v", pattern, err)
	}
	return re
}

func TestSubstitutionsAreThoseOfPython(t *testing.T) {
	for _, c := range []struct {
		pattern                 string
		flags                   pyregexp.Flags
		replacement, text, want string
	}{
		{`(?P<a>.)(.)(?P=a)`, 0, `\2\g<a>\g<1>0`, "xyx", "yxx0"},
		{`a\Z`, 0, "-", "a\n", "a\n"},
		{`a$`, 0, "-", "a\n", "-\n"},
		{`^#\s*(?!keep)`, pyregexp.Multiline, "", "# a\n#keep", "a\n#keep"},
		{`(?<=é)b{,2}`, 0, "$1", "ébbb", "é$1b"},
		{`x*`, 0, "-", "axb", "-a--b-"},
		{`|a`, 0, "-", "a", "---"},
		{`(a)|b`, 0, `[\1]`, "ab", "[a][]"},
		{`[+-[x]]`, 0, "_", "A] x]", "_ _"},
		{`[][]|{|a{x}`, 0, "_", "[]{a{x}", "____"},
		{`a*+a`, 0, "_", "aaa", "aaa"},
		{`\w+\b`, pyregexp.ASCII, "_", "aé", "_é"},
		{`\w+`, 0, "_", "aé", "_"},
		{"a [ ]b # note\n\\ c", pyregexp.Verbose, "_", "a b c", "_"},
		{`(?is)A.(?-i:b)`, 0, "_", "a\nb a\nB", "_ a\nB"},
		{`(<)?a(?(1)>)`, 0, "_", "<a> <a", "_ <_"},
		{`\101\x42\_`, 0, `\t\\\.\0`, "AB_", "\t\\\\.\x00"},
		{`b`, 0, "c", "\xffb\xfeé", "\xffc\xfeé"},
	} {
		if got, _, err := compile(t, c.pattern, c.flags).Sub(c.replacement, c.text, 0); got != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", c.pattern, got, err, c.want)
		}
	}
}

func TestMatchIsAnchoredAtTheStartOnly(t *testing.T) {
	re := compile(t, `b|bc`, pyregexp.Multiline)
	var got []string
	for _, find := range []func(string) (*pyregexp.Match, error){re.Search, re.Match, re.FullMatch} {
		for _, text := range []string{"bc", "bd", "é\nb"} {
			if m, _ := find(text); m == nil {
				got = append(got, "none")
			} else {
				got = append(got, fmt.Sprint(m.Span(0)))
			}
		}
	}
	if want := []string{"0 1", "0 1", "3 4", "0 1", "0 1", "none", "0 2", "none", "none"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSubStopsAtItsCount(t *testing.T) {
	if text, count, err := compile(t, `a`, pyregexp.IgnoreCase).Sub("b", "Aaa", 2); text != "bba" || count != 2 || err != nil {
		t.Errorf("got %s, %d, %v", text, count, err)
	}
}

func TestWhatPythonRefusesIsRefused(t *testing.T) {
	for _, pattern := range []string{`(`, `)`, `[a`, `*a`, `a**`, `\`, `\e`, `\z`, `\p{L}`, `(?<n>a)`, `\1`, `(?P=n)`, `[z-a]`, `[\w-a]`, `a{2,1}`, `(?P<n>a)(?P<n>b)`} {
		if _, err := pyregexp.Compile(pattern, 0); err == nil {
			t.Errorf("%s compiled", pattern)
		}
	}
	for _, replacement := range []string{`\2`, `\g<n>`, `\g<1`, `\q`, `\`} {
		if _, _, err := compile(t, `(a)`, 0).Sub(replacement, "a", 0); err == nil {
			t.Errorf("%s was accepted", replacement)
		}
	}
}

func TestRunawayMatchesEndWithoutQuotingTheText(t *testing.T) {
	t.Parallel()
	_, err := compile(t, `^(a|aa)+\1$`, 0).Search(strings.Repeat("a", 200) + "hunter2")
	if !errors.Is(err, pyregexp.ErrLimit) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestOversizedResultsAreRefused(t *testing.T) {
	if _, _, err := compile(t, `a`, 0).Sub(strings.Repeat("b", 1<<20), strings.Repeat("a", 100), 0); !errors.Is(err, pyregexp.ErrLimit) {
		t.Errorf("got %v", err)
	}
}

func TestEscapedTextMatchesItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("()[]{}?*+-|^$\\.# \na1,")))).Draw(t, "text")
		if m, err := compile(t, pyregexp.Escape(text), pyregexp.Verbose).FullMatch(text); m == nil {
			t.Fatalf("no match: %v", err)
		}
	})
}

func TestSearchAgreesWithGoWhereTheDialectsDo(t *testing.T) {
	item := rapid.StringMatching(`(a|é|\.|\[\^a\]|\[a-c\]|\(a\|bé\))(\*|\+|\?|\*\?|\{1,2\})?`)
	rapid.Check(t, func(t *rapid.T) {
		pattern := strings.Join(rapid.SliceOfN(item, 1, 4).Draw(t, "items"), "")
		text := rapid.StringOfN(rapid.RuneFrom([]rune("abé\n")), 0, 12, -1).Draw(t, "text")
		var got []int
		if m, _ := compile(t, pattern, 0).Search(text); m != nil {
			start, end := m.Span(0)
			got = []int{start, end}
		}
		if want := regexp.MustCompile(pattern).FindStringIndex(text); !slices.Equal(got, want) {
			t.Fatalf("%s: got %v, want %v", pattern, got, want)
		}
	})
}

func FuzzSub(f *testing.F) {
	f.Add(`(?P<a>[^\s\]-]+)(?i:b{1,2}?)(?=c)|\b(?(1)x)`, `\g<a>\1\n`, "aBc \xff", uint16(pyregexp.Multiline))
	f.Fuzz(func(t *testing.T, pattern, replacement, text string, flags uint16) {
		re, err := pyregexp.Compile(pattern, pyregexp.Flags(flags))
		if err != nil || len(text) > 16 { // a longer text can take the whole time limit
			return
		}
		_, _, _ = re.Sub(replacement, text, 0)
		if same, _, err := re.Sub(`\g<0>`, text, 0); err == nil && same != text {
			t.Fatalf("replacing each match with itself gave %q", same)
		}
	})
}
