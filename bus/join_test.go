package bus

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestJoinTokenSurvivesEditorsAndNoTypo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var token JoinToken
		copy(token.Secret[:], rapid.SliceOf(rapid.Byte()).Draw(t, "secret"))
		token.CA = FingerprintOf(rapid.String().Draw(t, "CA"))
		text := token.Text()
		if back, err := ParseJoinToken("\ufeff " + text + " \r\n"); back != token || err != nil {
			t.Fatalf("%s came back as %v, %v", text, back, err)
		}
		at := rapid.IntRange(0, len(text)-1).Draw(t, "at")
		for _, damaged := range []string{text[:at], text[:at] + rapid.StringMatching(`[\w-]?`).Draw(t, "typo") + text[at+1:]} {
			if _, err := ParseJoinToken(damaged); damaged != text && (err == nil || strings.Contains(err.Error(), text[len(text)-20:])) {
				t.Fatalf("%s: %v", damaged, err)
			}
		}
	})
}

func FuzzParseJoinToken(f *testing.F) {
	for _, seed := range []string{JoinToken{}.Text(), JoinTokenPrefix, JoinTokenPrefix + "AAAA", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if token, err := ParseJoinToken(text); err == nil && !strings.Contains(text, token.Text()) {
			t.Fatalf("%q was read as %s", text, token.Text())
		}
	})
}
