package safefile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/sys/unix"

	"github.com/natron-fleet/natron/internal/testenv"
)

const someone = 54321

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, path, content string, mode Mode) Info {
	t.Helper()
	has, err := os.ReadFile(path)
	info, statErr := Stat(path, true)
	must(t, err, statErr)
	if string(has) != content || info.Mode != mode {
		t.Errorf("%s holds %q with mode %v, want %q with %v", path, has, info.Mode, content, mode)
	}
	return info
}

func withMode(mode Mode) Options { return Options{Attributes: Attributes{Mode: &mode}} }

// peek is content that calls look while it is being written.
type peek func()

func (look peek) Read([]byte) (int, error) {
	look()
	return 0, io.EOF
}

func TestNoCopyIsEverWiderThanAsked(t *testing.T) {
	folder := t.TempDir()
	path := folder + "/key"
	must(t, WriteText(path, "old", withMode(0o644)))
	o, seen := withMode(0o400), 0
	o.Backup = ".bak"
	must(t, Write(path, io.MultiReader(strings.NewReader("new"), peek(func() {
		expect(t, path, "old", 0o644)
		drafts, _ := filepath.Glob(folder + "/.natron-*")
		for _, draft := range drafts {
			seen++
			expect(t, draft, "new", 0o400)
		}
	})), o))
	expect(t, path, "new", 0o400)
	expect(t, path+".bak", "old", 0o400)
	if seen != 1 {
		t.Errorf("saw %d temporary files", seen)
	}
}

func TestAFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	folder := t.TempDir()
	must(t, WriteText(folder+"/file", "old", withMode(0o640)))
	if err := Write(folder+"/file", io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF)), Options{}); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
	expect(t, folder+"/file", "old", 0o640)
	if left, _ := os.ReadDir(folder); len(left) != 1 {
		t.Errorf("left %v", left)
	}
}

func TestAReplacementKeepsOwnerModeAttributesAndLinksToIt(t *testing.T) {
	testenv.NeedRoot(t)
	folder := t.TempDir()
	path := folder + "/file"
	must(t, WriteText(path, "old", Options{Attributes: Attributes{UID: new(uint32(someone)), GID: new(uint32(someone)), Mode: new(Mode(0o4750))}}), os.Symlink("file", folder+"/link"))
	if err := unix.Setxattr(path, "user.note", []byte("kept"), 0); err != nil {
		testenv.Skip(t, "the temporary folder takes no extended attributes: %v", err)
	}
	must(t, WriteText(folder+"/link", "new", Options{}))
	note := make([]byte, 4)
	_, err := unix.Getxattr(path, "user.note", note)
	if info := expect(t, path, "new", 0o4750); info.UID != someone || info.GID != someone || string(note) != "kept" {
		t.Errorf("%+v with note %q, %v", info, note, err)
	}
	must(t, WriteText(path, "root's", Options{Attributes: Attributes{UID: new(uint32(0))}}))
	expect(t, path, "root's", 0o750)
}

func TestAUsersLinkLeadsOnlyToWhatIsTheirs(t *testing.T) {
	testenv.NeedRoot(t)
	top, theirs := t.TempDir(), Attributes{UID: new(uint32(someone))}
	must(t, MakeFolders(top+"/home/own", theirs), MakeFolders(top+"/etc", Attributes{}), WriteText(top+"/etc/shadow", "secret", withMode(0o600)))
	for link, target := range map[string]string{"file": "../etc/shadow", "folder": top + "/etc", "new": "../etc/new", "chain": "file", "fine": "own", "loop": "loop"} {
		must(t, At(top+"/home/"+link, false, func(place *Place) error { return place.Link(target, theirs) }))
	}
	for _, name := range []string{"file", "folder/shadow", "folder/new", "new", "chain", "loop", "fine/../folder/shadow"} {
		path := top + "/home/" + name
		_, readErr := Open(path)
		for action, err := range map[string]error{
			"read": readErr, "write": WriteText(path, "planted", Options{}), "mkdir": MakeFolders(path+"/sub", theirs),
			"chown": At(path, true, func(place *Place) error { return place.Set(theirs) }),
		} {
			if err == nil {
				t.Errorf("%s went through %s", action, name)
			}
		}
	}
	must(t, WriteText(top+"/home/fine/notes", "mine", withMode(0o600)))
	expect(t, top+"/home/own/notes", "mine", 0o600)
	must(t, Remove(top+"/home"))
	if left, _ := os.ReadDir(top + "/etc"); len(left) != 1 || expect(t, top+"/etc/shadow", "secret", 0o600).UID != 0 {
		t.Errorf("etc holds %v", left)
	}
}
