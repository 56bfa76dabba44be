package bus

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/natron-fleet/natron/internal/plaintexttest"
	"github.com/natron-fleet/natron/internal/testenv"
)

func TestEveryWayOfSavingACredentialGivesTheSameOne(t *testing.T) {
	path, want := filepath.Join(t.TempDir(), "cred"), Credential{Format: credentialFormat, Principal: "ci", Address: "master:4222", CA: "a\nb\n", Seed: "s"}
	testenv.Must(0, want.Write(path))
	text := string(testenv.Must(os.ReadFile(path)))
	for form, save := range plaintexttest.Forms() {
		testenv.Must(0, os.WriteFile(path, []byte(save(text)), 0o600))
		if got, err := ReadCredential(path); got != want || err != nil {
			t.Errorf("%s: got %+v, %v", form, got, err)
		}
	}
}
