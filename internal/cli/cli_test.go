package cli

import (
	"bytes"
	"testing"
	"time"

	"github.com/natron-fleet/natron/internal/version"
)

func TestACredentialsAddressGetsThePortOfAMasterOrOfACluster(t *testing.T) {
	for _, c := range []struct{ address, advertised, want string }{
		{"relay.test", "one.test:5222", "relay.test:5222"},
		{"relay.test", "one.test:5222,two.test:5223,three.test:5224", "relay.test:5222"},
		{"relay.test:443", "one.test:5222,two.test:5223", "relay.test:443"},
	} {
		if got, err := withUsualPort(c.address, c.advertised); got != c.want || err != nil {
			t.Errorf("%s beside %s: %s, %v", c.address, c.advertised, got, err)
		}
	}
}

func TestLengthsOfTimeMayBeInDays(t *testing.T) {
	for text, want := range map[string]time.Duration{"90s": 90 * time.Second, "7d": 168 * time.Hour, "36500d": 876_000 * time.Hour, "7": 0, "d": 0, "-1d": 0, "999999d": 0} {
		if got := parseAge(text); got != want {
			t.Errorf("%q is %v, want %v", text, got, want)
		}
	}
}

func TestEveryCommandTellsTheVersionWithoutAMaster(t *testing.T) {
	for _, argv := range [][]string{{"natron", "--version"}, {"natron", "access", "list", "--version"}, {"salt", "--version"}, {"salt-cloud", "--version"}} {
		var out bytes.Buffer
		if code := Main(t.Context(), append(argv, "-c", t.TempDir()), Streams{Out: &out, Err: &out}); code != 0 || out.String() != "natron "+version.String()+"\n" {
			t.Errorf("%v exited with %d: %q", argv, code, &out)
		}
	}
}
