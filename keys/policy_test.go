package keys

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/natron-fleet/natron/internal/plaintexttest"
	"github.com/natron-fleet/natron/internal/testenv"
)

func policyWithRejects(t *testing.T, text string) *Policy {
	dir := t.TempDir()
	testenv.Must(0, os.WriteFile(filepath.Join(dir, "master"), []byte("autoreject_file: reject\n"), 0o600))
	testenv.Must(0, os.WriteFile(filepath.Join(dir, "reject"), []byte(text), 0o600))
	return ReadPolicy(dir)
}

func TestEveryWayOfSavingAListOfIDsNamesTheSameOnes(t *testing.T) {
	for form, save := range plaintexttest.Forms() {
		policy := policyWithRejects(t, save("zoë\n# a 'note'\n\u00a0web-*\t\ndb[^ ]\n"))
		if list := policy.reject; !list.has("zoë") || !list.has("web-1") || !list.has("db1") || list.has("mail") || len(policy.Problems) > 0 {
			t.Errorf("%s: got %+v", form, policy)
		}
	}
}

func TestALineThatNoIDFitsIsReported(t *testing.T) {
	for _, line := range []string{"zo\xeb", "web1 # old", `"web1"`, "“web1”", "- web1", "web1, web2", "w\x00e\x00b\x00"} {
		testenv.WantText(t, fmt.Sprint(policyWithRejects(t, "db1\n"+line+"\n").Problems), "reject:2: no id fits this line")
	}
}
