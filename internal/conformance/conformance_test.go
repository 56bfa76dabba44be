package conformance

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const casesDir = "../../testdata/salt"

func TestNatronDoesWhatSaltDid(t *testing.T) {
	cases, unknown, err := Find(casesDir)
	if err != nil || len(cases) == 0 || len(unknown) > 0 {
		t.Fatalf("%d cases, and %v of no known kind: %v", len(cases), unknown, err)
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
		{"reactor/caller", `/var/tmp/cache`, `/var/cache`},
		{"reactor/broken-files", `"logs_error": true`, `"logs_error": false`},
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

func TestAnotherTargetOrArgumentFails(t *testing.T) {
	for name, text := range map[string]string{
		"targeting.json": `{"minions": {"a": {}, "b": {}}, "cases": [{"type": "glob", "tgt": "*", "ids": ["a"]}]}`,
		"cli-args.json":  `{"cases": [{"argv": ["a", "f.g", "1"], "tgt": "a", "tgt_type": "glob", "calls": [{"fun": "f.g", "arg": ["1"], "kwarg": {}}]}]}`,
	} {
		dir := t.TempDir()
		err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)
		cases, _, findErr := Find(dir)
		if err != nil || findErr != nil || len(cases) != 1 {
			t.Fatal(err, findErr, cases)
		}
		if err := cases[0].Check(t.Context()); err == nil || !strings.Contains(err.Error(), "Salt") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
