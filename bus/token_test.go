package bus

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAnyTextBecomesOneTokenAndComesBack(t *testing.T) {
	safe := regexp.MustCompile(`^[A-Za-z0-9_=-]+$`)
	rapid.Check(t, func(t *rapid.T) {
		text := string(rapid.SliceOf(rapid.Byte()).Draw(t, "text"))
		token := Escape(text)
		if back, err := Unescape(token); !safe.MatchString(token) || back != text || err != nil {
			t.Fatalf("%q became %q and then %q, %v", text, token, back, err)
		}
	})
}

func TestNameWithDotsKeepsItsTagAndHasOneToken(t *testing.T) {
	topic := CloudTopic("web1.example.com", "created")
	if topic.Tag() != "salt/cloud/web1.example.com/created" || topic.Subject() != "salt.cloud.web1=2Eexample=2Ecom.created" {
		t.Errorf("tag %s, subject %s", topic.Tag(), topic.Subject())
	}
}

func FuzzUnescape(f *testing.F) {
	for _, seed := range []string{"web1=2Ecom", "=", "=2e", "=41", "a=", "=ZZ", "a.b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, token string) {
		if text, err := Unescape(token); err == nil && Escape(text) != token {
			t.Fatalf("%q and %q both stand for %q", token, Escape(text), text)
		}
		if minion, _, err := ParseUp("up." + token); err == nil && !strings.HasPrefix(token, Escape(minion.ID)+".") {
			t.Fatalf("%q was taken to come from %q", token, minion.ID)
		}
	})
}
