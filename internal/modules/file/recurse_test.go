package file

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestATreeThatFailsPartWayReportsJustTheFilesThatItWrote(t *testing.T) {
	const count, stuck = 4 * filesAtOnce, 2 * filesAtOnce
	tree := files{}
	for i := range count {
		tree[fmt.Sprintf("tree/%03d", i)] = "new"
	}
	s := newScene(t, files{fmt.Sprintf("%03d", stuck): "old"}, tree)
	// A file in the place of their folder leaves no room for backups.
	s.must(os.WriteFile(filepath.Join(s.host.DataDir, "file_backup"), nil, 0o600))
	outcome, err := s.apply("file.recurse", `{name: $R, source: "salt://tree", backup: minion}`)
	if err != nil || !outcome.Failed || outcome.Changes.Len() < stuck {
		t.Fatalf("%+v, %v", outcome, err)
	}
	for i := range count {
		path := fmt.Sprintf("%s/%03d", s.root, i)
		content, _ := os.ReadFile(path)
		if _, reported := outcome.Changes.Get(path); reported != (string(content) == "new") {
			t.Errorf("%s holds %q; reported as changed: %v", path, content, reported)
		}
	}
}
