package pkg

import (
	"os/exec"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/natron-fleet/natron/internal/testenv"
)

func versions() *rapid.Generator[string] {
	return rapid.StringMatching(`([01]:)?[012][019aZ.+~]{0,4}(-[01a.+~]{1,3})?`)
}

func TestDebianVersionsAreOrderedAsDpkgDoes(t *testing.T) {
	dpkg := testenv.NeedTool(t, "dpkg")
	rapid.Check(t, func(t *rapid.T) {
		a, b := versions().Draw(t, "a"), versions().Draw(t, "b")
		relation := []string{"lt", "eq", "gt"}[compareDeb(a, b)+1]
		if output, err := exec.Command(dpkg, "--compare-versions", a, relation, b).CombinedOutput(); err != nil {
			t.Fatalf("dpkg denies that %s %s %s: %s", a, relation, b, output)
		}
	})
}

func TestRPMVersionsAreInOrder(t *testing.T) {
	ordered := []string{"1.0~rc1", "1.0", "1.0^git1", "1.0a", "1.0.1-1.el9", "1.0.1-2", "1.0.1-10", "1.10", "1.99999999999999999999", "1:0.1"}
	for i, a := range ordered {
		for _, b := range ordered[i+1:] {
			if compareRPM(a, b) != -1 || compareRPM(b, a) != 1 {
				t.Errorf("%s should come before %s", a, b)
			}
		}
	}
	if compareRPM("1.01_a", "0:1.1.a-7") != 0 {
		t.Error("separators, leading zeros and a missing release should not count")
	}
}

func TestWantedVersionsPickWhatFits(t *testing.T) {
	s, offered := &system{manager: apt{}}, []string{"1.0-1", "1.5-1", "1.10-1", "2:1.2-1"}
	for wanted, want := range map[string][]string{
		"1.5-1":        {"1.5-1"},
		"1.1*":         {"1.10-1"},
		">= 1.2, <1.6": {"1.5-1", "2:1.2-1"},
		">=1:1":        {"2:1.2-1"},
		"!=1.?-1":      {"1.10-1"},
	} {
		conditions, err := parseConditions(wanted)
		if got := s.fitting(target{conditions: conditions}, offered); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v", wanted, got, err)
		}
	}
	for _, wrong := range []string{"=>1", ">=", "1,"} {
		if _, err := parseConditions(wrong); err == nil {
			t.Errorf("%s was accepted", wrong)
		}
	}
}

const dpkgSample = `Package: libc6
Status: hold ok installed
Architecture: i386
Version: 2.36-9
Description: a field that goes on
 Version: 0

Package: dpkg
Status: install ok triggers-pending
Architecture: amd64
Provides: packer (= 1), other
Version: 1.21

Package: gone
Status: deinstall ok config-files
Architecture: all
Version: 1

Package: stuck
Status: install ok half-configured
Architecture: amd64
Version: 2
`

func TestDpkgsDatabaseTellsInstalledFromRemovedAndBroken(t *testing.T) {
	have := parseDpkgStatus(dpkgSample)
	if len(have.versions) != 2 || have.version("libc6:i386") != "2.36-9" || have.version(have.canonical("dpkg:amd64")) != "1.21" ||
		!have.held["libc6:i386"] || !have.virtual["packer"] || have.leftovers["gone"] != "1" || have.broken["stuck"] != "2" {
		t.Errorf("%+v", have)
	}
}

func FuzzVersionsAndListings(f *testing.F) {
	f.Add(dpkgSample, ">=1:2~a-3,<4^b")
	f.Add("tool:\n  Candidate: 2\n *** 2 500\n", "1.0")
	f.Fuzz(func(t *testing.T, a, b string) {
		parseDpkgStatus(a)
		parsePolicy(a)
		conditions, _ := parseConditions(b)
		for _, compare := range []func(a, b string) int{compareDeb, compareRPM} {
			if compare(a, a) != 0 || compare(a, b) != -compare(b, a) {
				t.Errorf("%q and %q have no order", a, b)
			}
			for _, c := range conditions {
				c.holds(a, nil, compare)
			}
		}
	})
}
