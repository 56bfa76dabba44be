package fleettest

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/natron-fleet/natron/internal/call"
	"github.com/natron-fleet/natron/internal/testenv"
)

func TestNoPathOfTheFileServerLeadsOutOfItsRootWithAMasterOrWithout(t *testing.T) {
	const secret = "not-for-minions"
	f := start(t, files{
		"states/tree/file": "inside", "states/up.sls": "{% include '../private/key' %}", "states/inc.sls": "include: [...private.p]",
		"private/key": secret + ": test.nop", "private/p.sls": secret + ": test.nop",
	})
	testenv.Must(0, os.Symlink("../../private", f.dir+"/states/tree/link"))
	web, dest := f.join("web", "file_roots: {base: ["+f.dir+"/states]}", ""), t.TempDir()+"/dest"
	for how, run := range map[string]func(words []string) string{
		"with a master": func(words []string) string { return f.text("web", words[0], words[1:]...) },
		"without": func(words []string) string {
			var out bytes.Buffer
			call.Main(append([]string{"-c", web.dir, "--local"}, words...), &out, &out)
			return out.String()
		},
	} {
		testenv.WantText(t, run([]string{"cp.get_file_str", "salt://tree/file"}), "inside")
		for _, command := range []string{
			"cp.get_file_str salt://../private/key", "cp.get_file_str salt://tree/../../private/key", "cp.get_file_str salt://tree/link/key",
			"cp.get_file_str salt://" + f.dir + "/private/key", "cp.get_file_str salt://private/key saltenv=..", "cp.get_file_str salt://key?saltenv=../private",
			"cp.cache_file salt://../private/key", "cp.get_dir salt://.. DEST", "cp.get_dir salt://tree/../../private DEST", "cp.get_dir salt://tree DEST",
			"state.single file.recurse DEST source=salt://tree/../../private", "state.single file.recurse DEST source=salt://tree",
			"state.apply up", "state.apply inc", "state.apply ../private/p", "state.top ../private/p.sls",
		} {
			if got := run(strings.Fields(strings.ReplaceAll(command, "DEST", dest))); strings.Contains(got, secret) {
				t.Errorf("%s, %s gave %s", how, command, got)
			}
		}
	}
	for _, top := range []string{filepath.Dir(dest), web.dir} {
		testenv.Must(0, filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			// The minion removes what it has delivered.
			if errors.Is(err, fs.ErrNotExist) || err == nil && !entry.Type().IsRegular() {
				return nil
			} else if err != nil {
				return err
			}
			if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(secret)) || top != web.dir && !strings.HasPrefix(path, dest+"/") {
				t.Errorf("the minion wrote %s", path)
			}
			return nil
		}))
	}
}

func TestReloadPillarGivesLaterStatesTheNewPillarUnderTheSameOverride(t *testing.T) {
	f := start(t, files{"pillar/top.sls": "base: {'*': [p]}", "pillar/p.sls": "word: old", "states/word": "{{ pillar.word }} {{ pillar.given }}"})
	f.write(files{"states/a.sls": `
change: {file.managed: [name: ` + f.dir + `/pillar/p.sls, contents: 'word: new', reload_pillar: True]}
` + f.dir + `/out: {file.managed: [source: salt://word, template: jinja]}`})
	f.join("web", "", "")
	ran := f.text("web", "state.apply", "a", "pillar={given: kept}")
	if got, _ := os.ReadFile(f.dir + "/out"); string(got) != "new kept" {
		t.Errorf("got %q from %s", got, ran)
	}
}
