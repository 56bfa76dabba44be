package bus

import (
	"strings"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"pgregory.net/rapid"
)

// serverMatches is what a plain subscriber gets.
func serverMatches(pattern Pattern, tag string) bool {
	return natsserver.SubjectsCollide(pattern.Subject(), Topic(strings.Split(tag, "/")).Subject())
}

func TestPatternMatchesTheTagsThatItsSubjectDoes(t *testing.T) {
	segments := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "a.b", "*", ""}), 1, 4)
	rapid.Check(t, func(t *rapid.T) {
		pattern, tag := Pattern(strings.Join(segments.Draw(t, "pattern"), "/")), strings.Join(segments.Draw(t, "tag"), "/")
		if pattern.Match(tag) != serverMatches(pattern, tag) {
			t.Fatalf("%q on %q: %v, unlike the subject %s", pattern, tag, pattern.Match(tag), pattern.Subject())
		}
	})
}

func TestPatternWithPartOfASegmentIsRefused(t *testing.T) {
	for _, pattern := range []Pattern{"", "salt/cloud/web*/created", "salt/>", "salt.cloud.*", "salt//x", "salt/", "salt/**", "a/?", "a/ b", "a\n"} {
		if pattern.Check() == nil {
			t.Errorf("%q was accepted", pattern)
		}
	}
}

func FuzzPattern(f *testing.F) {
	f.Add("salt/cloud/*/created", "salt/cloud/web1.example.com/created")
	f.Add("salt/*", "salt")
	f.Add("*", "")
	f.Fuzz(func(t *testing.T, text, tag string) {
		if pattern := Pattern(text); pattern.Check() == nil && pattern.Match(tag) != serverMatches(pattern, tag) {
			t.Fatalf("%q on %q differs from the subject %s", pattern, tag, pattern.Subject())
		}
	})
}
