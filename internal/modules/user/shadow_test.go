package user

import (
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/internal/testenv"
)

func TestHashesAreThoseOfOpenSSL(t *testing.T) {
	openssl := testenv.NeedTool(t, "openssl")
	rapid.Check(t, func(t *rapid.T) {
		password := rapid.StringMatching(`[ -~é]{1,8}(x{60,130})?`).Draw(t, "password")
		setting := rapid.StringMatching(`rounds=100[01]\$[a-zA-Z0-9./]{1,20}`).Draw(t, "setting")
		command := exec.Command(openssl, "passwd", "-6", "-salt", setting, "-stdin")
		command.Stdin = strings.NewReader(password + "\n")
		want, err := command.Output()
		if got := crypt(password, setting); err != nil || got+"\n" != string(want) {
			t.Fatalf("got %s, want %s (%v)", got, want, err)
		}
	})
}

func TestPasswordsAndLocksSettle(t *testing.T) {
	hashed := crypt("word", "salt")
	for _, c := range []struct {
		secrets
		current, want string
	}{
		{secrets{Password: "new"}, "old", "new"},
		{secrets{Password: "new", Enforce: new(false)}, "old", "old"},
		{secrets{Password: "new", Enforce: new(false)}, "!", "new"},
		{secrets{Password: "word", Hash: true}, hashed, hashed},
		{secrets{Password: "word", Hash: true, Lock: new(true)}, "!" + hashed, "!" + hashed},
		{secrets{Lock: new(false)}, "!old", "old"},
		{secrets{Lock: new(false)}, "!", "!"},
		{secrets{Empty: true}, "old", ""},
	} {
		if got := c.wantedHash(c.current); got != c.want {
			t.Errorf("%+v over %q: got %q, want %q", c.secrets, c.current, got, c.want)
		}
	}
}
