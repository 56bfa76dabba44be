package fileserver

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/natron-fleet/natron/internal/digest"
	"github.com/natron-fleet/natron/internal/execution"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func put(tb testing.TB, root, name, content string) {
	tb.Helper()
	must(tb, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
	must(tb, os.WriteFile(filepath.Join(root, name), []byte(content), 0o644))
}

func base(folders ...string) *Roots { return NewRoots(map[string][]string{"base": folders}) }

func contentOf(tb testing.TB, files execution.Files, name string) string {
	tb.Helper()
	file, err := files.Stat(tb.Context(), "base", name)
	must(tb, err)
	paths, err := files.Fetch(tb.Context(), "base", file)
	must(tb, err)
	content, err := os.ReadFile(paths[0])
	must(tb, err)
	return string(content)
}

// bothWays runs a check on the roots themselves, and on a minion's view of them.
func bothWays(t *testing.T, roots *Roots, check func(*testing.T, execution.Files)) {
	t.Run("local", func(t *testing.T) { check(t, roots.Snapshot()) })
	t.Run("remote", func(t *testing.T) { check(t, NewCache(t.TempDir()).Snapshot(newWire(t, roots).ask)) })
}

func names(tb testing.TB, files execution.Files, folder string) (all []string) {
	tb.Helper()
	listed, err := files.List(tb.Context(), "base", folder)
	must(tb, err)
	for _, file := range listed {
		all = append(all, file.Path)
	}
	return all
}

func TestTheFirstRootWinsAndGlobsExpand(t *testing.T) {
	top := t.TempDir()
	for name, content := range map[string]string{
		"own/web/init.sls": "own", "own/.git/config": "", "own/web.sls": "", "own/caf\xe9": "latin",
		"formulas/a/web/init.sls": "a", "formulas/a/web/map": "a", "formulas/b/web/map": "b", "formulas/b/web.sls/hidden": "", "formulas/README": "",
	} {
		put(t, top, name, content)
	}
	roots := NewRoots(map[string][]string{"base": {top + "/own", top + "/absent", top + "/formulas/*"}, "alpha": nil})
	bothWays(t, roots, func(t *testing.T, files execution.Files) {
		if got := names(t, files, ""); !slices.Equal(got, []string{"caf\xe9", "web", "web.sls", "web/init.sls", "web/map"}) {
			t.Errorf("listed %q", got)
		}
		if got := names(t, files, "web/"); len(got) != 2 {
			t.Errorf("below web: %q", got)
		}
		if got := contentOf(t, files, "web/init.sls") + contentOf(t, files, "./web//map") + contentOf(t, files, "caf\xe9"); got != "ownalatin" {
			t.Errorf("read %q", got)
		}
		if got, _ := files.Environments(t.Context()); !slices.Equal(got, []string{"base", "alpha"}) {
			t.Errorf("environments %q", got)
		}
		if _, err := files.Stat(t.Context(), "nowhere", "web.sls"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("an unknown environment gave %v", err)
		}
	})
}

func TestNothingOutsideTheRootsIsServed(t *testing.T) {
	top := t.TempDir()
	for _, name := range []string{"secret", "base-private/key", "base/a/file", "base/.git/config", "other/shared"} {
		put(t, top, name, name)
	}
	for link, target := range map[string]string{
		"out": "../secret", "absolute": top + "/secret", "up": "..", "near": "../base-private", "git": ".git/config", "self": "self", "broken": "nothing",
		"inside": "a/file", "between": "../other/shared", "a/loop": "..", "folder": "a",
	} {
		must(t, os.Symlink(target, filepath.Join(top, "base", link)))
	}
	must(t, syscall.Mkfifo(top+"/base/pipe", 0o600))
	bothWays(t, NewRoots(map[string][]string{"base": {top + "/base"}, "other": {top + "/other"}}), func(t *testing.T, files execution.Files) {
		if got := names(t, files, ""); !slices.Equal(got, []string{"a", "a/file", "a/loop", "between", "folder", "folder/file", "folder/loop", "inside"}) {
			t.Errorf("listed %q", got)
		}
		for _, name := range []string{"../secret", top + "/secret", "/a/file", "a/../../secret", "up/secret", "", "a/file/x"} {
			if _, err := files.Stat(t.Context(), "base", name); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%q gave %v", name, err)
			}
			if _, err := files.Fetch(t.Context(), "base", execution.File{Path: name}); err == nil {
				t.Errorf("fetched %q", name)
			}
		}
		if got := contentOf(t, files, "between") + " " + contentOf(t, files, "inside"); got != "other/shared base/a/file" {
			t.Errorf("links gave %q", got)
		}
	})
}

func TestAFileSwappedForALinkAfterTheWalkIsNotRead(t *testing.T) {
	top := t.TempDir()
	put(t, top, "secret", "secret")
	put(t, top, "base/file", "public")
	files := base(top + "/base").Snapshot()
	_, _ = files.Stat(t.Context(), "base", "other")
	must(t, os.Remove(top+"/base/file"))
	must(t, os.Symlink("../secret", top+"/base/file"))
	if file, err := files.Stat(t.Context(), "base", "file"); err == nil {
		t.Errorf("described %+v", file)
	}
}

func TestEveryCallerSeesItsOwnLastWrite(t *testing.T) {
	root := t.TempDir()
	roots := base(root)
	var callers sync.WaitGroup
	for caller := range 20 {
		callers.Go(func() {
			for round := range 10 {
				name, content := strconv.Itoa(caller), []byte(strconv.Itoa(round)) // one size, often within one clock tick
				err := os.WriteFile(filepath.Join(root, name), content, 0o644)
				file, statErr := roots.Snapshot().Stat(t.Context(), "base", name)
				if err != nil || statErr != nil || file.SHA256 != digest.OfBytes(content).Hex {
					t.Errorf("%s, round %d: %+v, %v, %v", name, round, file, err, statErr)
				}
			}
		})
	}
	callers.Wait()
}

func TestWaitingCallersShareOneWalk(t *testing.T) {
	root := t.TempDir()
	put(t, root, "file", "")
	roots := base(root)
	env := roots.environments["base"]
	env.turn <- struct{}{}
	var arrived, callers sync.WaitGroup
	const count = 1000
	arrived.Add(count)
	for range count {
		callers.Go(func() {
			arrived.Done()
			if _, err := roots.Snapshot().Stat(t.Context(), "base", "file"); err != nil {
				t.Error(err)
			}
		})
	}
	arrived.Wait()
	<-env.turn
	callers.Wait()
	if walks := env.started.Load(); walks > count/10 {
		t.Errorf("%d callers made %d walks", count, walks)
	}
}

func TestOnlyASettledFileKeepsItsHash(t *testing.T) {
	root := t.TempDir()
	put(t, root, "file", "one")
	roots := base(root)
	walk := func() *node {
		walked, err := roots.current(t.Context(), "base")
		must(t, err)
		return walked.nodes[0]
	}
	first := walk()
	first.settled = false
	second := walk()
	second.settled = true
	if third := walk(); first == second || second != third {
		t.Errorf("reused a fresh file: %v; reused a settled one: %v", first == second, second == third)
	}
	put(t, root, "file", "longer")
	if walk() == second {
		t.Error("reused a changed file")
	}
}
