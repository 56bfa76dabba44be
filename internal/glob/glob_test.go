package glob

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMatchesAsFnmatchDoes(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		want          bool
	}{
		{"salt/*/created", "salt/cloud/web1/created", true},
		{"web?", "webé", true},
		{"Web*", "web1", false},
		{"web[1-3]", "web2", true},
		{"web[!1-3]", "web2", false},
		{"web[^1]", "web1", true},
		{"web[^1]", "web2", false},
		{"[]]", "]", true},
		{"[!]]", "]", false},
		{"[a-]", "-", true},
		{"[z-a]", "m", false},
		{"web[", "web[", true},
		{"[]", "[]", true},
		{"{a,b}", "a", false},
		{`a\*`, `a\b`, true},
		{"", "", true},
		{"**", "", true},
		{strings.Repeat("*a", 100) + "b", strings.Repeat("a", 250), false},
	} {
		if got := Match(c.pattern, c.text); got != c.want {
			t.Errorf("Match(%q, %q) = %v", c.pattern, c.text, got)
		}
	}
}

func TestAgreesWithTheSameRegularExpression(t *testing.T) {
	translate := strings.NewReplacer("*", ".*", "?", ".", "[!", "[^")
	rapid.Check(t, func(t *rapid.T) {
		pattern := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"a", "b", "/", "*", "?", "[ab]", "[!a]", "[a-c]"})).Draw(t, "pattern"), "")
		text := rapid.StringMatching(`[abc/]{0,6}`).Draw(t, "text")
		if want := regexp.MustCompile("^" + translate.Replace(pattern) + "$").MatchString(text); Match(pattern, text) != want {
			t.Fatalf("want %v", want)
		}
	})
}

func FuzzMatch(f *testing.F) {
	f.Add("web[!1-", "web2")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		if Match(pattern, text) && !Match(pattern+"*", text+"x") {
			t.Fatalf("%q matches %q, but not with more behind both", pattern, text)
		}
	})
}
