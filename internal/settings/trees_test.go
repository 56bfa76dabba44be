package settings

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTreesAndStartupStates(t *testing.T) {
	for text, want := range map[string]string{
		"": "map[base:[/srv/salt /srv/spm/salt]] map[base:[/srv/pillar /srv/spm/pillar]]  { [] }",
		"{file_roots: {base: [states, 'formulas/*'], dev: /srv/dev}, pillar_roots: {}, environment: dev, startup_states: highstate}": "map[base:[DIR/states DIR/formulas/a] dev:[/srv/dev]] map[] dev {highstate [] }",
		"{startup_states: sls, sls_list: [a, b]}": "{sls [a b] }",
		"startup_states: False":                   "{ [] }",
		"startup_states: sls":                     "DIR/minion:1: startup_states is sls, so sls_list",
		"file_roots: [/srv/salt]":                 "DIR/minion:1: file_roots must give each environment its folders",
	} {
		dir := t.TempDir()
		if err := errors.Join(os.MkdirAll(filepath.Join(dir, "formulas/a"), 0o755), os.WriteFile(filepath.Join(dir, "minion"), []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
		minion, err := LoadMinion(dir)
		got := fmt.Sprintln(minion.FileRoots, minion.PillarRoots, minion.SaltEnv, minion.Startup)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(strings.ReplaceAll(got, dir, "DIR"), want) {
			t.Errorf("%s: got %s", text, got)
		}
	}
}
