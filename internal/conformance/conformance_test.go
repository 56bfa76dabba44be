package conformance

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

const casesDir = "../../testdata/salt"

func TestNatronDoesWhatSaltDid(t *testing.T) {
	cases, _, err := Find(casesDir)
	if err != nil || len(cases) == 0 {
		t.Fatalf("%d cases: %v", len(cases), err)
	}
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			if err := c.Check(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestCaseWithAnotherResultFails(t *testing.T) {
	for _, change := range []struct{ folder, from, to string }{
		{"cloud-config/saltify-deploy-keys", `"ssh_port": 2222`, `"ssh_port": "2222"`},
		{"cloud-config/map-requires", `"level": 2`, `"level": 1`},
		{"cloud-config/map-hard", `"hz:hetzner:old"`, `"hz:hetzner:keep"`},
		{"cloud-config/map-requires", `"exit": 64`, `"exit": 1`},
		{"states/apply-cmd-guards", `"changed": true`, `"changed": false`},
	} {
		dir := t.TempDir()
		expected := filepath.Join(dir, change.folder, "expected.json")
		if err := os.CopyFS(filepath.Dir(expected), os.DirFS(filepath.Join(casesDir, change.folder))); err != nil {
			t.Fatal(err)
		}
		text, err := os.ReadFile(expected)
		if err == nil {
			err = os.WriteFile(expected, bytes.ReplaceAll(text, []byte(change.from), []byte(change.to)), 0o600)
		}
		cases, _, findErr := Find(dir)
		if err != nil || findErr != nil || len(cases) != 1 {
			t.Fatal(err, findErr, cases)
		}
		if cases[0].Check(t.Context()) == nil {
			t.Errorf("%s passed with %s in place of %s", change.folder, change.to, change.from)
		}
	}
}
