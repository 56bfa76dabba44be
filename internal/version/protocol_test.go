package version

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestBothEndsAgreeOnWhetherTheyCanTalkAndAMismatchNamesAll(t *testing.T) {
	draw := func(r *rapid.T, version string) Build {
		oldest := rapid.Int32Range(1, 4).Draw(r, "oldest")
		return Build{Version: version, Oldest: oldest, Protocol: rapid.Int32Range(oldest, 5).Draw(r, "protocol")}
	}
	rapid.Check(t, func(r *rapid.T) {
		minion, master := draw(r, "v1 of the minion"), draw(r, "v2 of the master")
		if Parse(minion.Encode()) != minion {
			r.Fatalf("%+v is read back as %+v", minion, Parse(minion.Encode()))
		}
		err := CheckMinion("web1", minion, master)
		if overlap := max(minion.Oldest, master.Oldest) <= min(minion.Protocol, master.Protocol); (err == nil) != overlap {
			r.Fatalf("got %v", err)
		} else if overlap {
			return
		}
		age := map[bool]string{true: "too old", false: "too new"}[minion.Protocol < master.Protocol]
		for _, part := range []string{"web1", minion.Version, master.Version, age} {
			if !strings.Contains(err.Error(), part) {
				r.Fatalf("%q lacks %q", err, part)
			}
		}
	})
}

func TestEndThatSendsNoProtocolSpeaksTheFirstAndStillWorks(t *testing.T) {
	for _, silent := range []Build{Parse(""), Peer("v0.1.0", 0, 0)} {
		if silent.Protocol != 1 || !silent.WorksWith(Own()) {
			t.Errorf("got %+v", silent)
		}
	}
}

func TestVersionsAreOrderedByTheirNumbersOrNotAtAll(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want int
	}{
		{"v1.9.0", "v1.10.0", -1}, {"v1.2.3-4-gabc1234", "v1.2.3", 1}, {"v1.2.3-dirty", "v1.2.3", 0}, {"209ec62", "v1.0.0", 0},
	} {
		if got := Compare(c.a, c.b); got != c.want {
			t.Errorf("%s and %s: got %d", c.a, c.b, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("1-2 v1.0.0")
	f.Fuzz(func(t *testing.T, line string) {
		if build := Parse(line); build.Protocol < 1 || Parse(build.Encode()) != build {
			t.Errorf("got %+v", build)
		}
	})
}
