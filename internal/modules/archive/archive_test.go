package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/execution"
	"github.com/natron-fleet/natron/internal/execution/executiontest"
	"github.com/natron-fleet/natron/internal/safefile"
	"github.com/natron-fleet/natron/internal/testenv"
)

func newHost(t *testing.T) *execution.Host {
	return executiontest.New(t, executiontest.Options{Modules: []func() execution.Module{Module}})
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func listing(t *testing.T, top string) string {
	var all []string
	must(t, safefile.Walk(top, func(relative string, place *safefile.Place, info safefile.Info) error {
		content, _ := os.ReadFile(place.Path)
		all = append(all, relative+":"+info.Mode.String()+":"+string(content))
		return nil
	}))
	return strings.Join(all, " ")
}

func TestEachKindOfTarExtractsAlike(t *testing.T) {
	tree := executiontest.Tree(t, map[string]string{"app-1/bin/run": "run", "app-1/notes": "notes"})
	must(t, os.Chmod(tree+"/app-1/bin/run", 0o750), os.Chmod(tree+"/app-1/bin", 0o555), os.Symlink("bin/run", tree+"/app-1/link"), os.Link(tree+"/app-1/bin/run", tree+"/app-1/twin"))
	const want = "bin:0555: bin/run:0750:run link:0777:run twin:0750:run"
	for _, compressor := range []string{"cat", "gzip", "bzip2", "xz"} {
		t.Run(compressor, func(t *testing.T) {
			testenv.NeedTool(t, compressor)
			work := t.TempDir()
			t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+w", work, tree).Run() })
			must(t, os.Chmod(tree+"/app-1/bin", 0o555), os.Chmod(tree+"/app-1/notes", 0o644))
			must(t, exec.Command("sh", "-c", `tar -C "$0" -c app-1 | $1 >"$2/archive"`, tree, compressor, work).Run())
			host, common := newHost(t), "source: "+work+"/archive, enforce_toplevel: false"
			executiontest.Converge(t, host, "archive.extracted", "{name: "+work+"/a, options: --strip-components=1, "+common+"}")
			executiontest.Converge(t, host, "archive.extracted", "{name: "+work+"/b, options: v --strip 1 --exclude=notes, "+common+"}")
			if a, b := listing(t, work+"/a"), listing(t, work+"/b"); strings.Replace(a, " notes:0644:notes", "", 1) != want || a == b || b != want {
				t.Errorf("got %q and %q", a, b)
			}
		})
	}
}

func zipOf(t *testing.T, path string, members map[string]string) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, content := range members {
		header := &zip.FileHeader{Name: name}
		header.SetMode(0o700)
		file, err := archive.CreateHeader(header)
		must(t, err)
		_, err = file.Write([]byte(content))
		must(t, err)
	}
	must(t, archive.Close(), os.WriteFile(path, packed.Bytes(), 0o600))
}

func TestAZipIsExtractedAgainOnlyWhenAskedOrIncomplete(t *testing.T) {
	host, work := newHost(t), t.TempDir()
	common := "{name: " + work + "/out, source: " + work + "/zip"
	zipOf(t, work+"/zip", map[string]string{"app/a": "1", "app/b": "1"})
	executiontest.Converge(t, host, "archive.extracted", common+"}")
	must(t, os.Remove(work+"/out/app/b"))
	executiontest.Converge(t, host, "archive.extracted", common+"}")
	zipOf(t, work+"/zip", map[string]string{"app/a": "2"})
	if outcome, err := executiontest.Apply(t, host, "archive.extracted", common+"}"); err != nil || outcome.Changes.Len() > 0 {
		t.Errorf("a new archive with the same names gave %+v, %v", outcome, err)
	}
	executiontest.Converge(t, host, "archive.extracted", common+", source_hash_update: true, clean: true}")
	if got := listing(t, work+"/out/app"); got != "a:0700:2" {
		t.Errorf("got %q", got)
	}
	zipOf(t, work+"/zip", map[string]string{"loose": ""})
	if _, err := executiontest.Apply(t, host, "archive.extracted", common+"}"); err == nil || !strings.Contains(err.Error(), "enforce_toplevel") {
		t.Errorf("got %v", err)
	}
}

func TestNoMemberLeavesTheTarget(t *testing.T) {
	work := executiontest.Tree(t, map[string]string{"outside/file": "kept"})
	before := listing(t, work+"/outside")
	for name, members := range map[string][]tar.Header{
		"dots":           {{Name: "../outside/new"}},
		"absolute":       {{Name: work + "/outside/new"}},
		"link":           {{Name: "l", Typeflag: tar.TypeSymlink, Linkname: work + "/outside"}, {Name: "l/sub/new"}},
		"relinked":       {{Name: "d", Typeflag: tar.TypeDir}, {Name: "l", Typeflag: tar.TypeSymlink, Linkname: "d"}, {Name: "l/x"}, {Name: "l", Typeflag: tar.TypeSymlink, Linkname: "../outside"}, {Name: "l/new"}},
		"hard link":      {{Name: "h", Typeflag: tar.TypeLink, Linkname: "../outside/file"}},
		"hard link, via": {{Name: "l", Typeflag: tar.TypeSymlink, Linkname: "../outside"}, {Name: "h", Typeflag: tar.TypeLink, Linkname: "l/file"}},
		"folder mode":    {{Name: "l", Typeflag: tar.TypeSymlink, Linkname: "../outside"}, {Name: "l", Typeflag: tar.TypeDir}},
	} {
		var packed bytes.Buffer
		archive := tar.NewWriter(&packed)
		for _, header := range members {
			header.Mode = 0o777
			must(t, archive.WriteHeader(&header))
		}
		must(t, archive.Close(), os.WriteFile(work+"/archive", packed.Bytes(), 0o600), os.RemoveAll(work+"/target"))
		outcome, err := executiontest.Apply(t, newHost(t), "archive.extracted", "{name: "+work+"/target, source: "+work+"/archive, enforce_toplevel: false}")
		if err != nil {
			outcome.Comment = err.Error()
		}
		if after := listing(t, work+"/outside"); after != before || !strings.Contains(outcome.Comment, "outside the target") {
			t.Errorf("%s: %q, leaving %q", name, outcome.Comment, after)
		}
	}
}

func TestADamagedArchiveWritesNothing(t *testing.T) {
	work := executiontest.Tree(t, map[string]string{"app/file": strings.Repeat("x", 5000)})
	must(t, exec.Command("sh", "-c", `cd "$0" && tar -c app | gzip | head -c -4 >archive`, work).Run())
	_, err := executiontest.Apply(t, newHost(t), "archive.extracted", "{name: "+work+"/target, source: "+work+"/archive}")
	if _, statErr := os.Stat(filepath.Join(work, "target")); err == nil || !errors.Is(statErr, fs.ErrNotExist) {
		t.Errorf("got %v, and the target %v", err, statErr)
	}
}
